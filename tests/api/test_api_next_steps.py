"""Causes and advice, from gates and runs that really ended so."""

import itertools
import json

import pytest

from sluicegate.resources import Gate, Run
from sluicegate.wording.next_steps import next_steps
from sluicegate_worker.models.failures import CallFailed, Kind, failure_of
from tests.api.fake_models import questions, solver
from tests.worker.models.stub import fails

QUICK = {"rule": "threshold", "min_cases": 3}


def commands(ended):
    """With its id as G. They are the same whatever its messages say."""
    work = Gate(**ended) if "verdict" in ended else Run(**ended)
    reworded = dict.fromkeys(("error", "reason", "advice"), "Something else.") | {"warnings": []}
    assert next_steps(work.model_copy(update=reworded)) == next_steps(work)
    return [" ".join(step.command).replace(work.id, "G") for step in next_steps(work)]


def key_variable(fake_models):
    return "MODEL_API_KEY_" + fake_models.url.split("/")[2].replace(".", "_").replace(":", "_")


def unless_first(failure):
    """Fails on the first question, and solves the others."""
    first = questions(1)[0]["input"]
    return lambda request: failure if request["messages"][-1]["content"] == first else solver()(request)


@pytest.fixture
def gate(embedded, fake_models, scripted):
    def ended(candidate, **fields):
        spec = {"baseline": scripted(), "cases": questions(3), "policy": QUICK, "limits": {"concurrency": 6}}
        return embedded.gate(**spec | fields, candidate=candidate)

    return ended


@pytest.mark.parametrize(
    ("answer", "settings", "code", "first"),
    [
        # The baseline is on another server, which must not be sent this one's key.
        (fails(403), {}, "key_refused", "redo G --set candidate.api_key_env={variable}"),
        (fails(404, "no such model"), {}, "unknown_model", "redo G --set candidate.model=MODEL"),
        (fails(400, "Invalid model name"), {}, "unknown_model", "redo G --set candidate.model=MODEL"),
        (fails(400, "tools are not supported"), {}, "setting_refused", "redo G --set candidate.actions=json"),
        (
            fails(400, "top_p is too high"),
            {"params": {"top_p": 1}},
            "setting_refused",
            "redo G --set candidate.params.top_p=VALUE",
        ),
        (fails(429, code="insufficient_quota"), {}, "out_of_credit", "gates retry G"),
        (fails(400, "never"), {}, "request_rejected", "gates retry G"),
    ],
)
def test_the_first_command_mends_the_cause(gate, fake_models, answer, settings, code, first):
    failed = gate(fake_models.agent(answer, **settings))
    assert (failed["cause"]["code"], failed["cause"]["path"]) == (code, "candidate")
    assert commands(failed)[0] == first.format(variable=key_variable(fake_models))


@pytest.mark.parametrize(
    ("call", "first"),
    [
        (failure_of(429, {}, "slow down", {}), "gates retry G --concurrency 3"),
        (CallFailed(Kind.UNREACHABLE, "refused"), "gates retry G"),
        (failure_of(500, {}, "oops", {}), "gates retry G"),
    ],
)
def test_calls_that_are_given_up_only_after_long_are_retried(gate, fake_models, call, first):
    assert commands(gate(fake_models.agent(fails(403))) | {"cause": call.cause()})[0] == first


def test_a_key_that_the_worker_lacks_or_the_server_refuses_is_mended_by_a_retry(gate, fake_models):
    missing = gate(fake_models.agent(solver(), api_key_env="MISSING_TEST_KEY"))
    refused = gate(fake_models.agent(fails(401), api_key_env="WRONG_TEST_KEY"))
    assert [each["cause"]["code"] for each in (missing, refused)] == ["key_missing", "key_refused"]
    assert refused["cause"]["facts"]["variable"] == "WRONG_TEST_KEY"
    assert commands(missing) == commands(refused) == ["gates retry G"]


