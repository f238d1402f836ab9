"""Second looks at gates that have judges, a minimum, or the default match."""

import json

from tests.api.checks import sql
from tests.api.fake_models import questions, solver
from tests.api.reviewing import fair_marks, open_reviews, review_to_the_end

THRESHOLD = {"rule": "threshold", "min_cases": 3, "waive": ["decoy"]}


def test_people_take_the_place_of_both_kinds_of_judge(embedded, fake_models, name):
    def grade(request):
        return {
            "kind": {"reason": "Short.", "score": 1 if "It is" in request["messages"][1]["content"] else 5}
        }

    def prefer(request):
        is_wordy = "It is" in json.dumps(json.loads(request["messages"][1]["content"])["first"])
        return {"reason": "Short.", "winner": "second" if is_wordy else "first"}

    first = embedded.gate(
        baseline=fake_models.agent(solver()),
        candidate=fake_models.agent(lambda request: f"It is {solver()(request)}"),
        cases=questions(4),
        policy=THRESHOLD,
        scorers=[
            {"type": "judge", "agent": fake_models.agent(grade), "rubric": {"kind": "It reads well."}},
            {"type": "pairwise", "agent": fake_models.agent(prefer), "controls": 0},
        ],
    )
    # As release 0.2.0 stored what the judge was shown.
    sql(embedded, "UPDATE turns SET details = json_remove(details, '$.shown.prompts') WHERE kind = 'opening'")
    same = embedded.ended(embedded.submit(f"/gates/{first['id']}/rescore", {}))
    assert (first["verdict"], same["verdict"], same["usage"]["calls"]) == ("block", "block", 0)
    dropped = embedded.ended(embedded.submit(f"/gates/{first['id']}/rescore", {"scorers": []}))
    assert (dropped["verdict"], "judge" in dropped["needs_override"]) == ("approve", True)
    gate = review_to_the_end(
        embedded, embedded.submit(f"/gates/{first['id']}/review", {"question": name}), fair_marks
    )
    assert (gate["verdict"], gate["usage"]["calls"]) == ("approve", 0)
    assert [(each["score"], each["margin"]) for each in gate["signals"]] == [("human", 0.05)]
    agreed = {each["score"]: each["agreed"]["rate"] for each in gate["agreement"]}
    assert (agreed["task"], agreed["judge"], agreed[first["pairwise"]["name"]]) == (1, 0.5, 0)


def test_a_minimum_is_met_by_marks_or_a_mended_key_and_never_by_ties(embedded, fake_models, name):
    def label(request):
        return ("spam", "ham")[int(solver()(request)) % 2]

    cases = [case | {"target": ("spam", "ham")[n % 2]} for n, case in enumerate(questions(24))]
    first = embedded.gate(
        baseline=fake_models.agent(label),
        candidate=fake_models.agent(label),
        cases=[case | {"target": "eggs"} for case in cases[:15]] + cases[15:],
        policy=THRESHOLD | {"signals": [{"score": "task", "minimum": 0.45}]},
    )
    mended = embedded.ended(embedded.submit(f"/gates/{first['id']}/rescore", {"cases": cases}))
    assert (first["verdict"], mended["verdict"], mended["needs_override"]) == ("block", "approve", None)
    assert mended["usage"]["calls"] == 0
    assert embedded.post(f"/gates/{first['id']}/review", json={"mode": "pairwise"}).status_code == 422
    gate = embedded.submit(f"/gates/{first['id']}/review", {"question": name})
    assert [review["second"] for review in open_reviews(embedded, gate)] == [None] * 24
    assert review_to_the_end(embedded, gate, fair_marks)["verdict"] == "block"
