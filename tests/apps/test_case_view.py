from sluicegate import Case
from sluicegate.agents.case_view import case_for_app


def test_an_app_sees_nothing_that_it_is_compared_with():
    metadata = {"plan": "gold", "logged": {"reply": "Monday"}, "reference_path": ["look_up"]}
    seen = case_for_app(
        Case(id="1", input="When?", target="Monday", metadata=metadata), is_conversation=False
    )
    assert (seen.target, seen.metadata) == (None, {"plan": "gold"})