def test_a_server_is_not_advised_a_variable_that_another_has(gate, fake_models):
    failed, variable = gate(fake_models.agent(fails(401))), key_variable(fake_models)
    failed["spec"]["baseline"]["api_key_env"] = variable
    assert commands(failed) == [f"redo G --set candidate.api_key_env={variable}_2"]


def test_a_spent_budget_is_doubled(gate, fake_models, scripted):
    by_tokens = gate(fake_models.agent(solver()), limits={"max_total_tokens": 1, "concurrency": 1})
    assert by_tokens["cause"]["path"] == "limits.max_total_tokens"
    assert commands(by_tokens) == [
        f"gates retry G --max-total-tokens {2 * by_tokens['usage']['total_tokens']}"
    ]
    price = {"input": 100, "output": 100}
    old, new = (fake_models.agent(solver(), price=price) for _ in range(2))
    by_cost = gate(new, baseline=old, limits={"max_cost_usd": 1e-6, "concurrency": 1})
    assert commands(by_cost) == [f"gates retry G --max-cost-usd {2 * by_cost['usage']['cost_usd']:.3g}"]


def test_a_gate_with_results_is_not_offered_a_redo(gate, fake_models):
    scores = {"results": [{"case_id": case["id"], "scores": {"task": 1}} for case in questions(3)]}
    assert commands(gate(fake_models.agent(fails(401)), baseline=scores)) == [""]


def test_a_401_on_a_deployment_names_it(embedded, gate, fake_models, scripted, name):
    agent = fake_models.agent(fails(401), params={"top_p": 0.5})
    embedded.put(f"/deployments/{name}", json={"agent": agent}).raise_for_status()
    failed = gate(scripted(), baseline={"deployment": name})
    assert f"the deployment {name}" in failed["error"] and failed["cause"]["facts"]["deployment"] == name
    assert commands(failed) == [
        f"deployments set {name} --model {agent['model']} --base-url {agent['base_url']} "
        f"--api-key-env {key_variable(fake_models)} --param top_p=0.5",
        "redo G",
    ]


def test_errors_that_differ_by_a_request_id_count_together(embedded, fake_models):
    ids = itertools.count(10**8)
    common = lambda request: fails(400, f"refused, request req_{next(ids):x}")  # noqa: E731
    rare, first = fails(400, "a rare one"), questions(1)[0]["input"]
    agent = fake_models.agent(lambda ask: rare if ask["messages"][-1]["content"] == first else common(ask))
    run = embedded.run(agent=agent, cases=questions(13))
    assert [*run["errors"].values()] == [12, 1] and "refused, request" in run["error"]
    [episode, *_] = embedded.read(f"/runs/{run['id']}/episodes")["items"]
    facts = {"status": 400, "model": agent["model"], "base_url": agent["base_url"]}
    assert run["cause"] == episode["cause"] == {"code": "request_rejected", "path": "agent", "facts": facts}


def test_errors_that_a_retry_would_repeat_are_not_retried_twice(embedded, gate, fake_models):
    old, new = fake_models.agent(solver()), fake_models.agent(unless_first(fails(400, "too large")))
    first = gate(new, baseline=old)
    assert commands(first) == ["gates retry G"]
    doubtful = embedded.ended(embedded.submit(f"/gates/{first['id']}/retry", {}))
    assert doubtful["advice"].startswith("A retry can't mend 1 episode") and "too large" in doubtful["advice"]
    assert commands(doubtful) == ["gates cases G --change errored", "redo G"]


def test_errors_that_outlast_a_retry_lead_to_more_than_another(embedded, gate, fake_models):
    old, new = (fake_models.agent(solver()) for _ in range(2))
    doubtful = gate(new, baseline=old, scorers=[{"type": "judge", "agent": fake_models.agent(_grades)}])
    assert commands(doubtful) == ["gates retry G"]
    again = embedded.ended(embedded.submit(f"/gates/{doubtful['id']}/retry", {}))
    assert commands(again) == ["gates retry G", "gates cases G --change errored", "redo G"]


