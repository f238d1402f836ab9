"""The steps for each stored cause, and the wording of how two agents differ."""

import pytest
from redis.asyncio import Redis

from sluicegate.agent_wording import changed_settings, told_apart
from sluicegate.core.gate.decision import AbnormalStops
from sluicegate.next_steps import next_steps
from sluicegate.resources import Gate, Usage
from sluicegate.store.app_usage import NEVER_CALLED
from sluicegate.waits import WaitReporter, read_waits
from tests.support.processes import free_port

OLD, NEW = ({"model": name, "base_url": f"http://{name}.test/v1"} for name in ("old", "new"))
AT = "candidate: new at http://new.test/v1"


def commands(error=None, baseline=OLD, **fields):
    spec = {"baseline": baseline, "candidate": NEW, "limits": {"concurrency": 6}}
    usage = Usage.model_construct(cost_usd=0.52, total_tokens=1200)
    ended = {"status": "failed", "verdict": None} | fields
    gate = Gate.model_construct(id="G", error=error, spec=spec, usage=usage, **ended)
    return [" ".join(step.command) for step in next_steps(gate)]


@pytest.mark.parametrize(
    ("error", "first"),
    [
        # The baseline is on another server, which must not be sent this one's key.
        (f"{AT}: HTTP 403 (no key was sent; name it)", "redo G --set candidate.api_key_env=MODEL_API_KEY"),
        (f"{AT}: HTTP 401 (the key in K was sent, as api_key_env says)", "gates retry G"),
        ("candidate: new: the variable K is not set on the worker", "gates retry G"),
        (f"{AT}: HTTP 404: no such model", "redo G --set candidate.model=MODEL"),
        (f"{AT}: HTTP 400: Invalid model name", "redo G --set candidate.model=MODEL"),
        (f"{AT}: can't connect: connection refused (gave up after 6 attempts)", "gates retry G"),
        (f"{AT}: HTTP 400: no tools (set `actions: json`)", "redo G --set candidate.actions=json"),
        (f"{AT}: HTTP 400: too hot (check params.top_p)", "redo G --set candidate.params.top_p=VALUE"),
        (f"{AT}: HTTP 429 (gave up after 90 attempts)", "gates retry G --concurrency 3"),
        (f"{AT}: HTTP 429 (the account's credit or quota is spent; raise it)", "gates retry G"),
        ("the budget is spent (max_cost_usd is 0.5); retry", "gates retry G --max-cost-usd 1.04"),
        ("the budget is spent (max_total_tokens is 1000); retry", "gates retry G --max-total-tokens 2400"),
        (NEVER_CALLED, "redo G"),
        ("unexpected KeyError; see the worker's log", "gates retry G"),
    ],
)
def test_the_first_command_mends_the_cause(error, first):
    assert commands(error)[0] == first


def test_a_gate_with_results_is_not_offered_a_redo():
    assert commands(NEVER_CALLED, baseline={"results": 3}) == [""]


def test_an_inconclusive_gate_gets_the_commands_of_its_advice():
    stops = AbnormalStops(baseline={}, candidate={"app_error": 2}, cases=2, without=[])
    fields = {"status": "completed", "verdict": "inconclusive", "cases_errored": 0, "abnormal_stops": stops}
    runs = {"baseline_run_id": "B", "candidate_run_id": "C"}
    assert commands(**fields, **runs, advice="To settle it, retry with --max-rounds 10.") == [
        "gates retry G --max-rounds 10",
        "episodes list C --stop-reason app_error",
        "redo G",
    ]


def test_too_few_cases_lead_to_a_larger_suite_or_to_rounds():
    fields = {"status": "completed", "verdict": "inconclusive", "cases_errored": 0}
    assert commands(**fields, advice="Add about 41 more cases (66 in all); or use --rule rounds.") == [
        "suites import FILE --name more-cases",
        "redo G --set suite=more-cases",
        "redo G --set policy.rule=rounds",
    ]


@pytest.mark.parametrize("place", [0, 30, 70, 120, 199, 200])
def test_long_names_stay_distinct(place):
    name = "".join(f"{n:04}" for n in range(50))
    old, new = told_apart(name, f"{name[:place]}x{name[place + 1 :]}", 40)
    assert old != new and "x" in new and max(len(old), len(new)) <= 40


def test_settings_are_told_without_the_model():
    old, new = {"model": "a", "params": {"seed": 1}}, {"model": "b", "params": {"seed": 2}, "actions": "json"}
    assert changed_settings(old, new) == "params.seed: 1 → 2; actions: not set → json"
    assert changed_settings(old, old | {"model": "b"}) == changed_settings(None, new) == ""


async def test_waits_fail_nothing_while_redis_is_away():
    async with Redis(host="127.0.0.1", port=free_port()) as redis:
        await WaitReporter(redis).report("run", "gate", "HTTP 429", 1)
        assert await read_waits(redis, ["run"]) == []
