"""Each mistake gets a message that names its cause, and stores nothing."""

import pytest

from tests.api.checks import counts, refusal, sql
from tests.api.fake_models import questions, results
from tests.support.cluster import Api, Process
from tests.support.processes import free_port
from tests.worker.models.stub import fails

CAREFUL = "scripted/careful"
PAIR = {"baseline": CAREFUL, "candidate": CAREFUL}

BAD_RUNS = [
    ({"environment": "relese"}, "environment", "did you mean 'release'"),
    ({"cases": [{"params": {"task_name": "nope"}}]}, "cases.0.params.task_name", "launch_gate_hard"),
    ({"scorers": ["few_stps"]}, "scorers.0.name", "did you mean 'few_steps'"),
    ({"scorers": [{"type": "jugde"}]}, "scorers.0.type", "did you mean 'judge'"),
    ({"suite": "nope"}, "suite", "unknown suite"),
    ({"repeats": 0}, "repeats", "greater than or equal to 1"),
    ({"agent": {"model": "m", "parms": {}}}, "agent.parms", "did you mean 'params'"),
    ({"agent": {"model": "openai/m", "params": {"api_key": "sk-1"}}}, "agent.params", "api_key"),
    ({"cases": [{"id": 1}, {"id": "1"}]}, "cases", "cases 1 and 2"),
    ({"cases": [{"input": "?"}]}, "cases", "target"),
    ({"environment": {"name": "answer", "options": {"mach": 1}}}, "environment.options.mach", "'match'"),
    ({"environment": "openenv"}, "environment.options.url", "required"),
]
BAD_GATES = [
    ({"policy": {"signals": [{"score": "acuracy"}]}}, "policy.signals.0.score", "task, trajectory"),
    ({"policy": {"signals": [{"score": "task", "tag": "x"}]}}, "policy.signals.0.tag", "unknown tag"),
    ({"baseline": {"run": "run_0"}}, "baseline.run", "no run 'run_0'"),
    ({"baseline": {"deployment": "nope"}}, "baseline.deployment", "unknown deployment"),
    ({"candidate": {"run": "run_0", "model": "m"}}, "candidate.model", "unknown field"),
    ({"baseline": results([1]), "candidate": results([2])}, "candidate.results", "between 0 and 1"),
    ({"baseline": results([1]), "candidate": results([1, 1])}, "candidate.results", "same cases"),
    ({"baseline": results([1])}, "baseline.results", "same cases"),
]


def stored(api):
    return sql(
        api, " UNION ALL ".join(f"SELECT count(*) FROM {table}" for table in ("runs", "gates", "suites"))
    )


@pytest.mark.parametrize(
    ("path", "base", "mistakes"), [("/runs", {"agent": CAREFUL}, BAD_RUNS), ("/gates", PAIR, BAD_GATES)]
)
def test_a_bad_request_names_its_field_and_stores_nothing(fleet, path, base, mistakes):
    before = stored(fleet)
    for change, field, cause in mistakes:
        for route in (path, f"{path}/estimate"):
            response = fleet.post(route, json=base | change)
            assert cause in refusal(response)
            assert response.json()["field"] == field
    assert stored(fleet) == before


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        ('{"agent": ', "Expecting value: line 1 column 11 (char 10)"),
        ('{"agnt": "m"}', "suite, webhook"),
        ('{"agnt": "m", "repeats": 0}', "suite, webhook (the first of 2 problems)"),
        ("[]", "must be an object"),
        ("", "body: is required"),
    ],
)
def test_a_malformed_body(fleet, body, ending):
    assert refusal(fleet.post("/runs", content=body)).endswith(ending)


@pytest.mark.parametrize(
    "query",
    [
        "/runs?status=done",
        "/runs?label=team",
        "/runs?cursor=x",
        "/runs?limit=1001",
        "/runs?modle=m",
        "/gates?verdict=yes",
        "/suites?cursor=x",
        "/runs/run_0?wait=61",
    ],
)
def test_a_bad_query_names_its_parameter(fleet, query):
    assert refusal(fleet.get(query)).startswith(query.partition("?")[2].partition("=")[0] + ": ")


def test_an_unknown_id_is_named(api):
    reads = ("runs/{}", "runs/{}/episodes", "episodes/{}", "gates/{}", "gates/{}/cases", "gates/{}/report")
    changes = ("runs/{}/cancel", "runs/{}/retry", "runs/{}/rescore", "gates/{}/cancel", "gates/{}/retry")
    routes = {
        "GET": (*reads, "suites/{}", "suites/{}/cases", "suites/{}/export", "deployments/{}"),
        "POST": (*changes, "gates/{}/apply", "deployments/{}/rollback"),
        "DELETE": ("runs/{}", "gates/{}"),
    }
    for method, paths in routes.items():
        for path in paths:
            assert "'nope'" in refusal(api.request(method, path.format("nope"), json={}), 404)


def test_a_cost_limit_needs_a_price(fleet, scripted):
    spec = {"agent": scripted(), "limits": {"max_cost_usd": 1}}
    assert "set agent.price" in refusal(fleet.post("/runs", json=spec))


@pytest.mark.parametrize("cause", ["MISSING_TEST_KEY", "401", "connect"])
def test_a_model_that_cannot_be_used_fails_the_run(fleet, fake_models, cause):
    agent = {
        "MISSING_TEST_KEY": fake_models.agent("0", api_key_env="MISSING_TEST_KEY"),
        "401": fake_models.agent(fails(401)),
        "connect": {"model": "m", "base_url": f"http://127.0.0.1:{free_port()}/v1"},
    }[cause]
    run = fleet.run(agent=agent, cases=questions(50), limits={"concurrency": 4})
    assert (run["status"], run["scores"]) == ("failed", {})
    assert cause in run["error"].replace("Connect", "connect") and "\n" not in run["error"]
    assert counts(run) == {"errored": 1, "cancelled": 49}
    assert len(fake_models.requests(agent)) <= 8


def test_an_unreachable_database_is_named_without_its_password():
    port = free_port()
    env = {
        "SLUICEGATE_DATABASE_URL": f"postgresql://me:hunter2@127.0.0.1:{port}/db",
        "SLUICEGATE_REDIS_URL": f"redis://127.0.0.1:{free_port()}",
    }
    with Process("api", env=env, probe="/healthz") as server, Api(server.url) as api:
        for response in (api.post("/runs", json={"agent": CAREFUL}), api.get("/readyz")):
            detail = refusal(response, 503)
            assert "database" in detail and str(port) in detail
            assert "hunter2" not in detail + server.log
