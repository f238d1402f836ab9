"""The real program, by itself on a data folder."""

import json
import os
import re
import shlex
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.cli.harness import EXAMPLES, finish, read_until
from tests.support.cluster import Api, Cluster, Process
from tests.support.processes import answers, free_port, wait_until


def started(shell, model_server, kind, *arguments):
    """A command whose episodes are part way through, and the id of its work."""
    before = model_server.stats()["replies"]
    process = shell.start(kind, *arguments, "--base-url", model_server.base_url)
    work_id = re.search(rf"{kind}_\w+", read_until(process, f"Started {kind}"))[0]
    wait_until(lambda: model_server.stats()["replies"] >= before + 6, 90)
    return process, work_id


def serve_on(shell, **env):
    return Process("serve", env={"SLUICEGATE_DATA_DIR": str(shell.folder / ".sluicegate"), **env})


@pytest.mark.parametrize(
    "route",
    [["--model", "m"], ["--model", "m", "--actions", "json"], ["--model", "openai/m", "--via", "litellm"]],
    ids=["tools", "json", "litellm"],
)
def test_every_route_solves_the_classic_tasks(shell, at_model, route):
    run = shell("run", *route, *at_model, "--json")
    assert (run.code, run.json["scores"]["task"]["mean"]) == (0, 1)
    with closing(sqlite3.connect(shell.folder / ".sluicegate/sluicegate.db")) as database:
        rewards = [reward for (reward,) in database.execute("SELECT total_reward FROM episodes")]
    assert rewards == pytest.approx([2.12] * 3)


def test_the_demo_ignores_other_servers_and_its_last_words_work_as_typed(shell):
    nowhere = f"127.0.0.1:{free_port()}"
    ambient = {"SLUICEGATE_URL": f"http://{nowhere}", "SLUICEGATE_DATABASE_URL": f"postgresql://{nowhere}/a"}
    demo = shell("demo", **ambient, SLUICEGATE_DATA_DIR="my data?")
    assert (demo.code, demo.out.split()[0]) == (0, "BLOCKED")
    assert "scripted/hasty (scripted, not a model)" in demo.out
    typed, page = (line.partition(": ")[2] for line in demo.out.splitlines()[-2:])
    assert page == f"http://127.0.0.1:8000/ui/gates/{demo.id_of('gate')}"
    port = str(free_port())
    command = ["env", *shlex.split(typed), "--port", port]
    with subprocess.Popen(command, cwd=shell.folder, env=os.environ | ambient) as server:
        try:
            wait_until(lambda: answers(page.replace("8000", port, 1)), 90)
        finally:
            server.terminate()
    assert server.returncode == 0


def test_killed_and_started_again_it_loses_nothing_and_only_serve_resumes_unasked(
    shell, model_server, at_model
):
    process, run_id = started(shell, model_server, "run", "--model", "slow,delay=0.3")
    process.kill()
    process.wait()
    wait_until(lambda: not model_server.stats()["in_flight"])
    paid = model_server.stats()["by_model"]["slow,delay=0.3"]
    other = shell("run", "--model", "m,delay=0.3", *at_model)
    assert other.code == 0
    assert f"runs retry {run_id}" in other.err
    assert model_server.stats()["by_model"]["slow,delay=0.3"] == paid < 24
    with serve_on(shell) as server, Api(server.url) as api:
        assert api.ended({"id": run_id})["status"] == "completed"
        assert [(len(e["steps"]), e["scores"]["task"]) for e in api.episodes(run_id)] == [(8, 1)] * 3
    assert model_server.stats()["by_model"]["slow,delay=0.3"] <= 24 + 3


def test_a_gate_goes_on_with_the_killed_run_that_is_its_baseline(shell, model_server, at_model):
    process, run_id = started(shell, model_server, "run", "--model", "m,delay=0.2")
    process.kill()
    policy = "--rule", "threshold", "--min-cases", 3
    assert shell("gate", "--baseline", run_id, "--candidate", "m", *at_model, *policy).code == 0


def test_sigterm_cancels_on_a_server_too(shell, model_server, served, monkeypatch):
    monkeypatch.setenv("SLUICEGATE_URL", served.url)
    process, run_id = started(shell, model_server, "run", "--model", "m,delay=0.3", "--json")
    process.terminate()
    result = finish(process)
    assert (result.code, result.json["status"]) == (4, "cancelled")
    assert f"runs retry {run_id}" in result.err
    wait_until(lambda: not model_server.stats()["in_flight"])


