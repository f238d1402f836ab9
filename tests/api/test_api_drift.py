"""A watched deployment's checks."""

import json
import os
import sqlite3
import time
from contextlib import closing

import pytest

from tests.api.checks import at_once, refusal, sql
from tests.api.fake_models import HANGS, questions, solver
from tests.api.test_api_own_gates import QUICK, own_gate, put
from tests.support import forks
from tests.support.processes import free_port
from tests.worker.models.stub import Answer, fails, says

BUDGET = {"limits": {"max_total_tokens": 1_000_000}}


@pytest.fixture
def watch(fake_models, name):
    def watch(api, gate=QUICK):
        agent = fake_models.agent(solver())
        for run_id in put(api, name, agent=agent, gate=gate | BUDGET, watch={"every": "24h"})["drift"][
            "reference_run_ids"
        ]:
            assert api.ended({"id": run_id})["status"] == "completed"
        return agent

    return watch


def drift_of(api, name):
    return api.read(f"/deployments/{name}")["drift"]


def check(api, name):
    gate = api.ended(api.submit(f"/deployments/{name}/check"))
    drift = drift_of(api, name)
    assert drift["gate_id"] == gate["id"]
    return drift["status"]


def eventually(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def test_a_watch_needs_a_budget(embedded, fake_models, name):
    body = {"agent": fake_models.agent("0"), "watch": {"every": "24h"}}
    for more in ({}, {"gate": QUICK}):
        assert "budget" in refusal(embedded.put(f"/deployments/{name}", json=body | more))
    put(embedded, name, **body, gate=QUICK | BUDGET)
    assert "budget" in refusal(embedded.put(f"/deployments/{name}", json={"gate": QUICK}))
    assert put(embedded, name, watch=None)["drift"] is None
    assert "`watch`" in refusal(embedded.post(f"/deployments/{name}/check"), 409)


def test_drift_is_shown_until_a_check_is_healthy(api, fake_models, name, watch):
    agent = watch(api)
    assert (drift_of(api, name)["status"], check(api, name)) == ("pending", "healthy")
    fake_models.change(agent, "no")
    assert check(api, name) == "drifted"
    fake_models.change(agent, fails(401))
    assert check(api, name) == "failed"
    metrics = api.get("/metrics").text
    assert f'sluicegate_deployment_drifted{{deployment="{name}"}} 1.0' in metrics
    assert f'sluicegate_deployment_health{{deployment="{name}",status="healthy"}} 0.0' in metrics
    page = api.get(f"/ui/deployments/{name}").text
    assert all(text in page for text in ("An earlier check found drift", '<circle class="block"', "Failed"))
    fake_models.change(agent, solver())
    assert (check(api, name), drift_of(api, name)["causes"]) == ("healthy", [])
    assert len(api.read(f"/deployments/{name}")["history"]) == 1

    sql(api, f"UPDATE watches SET checked_at = '2001-01-01 00:00:00' WHERE name = '{name}'")
    assert drift_of(api, name)["status"] == "overdue"


@pytest.mark.parametrize("more", [{}, {"parts": {"a": {}, "b": {"cases": questions(2)}}}])
def test_a_bad_spell_does_not_become_the_baseline(api, fake_models, name, watch, more):
    agent = watch(api, QUICK | more)
    fake_models.change(agent, "0")
    assert check(api, name) == "drifted"
    fake_models.change(agent, solver())
    calls = len(fake_models.requests(agent))
    assert own_gate(api, name, fake_models.agent("0"), apply=True)["verdict"] == "block"
    assert own_gate(api, name, fake_models.agent(solver()))["verdict"] == "approve"
    assert len(fake_models.requests(agent)) == calls


def test_another_served_model_is_drift_however_well_it_scores(embedded, fake_models, name, watch):
    agent = watch(embedded, {"parts": {"a": {}, "b": {"cases": questions(2)}}, **QUICK})
    assert check(embedded, name) == "healthy"
    fake_models.change(agent, lambda request: Answer(body=says(solver()(request)).body | {"model": "newer"}))
    assert (check(embedded, name), drift_of(embedded, name)["causes"]) == ("drifted", ["served_model"])


def test_the_reference_has_every_case_and_outlives_its_checks(embedded, fake_models, name, watch):
    agent = watch(embedded, {"cases": questions(150)})
    assert len(fake_models.requests(agent)) == 150
    assert [check(embedded, name) for _ in range(2)] == ["healthy", "healthy"]
    drift = put(embedded, name, watch={"every": "12h"})["drift"]
    gate = embedded.read(f"/gates/{drift['gate_id']}")
    assert gate["cases_used"] < 150
    assert (gate["spec"]["block_alpha"], gate["policy"]["alpha"], gate["warnings"]) == (0.001, 0.05, [])
    assert embedded.delete(f"/gates/{gate['id']}").status_code == 204
    [reference] = drift["reference_run_ids"]
    assert "is the reference" in refusal(embedded.delete(f"/runs/{reference}"), 409)

    successor = fake_models.agent(solver())
    assert own_gate(embedded, name, successor, apply=True)["shipping"]["state"] == "in_service"
    [renewed] = eventually(lambda: drift_of(embedded, name)["reference_run_ids"])
    run = embedded.ended({"id": renewed})
    assert (run["model"], run["counts"]["scored"]) == (successor["model"], 150)


def test_missed_periods_and_racing_callers_make_one_check(api, fake_models, name, watch):
    agent = watch(api)
    fake_models.change(agent, HANGS)
    sql(api, f"UPDATE watches SET due_at = '2001-01-01 00:00:00' WHERE name = '{name}'")
    [gate] = eventually(lambda: api.read("/gates", label=f"deployment={name}")["items"])
    assert drift_of(api, name)["next_check_at"] > gate["created_at"]
    assert api.submit(f"/deployments/{name}/check")["id"] == gate["id"]
    fake_models.change(agent, solver())
    api.ended(gate)

    fake_models.change(agent, HANGS)
    gates = at_once(lambda _: api.submit(f"/deployments/{name}/check"), range(4))
    fake_models.change(agent, solver())
    assert len({each["id"] for each in gates} | {gate["id"]}) == 2


def test_the_command_keeps_a_watch_without_a_server_and_the_alarm_is_sent_once(fake_models, tmp_path):
    def deployments(*arguments):
        done = forks.run([forks.SLUICEGATE, "deployments", *arguments], env=os.environ | env, text=True)
        print(done.stdout, done.stderr)
        return done.returncode

    def alarms():
        with closing(sqlite3.connect(next((tmp_path / "data").glob("*.db")))) as database:
            return [json.loads(body)["data"] for (body,) in database.execute("SELECT body FROM deliveries")]

    # Nothing listens there, so each delivery stays in the database.
    hook = {"url": f"http://127.0.0.1:{free_port()}", "secret_env": "HOOK", "events": ["deployment.drifted"]}
    (tmp_path / "config.json").write_text(json.dumps({"webhooks": [hook]}))
    (tmp_path / "cases.json").write_text(json.dumps(QUICK["cases"]))
    (tmp_path / "gate.json").write_text(json.dumps(QUICK | BUDGET | {"cases": "cases.json"}))
    env = {
        "SLUICEGATE_DATA_DIR": str(tmp_path / "data"),
        "SLUICEGATE_CONFIG": str(tmp_path / "config.json"),
        "HOOK": "whsec_" + "A" * 32,
    }
    first, second, at = (
        fake_models.agent(solver()),
        fake_models.agent(solver()),
        ("--base-url", fake_models.url),
    )
    guards = "--gate", str(tmp_path / "gate.json"), "--watch", "24h"
    assert deployments("set", "prod", "--model", first["model"], *at, *guards) == 0
    assert deployments("gate", "prod", "--candidate", second["model"], *at, "--apply") == 0
    assert (len(fake_models.requests(first)), len(fake_models.requests(second))) == (4, 8)
    assert deployments("check", "prod") == 0
    fake_models.change(second, "no")
    assert [deployments("check", "prod") for _ in range(2)] == [1, 1]
    [alarm] = alarms()
    assert (alarm["name"], alarm["revision"], alarm["causes"]) == ("prod", 2, ["block"])


def test_a_new_version_under_the_same_name_gets_a_new_reference(embedded, name, watch):
    agent, before = watch(embedded), drift_of(embedded, name)["reference_run_ids"]
    assert own_gate(embedded, name, agent, version="2", apply=True)["shipping"]["state"] == "in_service"
    assert eventually(lambda: drift_of(embedded, name)["reference_run_ids"]) != before
