import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sluicegate import (
    AccessDenied,
    AsyncClient,
    Case,
    Client,
    Conflict,
    InvalidInput,
    NotFound,
    Policy,
    SluicegateError,
    Unavailable,
)
from sluicegate.specs.requests import GateSpec, RunSpec
from sluicegate.specs.scorers import PathSpec
from tests.client.flaky_proxy import FlakyProxy
from tests.support.cluster import Api, Process

WRITE_KEY, READ_KEY = "w" * 32, "r" * 32
CAREFUL = {"agent": "scripted/careful"}


@pytest.fixture(scope="module")
def server():
    env = {"SLUICEGATE_API_KEYS": f"writer:write:{WRITE_KEY},reader:read:{READ_KEY}"}
    with Process("serve", env=env) as process:
        yield process


@pytest.fixture(autouse=True)
def _settings(server, monkeypatch):
    monkeypatch.setenv("SLUICEGATE_URL", server.url)
    monkeypatch.setenv("SLUICEGATE_API_KEY", WRITE_KEY)


@pytest.fixture
def client(_settings):
    with Client() as client:
        yield client


@pytest.fixture
def proxy(server):
    with FlakyProxy(server.url) as proxy:
        yield proxy


@pytest.fixture
def through_proxy(proxy, _settings):
    with Client(proxy.url, retries=2) as client:
        yield client


