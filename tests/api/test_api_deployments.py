import pytest

from tests.api.checks import at_once, refusal, sql
from tests.api.fake_models import questions, solver
from tests.worker.models.stub import fails


@pytest.fixture
def in_service(api, fake_models, name):
    agent = fake_models.agent(solver())
    assert api.put(f"/deployments/{name}", json={"agent": agent}).json()["agent"] == agent
    return agent


@pytest.fixture
def challenge(api, fake_models, name, in_service):
    def challenge(behaviour, min_cases=1):
        policy = {"rule": "threshold", "min_cases": min_cases}
        candidate = fake_models.agent(behaviour)
        return api.gate(baseline={"deployment": name}, candidate=candidate, cases=questions(2), policy=policy)

    return challenge


def test_apply_and_roll_back(api, name, in_service, challenge):
    gate = challenge(solver())
    applied = api.submit(f"/gates/{gate['id']}/apply")
    assert (applied["outcome"], applied["deployment"]["agent"]) == ("deployed", gate["candidate_agent"])
    assert api.submit(f"/gates/{gate['id']}/apply") == applied
    api.submit(f"/gates/{challenge(solver())['id']}/apply")

    rollback = f"/deployments/{name}/rollback"
    for _ in range(2):
        assert (
            api.post(rollback, headers={"Idempotency-Key": name}).json()["agent"] == gate["candidate_agent"]
        )
    deployment = api.submit(rollback)
    assert deployment["agent"] == in_service
    assert [change["kind"] for change in deployment["history"]] == [
        "set",
        "apply",
        "apply",
        "rollback",
        "rollback",
    ]
    assert deployment["history"][1]["gate_id"] == gate["id"]
    assert "no earlier agent" in refusal(api.post(rollback), 409)
    assert "has moved" in refusal(api.post(f"/gates/{gate['id']}/apply"), 409)
    assert deployment in api.items("/deployments", limit=1)


def test_only_an_approval_moves_a_deployment(api, name, in_service, challenge):
    gates = [challenge("no"), challenge(solver(), min_cases=3), challenge(fails(401))]
    assert [gate["verdict"] for gate in gates] == ["block", "inconclusive", None]
    assert {api.submit(f"/gates/{gate['id']}/apply")["outcome"] for gate in gates} == {"kept_old"}
    assert len(api.put(f"/deployments/{name}", json={"agent": in_service}).json()["history"]) == 1


def test_of_racing_gates_one_is_applied(api, name, challenge):
    gates = at_once(challenge, [solver()] * 4)
    statuses = at_once(lambda gate: api.post(f"/gates/{gate['id']}/apply").status_code, gates)
    assert sorted(statuses) == [200, 409, 409, 409]
    assert api.read(f"/deployments/{name}")["agent"] == gates[statuses.index(200)]["candidate_agent"]


def test_a_gate_without_a_deployment_cannot_be_applied(fleet, fake_models):
    gate = fleet.gate(baseline=fake_models.agent("0"), candidate=fake_models.agent("0"), cases=questions(1))
    assert "isn't a deployment" in refusal(fleet.post(f"/gates/{gate['id']}/apply"), 409)


def test_pruning_spares_what_is_recent_or_deployed(api, challenge):
    deployed, old, recent = challenge(solver()), challenge("no"), challenge("no")
    api.submit(f"/gates/{deployed['id']}/apply")
    aged = f"('{deployed['id']}', '{old['id']}')"
    for table, key in (("gates", "id"), ("runs", "gate_id")):
        sql(api, f"UPDATE {table} SET finished_at = '2001-01-01 00:00:00' WHERE {key} IN {aged}")
    for dry_run in (True, False):
        assert api.submit("/prune", {"older_than_days": 30, "dry_run": dry_run}) == {"runs": 2, "gates": 1}
    assert [api.get(f"/gates/{gate['id']}").status_code for gate in (deployed, old, recent)] == [
        200,
        404,
        200,
    ]
    assert "rests on" in refusal(api.delete(f"/runs/{deployed['baseline_run_id']}"), 409)