def _grades(request):
    """Unreadable for the first question, and full marks for the others."""
    if questions(1)[0]["input"] in json.dumps(request["messages"]):
        return "no idea"
    return _filled(request["response_format"]["json_schema"]["schema"])


def _filled(schema):
    if "properties" in schema:
        return {name: _filled(inner) for name, inner in schema["properties"].items()}
    return schema["enum"][-1] if "enum" in schema else schema.get("maximum", "fine")


def test_too_few_rounds_lead_to_more(gate, fake_models):
    old, new = (fake_models.agent(solver()) for _ in range(2))
    doubtful = gate(new, baseline=old, policy={"rule": "rounds", "max_rounds": 2})
    assert commands(doubtful) == ["gates retry G --max-rounds 10"]
    crashes = {"baseline": {}, "candidate": {"app_error": 2}, "cases": 2, "without": []}
    assert commands(doubtful | {"abnormal_stops": crashes})[1:] == [
        f"episodes list {doubtful['candidate_run_id']} --stop-reason app_error",
        "redo G",
    ]


def test_too_few_cases_lead_to_a_larger_suite_or_to_rounds(embedded, gate, fake_models):
    old, new = (fake_models.agent(solver()) for _ in range(2))
    options = {"input_column": "ask", "max_cases": 20, "seed": 3}
    doubtful = gate(new, baseline=old, cases=questions(20), policy={}, import_options=options)
    [more] = [remedy["cases"] for remedy in doubtful["remedies"] if remedy["action"] == "more_cases"]
    assert commands(doubtful) == [
        f"suites import FILE --name more-for-G --input-column ask --max-cases {more} --seed 3",
        "redo G --set suite=more-for-G",
        "redo G --set policy.rule=rounds",
    ]
    request = embedded.read(f"/gates/{doubtful['id']}/request")
    in_rounds = request | {"policy": request["policy"] | {"rule": "rounds"}}
    assert "gated before" in str(embedded.post("/gates/estimate", json=request).json()["warnings"])
    assert "gated before" not in str(embedded.post("/gates/estimate", json=in_rounds).json()["warnings"])


def test_a_suite_remembers_how_its_file_was_read(embedded, gate, fake_models, name):
    rows = "".join(f"{case['input']};{case['target']}\n" for case in questions(3))
    embedded.post(
        "/suites/upload", params={"name": name, "columns": "input,target"}, content=rows
    ).raise_for_status()
    old, new = (fake_models.agent(solver()) for _ in range(2))
    doubtful = gate(new, baseline=old, cases=None, suite=name, policy={})
    assert commands(doubtful)[0] == "suites import FILE --name more-for-G --columns input,target"


def test_an_earlier_gate_that_compared_nothing_was_no_try(embedded, name):
    def side(scored):
        return {
            "results": [
                {"case_id": f"{name}{n}", "scores": {"task": 1} if n == scored else {}} for n in range(3)
            ]
        }

    first, second = (embedded.gate(baseline=side(0), candidate=side(1), policy=QUICK) for _ in range(2))
    assert [gate["id"] for gate in second["earlier_gates"]] == [first["id"]]
    assert "gated before" not in str(second["warnings"])


def test_an_inconclusive_gate_of_parts_has_commands_for_each(gate, fake_models):
    old, new = (fake_models.agent(solver()) for _ in range(2))
    parts = {
        "a": {"cases": questions(3), "policy": QUICK},
        "b": {"cases": questions(20)},
        "c": {"cases": questions(4), "policy": {"rule": "rounds", "max_rounds": 2}},
    }
    assert commands(gate(new, baseline=old, cases=None, policy={}, parts=parts)) == [
        "gates retry G --max-rounds 10",
        "suites import FILE --name more-for-G-2",
        "redo G --set parts.b.suite=more-for-G-2",
        "redo G --set parts.b.policy.rule=rounds",
    ]