def test_an_export_streams_from_the_api_inside_the_command(shell):
    rows = "".join(f"question {n},{'answer ' * 50}\n" for n in range(5000))
    (shell.folder / "big.csv").write_text("question,answer\n" + rows)
    assert shell("suites", "import", "big.csv", "--name", "big").code == 0
    assert len(shell("suites", "export", "big").out.splitlines()) == 5000
    process = shell.start("suites", "export", "big")
    assert json.loads(process.stdout.readline())["input"] == "question 0"
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (0, "")


def test_ctrl_c_cancels_and_says_how_to_go_on(shell, model_server):
    sides = "--baseline", "m,delay=0.3", "--candidate", "m,delay=0.3"
    flags = "--option", "task_name=launch_gate_hard", "--rule", "threshold", "--min-cases", 1
    process, gate_id = started(shell, model_server, "gate", *sides, *flags)
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert (result.code, result.out.split()[0]) == (4, "CANCELLED")
    assert f"gates retry {gate_id}" in result.out
    assert shell("gates", "retry", gate_id).code == 0
    assert model_server.stats()["replies"] == 2 * 3 * 8  # Even those on their way at the Ctrl-C were kept.


def test_a_second_command_waits_for_the_folder(shell, model_server):
    owner, run_id = started(shell, model_server, "run", "--model", "m,delay=0.5", "--repeats", 1000)
    second = shell.start("runs", "show", run_id)
    assert str(shell.folder) in read_until(second, "Waiting for")
    owner.kill()
    shown = finish(second)
    assert shown.code == 0
    assert "Nothing is playing it now" in shown.out


def test_commands_become_clients_of_a_serve_until_it_dies(shell):
    keys = {"SLUICEGATE_API_KEYS": f"me:write:{'s3cret' * 6}"}
    key = {"SLUICEGATE_API_KEY": "s3cret" * 6}
    with serve_on(shell, **keys) as server:
        assert "SLUICEGATE_API_KEY" in shell("runs", "list").error(2)
        assert f"{server.url}/ui/runs/" in shell("run", "--model", "scripted/careful", **key).out
        assert server.url in shell("serve", "--port", free_port()).error(2)
        server.kill()
    assert [run["created_by"] for run in shell("runs", "list", "--json", **keys, **key).json] == ["me"]


def test_on_postgresql_a_command_starts_no_worker_and_says_so(shell, database_url, redis_url):
    with Cluster(database_url, redis_url) as cluster:
        process = shell.start("run", "--model", "scripted/careful", "--json", **cluster.env)
        assert "sluicegate worker" in read_until(process, "No worker")
        cluster.start("serve")
        assert json.loads(finish(process).out)["status"] == "completed"
    assert list(shell.folder.iterdir()) == []


def test_an_unreachable_database_is_named(shell):
    address = f"127.0.0.1:{free_port()}"
    urls = {"SLUICEGATE_DATABASE_URL": f"postgresql://me:hunter2@{address}/a"}
    assert "SLUICEGATE_REDIS_URL" in shell("runs", "list", **urls).error(2)
    result = shell("runs", "list", **urls, SLUICEGATE_REDIS_URL=f"redis://{address}")
    assert address in result.error(4)
    assert result.err.count("\n") == 1
    assert "hunter2" not in result.err


def test_a_damaged_data_folder_is_one_line(shell):
    (shell.folder / ".sluicegate").mkdir()
    (shell.folder / ".sluicegate/sluicegate.db").write_text("not a database " * 100)
    assert "sluicegate.db" in shell("runs", "list").error(4)


def test_what_a_plugin_prints_stays_out_of_the_json(shell):
    (shell.folder / "noisy.py").write_text((EXAMPLES / "plugins/guess.py").read_text() + "print('hello')\n")
    (shell.folder / "config.yaml").write_text("plugins: [noisy.py]")
    result = shell("env", "list", "--json", SLUICEGATE_CONFIG="config.yaml")
    assert "guess" in [environment["name"] for environment in result.json]
    assert "hello" in result.err
