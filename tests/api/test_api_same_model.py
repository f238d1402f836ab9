"""The guard `same_model`: two names must be two models."""

from dataclasses import replace

import pytest

from tests.api.fake_models import FakeModels, questions, solver
from tests.api.test_api_decoys import guard
from tests.worker.models.stub import says

ALL = {"rule": "threshold"}


def served_by(model, unless=lambda number: None):
    """Answers rightly, as `model` or as the one that `unless` gives for the question's number."""

    def answer(request):
        text = solver()(request)
        reply = says(text)
        return replace(reply, body=reply.body | {"model": unless(int(text)) or model})

    return answer


def test_two_names_that_one_model_answers_fail_the_gate(api, fake_models):
    sides = {role: fake_models.agent(served_by("smol.gguf")) for role in ("baseline", "candidate")}
    gate = api.gate(**sides, cases=questions(200))
    assert (gate["status"], gate["verdict"], gate["cases_used"]) == ("failed", None, 8)
    assert "are the same model: the replies to both name 'smol.gguf'" in gate["error"]
    assert guard(gate, "same_model")["status"] == "failed"
    assert "smol.gguf" in api.get(f"/ui/gates/{gate['id']}").text.partition('id="served"')[2]

    gate = api.gate(**sides, cases=questions(20), policy=ALL | {"waive": ["same_model"]})
    assert gate["verdict"] == "approve" and "same_model was waived" in gate["reason"]


def test_one_name_with_two_prompts_may_be_one_model(embedded, fake_models):
    agent = fake_models.agent(served_by("smol.gguf"))
    gate = embedded.gate(
        baseline=agent, candidate=agent | {"system_prompt": "Be brief."}, cases=questions(20), policy=ALL
    )
    assert (gate["verdict"], guard(gate, "same_model")) == ("approve", None)


def test_two_servers_may_give_their_models_one_name(embedded, fake_models):
    with FakeModels() as other:
        baseline, candidate = fake_models.agent(served_by("m.gguf")), other.agent(served_by("m.gguf"))
        gate = embedded.gate(baseline=baseline, candidate=candidate, cases=questions(20), policy=ALL)
    assert (gate["verdict"], guard(gate, "same_model")["status"]) == ("approve", "passed")


@pytest.mark.parametrize(("fallbacks", "verdict"), [(0, "approve"), (10, "inconclusive")])
def test_a_reply_that_the_other_sides_model_gave_is_errored(embedded, fake_models, fallbacks, verdict):
    gate = embedded.gate(
        baseline=fake_models.agent(served_by("old")),
        candidate=fake_models.agent(served_by("new", lambda number: number < fallbacks and "old")),
        cases=questions(30),
        policy=ALL,
    )
    assert (gate["verdict"], gate["cases_errored"]) == (verdict, fallbacks)
    assert ("answered by the other side's model" in gate["reason"]) == bool(fallbacks)


@pytest.mark.parametrize(("listed", "status"), [(["only.gguf"], "failed"), (["a", "b"], "completed")])
def test_a_server_that_echoes_is_asked_for_its_models(embedded, listed, status):
    with FakeModels() as server:
        server.listed = listed
        echoes = {role: server.agent(lambda request: served_by(request["model"])(request)) for role in "bc"}
        gate = embedded.gate(baseline=echoes["b"], candidate=echoes["c"], cases=questions(20), policy=ALL)
    assert gate["status"] == status
    assert ("the server lists only 'only.gguf'" in gate["reason"]) == (status == "failed")


def test_a_model_that_was_just_added_is_not_taken_for_the_only_one(embedded):
    with FakeModels() as server:
        baseline = server.agent(solver())
        embedded.run(agent=baseline, cases=questions(3), reuse="1h")
        gate = embedded.gate(
            baseline=baseline, candidate=server.agent(solver()), cases=questions(20), policy=ALL
        )
    assert (gate["verdict"], guard(gate, "same_model")["status"]) == ("approve", "passed")


@pytest.mark.parametrize(("is_restarted", "status"), [(False, "failed"), (True, "completed")])
def test_a_stored_run_of_a_server_that_echoes(embedded, is_restarted, status):
    with FakeModels() as server:
        old, new = (server.agent(lambda request: served_by(request["model"])(request)) for _ in range(2))
        run = embedded.run(agent=old, cases=questions(20))
        server.listed = [new["model"] if is_restarted else "only.gguf"]
        assert embedded.gate(baseline={"run": run["id"]}, candidate=new, policy=ALL)["status"] == status
