"""What a model server's refusals come to in a whole run, and providers that don't exist."""

import pytest

from tests.api.checks import counts, refusal
from tests.api.fake_models import questions, results, uses
from tests.worker.models.stub import fails, says

UNPARSED = fails(500, "error parsing tool call: raw='{\"name\":]', err=invalid character ']'")
CROWDED = fails(
    400,
    "'max_tokens' is too large: 512. This model's maximum context length is 8192 tokens and your request "
    "has 7900 input tokens (512 > 8192 - 7900).",
)
LIMIT = {"max_tokens": 512}
READ = uses(("inspect", {"target": "risk_note"}))
SUBMIT = uses(("submit", {}))


def judge_by(agent):
    return {"type": "judge", "agent": agent, "rubric": {"tone": "Is polite."}}


def test_an_unparsed_call_is_one_invalid_action_and_is_replayed(embedded, fake_models):
    agent = fake_models.agent([UNPARSED, fails(401)])
    run = embedded.run(agent=agent, cases=[{}])
    assert "api_key_env" in run["error"]
    fake_models.change(agent, [UNPARSED, SUBMIT])
    embedded.submit(f"/runs/{run['id']}/retry", {})
    assert embedded.ended(run)["status"] == "completed"
    [episode] = embedded.episodes(run["id"])
    assert [step["done"] for step in episode["steps"]] == [False, True]
    assert (episode["stop_reason"], episode["scores"]["valid_actions"]) == ("done", 0.5)
    _, refused, repeated = fake_models.requests(agent)
    assert refused == repeated and "malformed" in repeated["messages"][-1]["content"]


def test_an_unparsed_answer_is_no_answer(embedded, fake_models):
    agent = fake_models.agent(UNPARSED)
    run = embedded.run(agent=agent, environment="answer", cases=questions(1))
    [episode] = embedded.episodes(run["id"])
    assert (episode["stop_reason"], episode["scores"]["task"]) == ("empty_reply", 0)
    assert len(fake_models.requests(agent)) == 1


def test_a_first_call_without_room_stops_the_run(embedded, fake_models):
    chat = [{"role": role, "content": "Hello."} for role in ("user", "assistant", "user")]
    agent = fake_models.agent(CROWDED, params=LIMIT)
    run = embedded.run(agent=agent, environment="answer", cases=[{"input": chat, "target": "1"}])
    assert run["status"] == "failed" and "params.max_tokens" in run["error"]
    assert "scored" not in counts(run)


def test_a_history_that_outgrows_the_window_is_scored(embedded, fake_models):
    run = embedded.run(agent=fake_models.agent([READ, CROWDED], params=LIMIT), cases=[{}])
    assert embedded.episodes(run["id"])[0]["stop_reason"] == "context_overflow"


@pytest.mark.parametrize("reply", [CROWDED, UNPARSED], ids=["crowded", "unparsed"])
def test_a_judge_is_asked_again_and_never_gives_a_0(embedded, fake_models, reply):
    judge = fake_models.agent(reply, params=LIMIT)
    spec = {"environment": "answer", "cases": questions(1), "scorers": [judge_by(judge)]}
    run = embedded.run(agent=fake_models.agent(says("0")), **spec)
    assert counts(run) == {"errored": 1} and len(fake_models.requests(judge)) > 1


@pytest.mark.parametrize("model", ["nosuch/foo", "my-finetune"])
def test_an_unknown_provider_is_a_wrong_request(embedded, name, model):
    known, cases = "scripted/careful", {"environment": "answer", "cases": questions(1)}
    for field, method, path, body in [
        ("agent", "POST", "/runs", {"agent": model}),
        ("scorers.0.agent", "POST", "/runs", {"agent": known, "scorers": [judge_by(model)]}),
        ("baseline", "POST", "/gates", {"baseline": model, "candidate": known}),
        ("candidate", "POST", "/gates", {"baseline": results([1]), "candidate": model, **cases}),
        ("agent", "PUT", f"/deployments/{name}", {"agent": model}),
    ]:
        detail = refusal(embedded.request(method, path, json=body))
        assert detail.startswith(f"{field}.model: unknown provider for {model!r}")


def test_a_misspelt_provider_gets_a_suggestion(embedded):
    assert "'anthropic/m'" in refusal(embedded.post("/runs", json={"agent": "antropic/m"}))
