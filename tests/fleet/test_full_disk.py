"""A database on a small file system of its own, which a test fills."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.fleet.held_model import HeldModel
from tests.fleet.rig import SLOTS, TURNS, Fleet
from tests.support.cluster import SLUICEGATE, Cluster, classic_cases
from tests.support.processes import wait_until
from tests.support.programs import unavailable
from tests.support.services import Postgres, unprivileged


@pytest.fixture
def disk():
    with tempfile.TemporaryDirectory(prefix="sluicegate-disk-") as folder:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", folder]).returncode:
            unavailable("this user may not mount a tmpfs")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(65_536))
    try:
        yield
    finally:
        (disk / "filler").unlink()


def assert_no_calls_are_made(model):
    before = model.count()
    time.sleep(1.2)  # Held writes are tried twice in this time.
    assert model.count() == before


def test_a_fleet_says_that_postgresqls_disk_is_full_and_goes_on_later(disk, redis_server, redis_url):
    if owner := unprivileged():
        os.chown(disk, owner["user"], owner["group"])
    with Postgres() as postgres, HeldModel() as model:
        postgres.execute(f"CREATE TABLESPACE small LOCATION '{disk}'")
        postgres.execute("CREATE DATABASE small TABLESPACE small")
        with Cluster(postgres.url.removesuffix("postgres") + "small", redis_url) as cluster:
            fleet = Fleet(cluster, postgres, redis_server, model)
            [worker] = fleet.workers(1)
            hold = model.hold(lambda call: call.turn == 1)
            run = fleet.post_run(3 * SLOTS)
            hold.reached(SLOTS)
            with filled(disk):
                hold.release()
                wait_until(lambda: "the disk is full" in worker.log)
                for process in (fleet.api_process, worker):
                    wait_until(
                        lambda process=process: "is full" in fleet.api.get(process.url + "/readyz").text
                    )
                    assert fleet.api.get(process.url + "/readyz").status_code == 503
                assert "is full" in fleet.read(run)["warnings"][-1]
                refused = fleet.api.post("/runs", json={"agent": model.agent(), "cases": classic_cases(500)})
                assert (refused.status_code, "is full" in refused.json()["detail"]) == (503, True)
                assert_no_calls_are_made(model)

            assert fleet.whole(run)["warnings"] == run["warnings"]
            assert model.count() == 3 * SLOTS * TURNS
            wait_until(lambda: fleet.api.get("/readyz").is_success)
            fleet.close()


def test_the_command_says_that_its_folders_disk_is_full_and_goes_on_later(disk, tmp_path):
    said, spec = tmp_path / "said", tmp_path / "run.json"
    with HeldModel() as model, said.open("w") as output:
        spec.write_text(json.dumps({"agent": model.agent(), "cases": classic_cases(SLOTS)}))
        hold = model.hold(lambda call: call.turn == 1)
        env = os.environ | {"SLUICEGATE_DATA_DIR": str(disk / "data"), "COLUMNS": "300"}
        with subprocess.Popen([SLUICEGATE, "run", spec], env=env, stdout=output, stderr=output) as command:
            try:
                hold.reached(SLOTS)
                with filled(disk):
                    hold.release()
                    wait_until(lambda: "is full. Work goes on when there is room" in said.read_text())
                    assert_no_calls_are_made(model)
                assert command.wait(60) == 0, said.read_text()
            finally:
                command.kill()
        assert model.count() == SLOTS * TURNS


def test_the_command_says_that_its_database_is_at_a_size_limit_and_goes_on_later(tmp_path):
    said, spec = tmp_path / "said", tmp_path / "run.json"
    with HeldModel() as model, said.open("w") as output:
        spec.write_text(json.dumps({"agent": model.agent(), "cases": classic_cases(SLOTS)}))
        hold = model.hold(lambda call: call.turn == 1)
        env = os.environ | {"SLUICEGATE_DATA_DIR": str(tmp_path / "data"), "COLUMNS": "300"}
        with psutil.Popen([SLUICEGATE, "run", spec], env=env, stdout=output, stderr=output) as command:
            try:
                hold.reached(SLOTS)
                soft, hard = command.rlimit(psutil.RLIMIT_FSIZE)
                command.rlimit(psutil.RLIMIT_FSIZE, (20_000, hard))
                hold.release()
                wait_until(lambda: "a file-size limit" in said.read_text())
                command.rlimit(psutil.RLIMIT_FSIZE, (soft, hard))
                assert command.wait(60) == 0, said.read_text()
            finally:
                if command.poll() is None:
                    command.kill()
        assert model.count() == SLOTS * TURNS
