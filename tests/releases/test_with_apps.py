"""After an upgrade, 0.2.0's work with apps goes on, its deployments serve, and its keys are out of sight."""

import gzip
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from sluicegate.store.database import Database
from tests.releases.unfinished import BY_MEANS, NUMBERS, Lab
from tests.releases.with_apps import CONTEXT, KEY, RECORDED, services, set_up
from tests.store.test_upgrades import load
from tests.support.cluster import Api, Cluster, Process
from tests.support.processes import wait_until

pytestmark = pytest.mark.slow
WORK = json.loads((RECORDED / "work.json").read_text())


@pytest.fixture
def old(tmp_path):
    """Its models, its other servers, the server's variables and the database's file."""
    with Lab() as lab, services() as recorder:
        variables, file = set_up(tmp_path, lab), tmp_path / "data/sluicegate.db"
        file.parent.mkdir()
        dump = gzip.decompress((RECORDED / "sluicegate.sql.gz").read_bytes()).decode()
        with closing(sqlite3.connect(file)) as database, database:
            database.executescript(dump.replace("http://SERVICES", recorder.url))
            now = datetime.now(UTC).replace(tzinfo=None).isoformat(" ")  # The app's files are older.
            database.execute("UPDATE deployment_changes SET created_at = ?", [now])
        yield lab, recorder, variables, file


def check_work(api, lab, recorder):
    ended = {name: api.ended({"id": id_}) for name, id_ in WORK["ids"].items()}
    endings = {
        name: (each["status"], each["error"], each["counts"]["errored"]) for name, each in ended.items()
    }
    assert endings == dict.fromkeys(ended, ("completed", None, 0))
    assert ended["gate"]["verdict"] == "approve"
    assert [ended[name]["scores"]["task"]["mean"] for name in ("judged", "remote", "mcp")] == [1, 1, 1]
    paid_again = {" ".join(call) for call in lab.answered} & set(WORK["answered"])
    assert {
        call for call in paid_again if not call.startswith("helper/")
    } == set()  # A tool may have effects.
    for judge, episodes in (("grader/run", 6), ("grader/gate", 12)):
        asked = lab.requests({"model": judge})
        assert [CONTEXT in request["messages"][-1]["content"] for request in asked] == [True] * episodes
    wait_until(lambda: len(recorder.at(f"/hook/ended?token={KEY}")) == 2)
    assert not any(KEY.encode() in request.body for request in recorder.received)


def check_deployments(api, lab, folder):
    request = {**NUMBERS, "candidate": lab.model("right/new"), "policy": BY_MEANS}
    for name in ("local", "remote"):
        assert api.gate(baseline={"deployment": name}, **request)["verdict"] == "approve"
    (folder / "bot/prompt.txt").write_text("Be rude.")
    refused = api.post("/gates", json={"baseline": {"deployment": "local"}, **request})
    assert refused.is_client_error and "prompt.txt" in refused.text


def check_keys(api):
    paths = ["/runs", "/gates", "/deployments", "/deployments/remote"]
    paths += [f"/{kind}/{item['id']}" for kind in ("runs", "gates") for item in api.items(f"/{kind}")]
    shown = [api.get(f"{place}{path}") for place in ("", "/ui") for path in paths]
    shown += [
        api.get(f"/runs/{WORK['ids'][name]}/{more}")
        for name in ("remote", "mcp")
        for more in ("request", "episodes")
    ]
    assert [reply.url for reply in shown if KEY in reply.text or not reply.is_success] == []


def check_all(api, lab, recorder, folder):
    check_work(api, lab, recorder)
    check_deployments(api, lab, folder)
    check_keys(api)


def test_on_sqlite(old, tmp_path):
    lab, recorder, variables, _ = old
    with Process("serve", env=variables) as server, Api(server.url) as api:
        check_all(api, lab, recorder, tmp_path)


async def test_on_postgres(old, database_url, redis_url, tmp_path):
    lab, recorder, variables, file = old
    database = Database(database_url)
    async with database.transaction() as connection:
        await connection.run_sync(load, file)
    await database.close()
    with Cluster(database_url, redis_url, **variables, SLUICEGATE_LEASE_SECONDS="2") as cluster:
        api = cluster.start_api()
        cluster.start_worker()
        check_all(api, lab, recorder, tmp_path)