def operations(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


def test_importing_it_loads_no_server_library():
    code = "import sys; from sluicegate import AsyncClient, Client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    servers = "fastapi starlette uvicorn sqlalchemy sqlmodel alembic redis arq litellm aiohttp opentelemetry"
    assert not loaded & {*servers.split(), "sluicegate_api", "sluicegate_worker"}


def test_both_clients_have_the_apis_operations_under_its_names(server):
    assert operations(Client) == operations(AsyncClient)
    assert not any(inspect.iscoroutinefunction(getattr(Client, name)) for name in operations(Client))
    headers = {"Authorization": f"Bearer {READ_KEY}"}
    with Api(server.url, headers=headers) as api:
        paths = api.read("/openapi.json")["paths"]
    named = {operation["operationId"] for path in paths.values() for operation in path.values()}
    assert operations(Client) - named == {"close", "import_suite", "wait_for_run", "wait_for_gate"}
    assert named - operations(Client) == {
        "ask_if_approved",
        "ask_if_blocked",
        "check_health",
        "check_readiness",
        "get_backlog",
        "get_metrics",
        "upload_suite",
    }


def test_a_run_is_submitted_awaited_paged_and_exported(client):
    spec = RunSpec(agent="scripted/careful", cases=[Case(params={"seed": n}) for n in range(30)])
    spec.labels["set"] = "afterwards"
    spec.scorers = [PathSpec(required=["submit"])]
    assert client.estimate_run(spec).max_episodes == 30
    seen = []
    run = client.wait_for_run(client.create_run(spec).id, on_progress=seen.append)
    assert (run.status, run.scores["path"].mean, seen[-1]) == ("completed", 1, run)
    episodes = list(client.list_episodes(run.id))
    assert [episode.case_id for episode in episodes] == [str(n) for n in range(1, 31)]
    assert client.get_episode(episodes[0].id).steps[-1].done
    assert [found.id for found in client.list_runs(labels={"set": "afterwards"})] == [run.id]
    assert len(b"".join(client.export_run(run.id, case_id="7")).splitlines()) == 1
    rescored = client.rescore_run(run.id, {"scorers": [{"type": "path", "forbidden": ["submit"]}]})
    assert client.wait_for_run(rescored.id).scores["path"].mean == 0


def test_a_spec_model_leaves_to_a_stored_run_what_it_does_not_set(client):
    run = client.wait_for_run(client.create_run({**CAREFUL, "repeats": 2}).id)
    spec = GateSpec(baseline={"run": run.id}, candidate="scripted/hasty", policy=Policy(min_cases=1))
    assert client.estimate_gate(spec).max_episodes == 6


async def test_the_async_client_goes_from_a_file_to_a_rollback(tmp_path):
    cases = tmp_path / "seeds.jsonl"
    cases.write_text("".join(json.dumps({"params": {"seed": n}}) + "\n" for n in range(40)))
    async with AsyncClient() as client:
        suite = await client.import_suite("seeds", cases, {"max_cases": 30})
        assert (suite.case_count, suite.report.format) == (30, "jsonl")
        assert len([case async for case in client.list_suite_cases("seeds@1")]) == 30
        assert b"".join([chunk async for chunk in client.export_suite("seeds")]).count(b"\n") == 30
        await client.set_deployment("prod", "scripted/hasty")
        spec = {"baseline": {"deployment": "prod"}, "candidate": "scripted/careful", "suite": "seeds"}
        gate = await client.create_gate(spec | {"policy": {"signals": [{"score": "task"}]}})
        gate = await client.wait_for_gate(gate.id)
        assert gate.verdict == "approve"
        better = [case async for case in client.list_gate_cases(gate.id, change="better")]
        assert len(better) == gate.changes["better"]
        assert "<testsuite" in await client.get_gate_report(gate.id, "junit")
        assert (await client.apply_gate(gate.id)).deployment.agent == {"model": "scripted/careful"}
        assert (await client.roll_back_deployment("prod")).agent == {"model": "scripted/hasty"}


async def test_the_blocking_client_works_inside_an_event_loop(client):
    assert "release" in [environment.name for environment in client.list_environments()]


def test_errors_are_typed(client):
    with pytest.raises(InvalidInput, match=r"^environment: unknown environment") as refused:
        client.create_run({**CAREFUL, "environment": "nope"})
    assert refused.value.field == "environment"
    with pytest.raises(InvalidInput, match="it holds a set"):
        client.create_run({**CAREFUL, "labels": {1}})
    for name in ("nope", "", "..", "a/episodes", "a?b#c"):
        with pytest.raises(NotFound, match=re.escape(repr(name))):
            client.get_run(name)
    client.set_deployment("new", "scripted/careful")
    with pytest.raises(Conflict, match="no earlier agent"):
        client.roll_back_deployment("new")
    for key in ("", "wrong", READ_KEY):
        with Client(api_key=key) as stranger, pytest.raises(AccessDenied):
            stranger.create_run(CAREFUL)


@pytest.mark.parametrize(
    "url", ["", "localhost:8000", "http://", "http://me:secret@127.0.0.1", "http://a:99999"]
)
def test_it_needs_a_proper_url(monkeypatch, url):
    monkeypatch.delenv("SLUICEGATE_URL")
    with pytest.raises(InvalidInput, match="SLUICEGATE_URL") as refused:
        Client(url)
    assert "secret" not in str(refused.value)


def test_a_wait_can_time_out_and_the_run_be_cancelled_and_retried(client):
    run = client.create_run({**CAREFUL, "repeats": 3000, "limits": {"concurrency": 1}})
    with pytest.raises(TimeoutError, match=run.id):
        client.wait_for_run(run.id, timeout=0.1)
    assert client.cancel_run(run.id).status == "cancelled"
    assert client.retry_run(run.id, limits={"concurrency": 2}).spec["limits"]["concurrency"] == 2
    client.cancel_run(run.id)


def test_a_request_whose_reply_was_lost_takes_effect_once(client, proxy, through_proxy):
    proxy.faults = ["lose", "cut"]
    run = through_proxy.create_run({**CAREFUL, "labels": {"lost": "reply"}})
    assert [found.id for found in client.list_runs(labels={"lost": "reply"})] == [run.id]
    for model in ("careful", "hasty", "careful"):
        client.set_deployment("twice", f"scripted/{model}")
    proxy.faults = ["lose"]
    assert through_proxy.roll_back_deployment("twice").agent == {"model": "scripted/hasty"}
    client.wait_for_run(run.id)
    proxy.faults = ["lose"]
    through_proxy.delete_run(run.id)
    assert list(client.list_runs(labels={"lost": "reply"})) == []


def test_only_passing_failures_are_retried_and_a_wait_outlasts_them(client, proxy, through_proxy):
    run = client.create_run(CAREFUL)
    proxy.faults = [503, 429, 502]
    with pytest.raises(Unavailable, match="502"):
        through_proxy.get_run(run.id)
    for fault, cause in ((500, "answered 500"), (302, "answered 302"), ("junk", "as sluicegate does")):
        proxy.faults = [fault]
        with pytest.raises(SluicegateError, match=cause):
            through_proxy.get_run(run.id)
    assert proxy.requests == 6
    proxy.faults = [502] * 4
    assert through_proxy.wait_for_run(run.id).status == "completed"
    proxy.faults = ["cut"]
    with pytest.raises(Unavailable, match="broke off"):
        list(through_proxy.export_run(run.id))


def test_the_manuals_examples_run():
    manual = (Path(__file__).parents[2] / "docs/reference/client.md").read_text()
    examples = "\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    printed = subprocess.check_output([sys.executable, "-c", examples], text=True)
    assert printed.startswith("block")
    assert printed.endswith("launch_gate_hard 1.0\n")
