"""Clients in `?wait=`, and an API that is restarted under them."""

import json
import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from sluicegate import Client
from tests.fleet.rig import questions
from tests.support.cluster import SLUICEGATE
from tests.support.processes import wait_until

HELD_UP = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'runs'::regclass"


def waiting_for(fleet, resource):
    """A socket on which a long wait has been asked for."""
    caller = socket.create_connection(("127.0.0.1", fleet.api_process.port), timeout=30)
    path = f"/{resource['id'].partition('_')[0]}s/{resource['id']}"
    caller.sendall(f"GET {path}?wait=60 HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n".encode())
    return caller


def answer_on(caller):
    with caller.makefile("rb") as reply:
        head, _, body = reply.read().partition(b"\r\n\r\n")
    return int(head.split()[1]), json.loads(body)["status"]


def test_only_those_who_wait_for_what_ended_are_answered(fleet):
    fleet.workers(0)
    works = [fleet.post_run(1), fleet.post_gate(questions(30)), fleet.post_run(1)]
    with ExitStack() as stack:
        crowds = [[stack.enter_context(waiting_for(fleet, work)) for _ in range(10)] for work in works]
        for work, crowd in zip(works, crowds, strict=True):
            time.sleep(0.4)
            assert fleet.api.get("/runs/run_none?wait=60").status_code == 404
            fleet.act(work, "cancel")
            assert {answer_on(caller) for caller in crowd} == {(200, "cancelled")}


def test_nothing_is_read_for_callers_who_hung_up(fleet):
    def reads_runs():
        """Only this table counts, since the API polls others for webhooks and watches."""
        with fleet.locked("runs"):
            time.sleep(1)  # For callers who wait, it looks three times a second.
            return bool(fleet.sql(HELD_UP))

    fleet.workers(0)
    run = fleet.post_run(1)
    with ExitStack() as stack:
        for _ in range(30):
            stack.enter_context(waiting_for(fleet, run))
        assert wait_until(reads_runs)
    assert wait_until(lambda: not reads_runs())


def test_waiting_callers_the_client_and_the_command_ride_out_a_restart(fleet, model, tmp_path):
    fleet.workers(1)
    hold = model.hold()
    run, spec, url = fleet.post_run(1), tmp_path / "run.json", fleet.api_process.url
    spec.write_text(json.dumps({"agent": model.agent(), "cases": questions(1)}))
    env = os.environ | {"SLUICEGATE_URL": url}
    with (
        subprocess.Popen([SLUICEGATE, "run", spec, "--json"], env=env, stdout=subprocess.PIPE) as command,
        waiting_for(fleet, run) as caller,
        Client(url, retries=1) as client,
        ThreadPoolExecutor() as pool,
    ):
        try:
            client.get_run(run["id"])
            waited = pool.submit(client.wait_for_run, run["id"])
            hold.reached(2)
            fleet.api_process.stop()
            assert answer_on(caller) == (200, "running")
            assert "Traceback" not in fleet.api_process.log
            posted = pool.submit(client.create_run, {"agent": "scripted/careful"})
        finally:
            fleet.api_process.start()
            hold.release()

        assert waited.result().status == "completed"
        assert client.wait_for_run(posted.result().id).status == "completed"
        assert json.loads(command.communicate()[0])["status"] == "completed"
    assert command.returncode == 0
