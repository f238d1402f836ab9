"""A process that starts after its app was edited is not the app that the run began with."""

import json
import sys

import pytest

from tests.apps.test_app_identity import commit_all, write
from tests.support.cluster import Api, Process
from tests.support.processes import wait_until

pytestmark = pytest.mark.slow

# Asked to wait, it holds until the test has made its edit, and then dies, so that a new process follows.
BOT = """
import json, os, pathlib, sys, time
PROMPT = pathlib.Path("prompt.txt").read_text()

def answer(question):
    pathlib.Path("state.txt").write_text(str(time.time()))
    if question == "wait":
        pathlib.Path("../waiting").touch()
        while not os.path.exists("../go"):
            time.sleep(0.02)
        os._exit(1)
    return PROMPT

if __name__ == "__main__":
    print(answer(json.load(sys.stdin)["input"]))
"""
APPS = {"function": {"python": "bot.py:answer"}, "command": {"command": [sys.executable, "-S", "bot.py"]}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("edits")


@pytest.fixture(scope="module")
def api(folder):
    for kind in APPS:
        write(folder / kind / "app", {"bot.py": BOT, "prompt.txt": "kind"})
        commit_all(folder / kind / "app")
    apps = {kind: app | {"directory": f"{kind}/app"} for kind, app in APPS.items()}
    (folder / "config.yaml").write_text(json.dumps({"apps": apps}))
    variables = {
        "SLUICEGATE_DATA_DIR": str(folder / "data"),
        "SLUICEGATE_CONFIG": str(folder / "config.yaml"),
    }
    with Process("serve", env=variables) as server, Api(server.url) as client:
        yield client


@pytest.mark.parametrize("kind", APPS)
def test_the_run_stops_and_goes_on_once_the_prompt_is_put_back(api, folder, kind):
    cases = [{"input": question, "target": "kind"} for question in ("one", "wait", "two", "three")]
    run = api.submit("/runs", {"agent": {"app": kind}, "cases": cases, "limits": {"concurrency": 1}})
    wait_until((folder / kind / "waiting").exists)
    write(folder / kind, {"app/prompt.txt": "rude", "go": ""})
    run = api.ended(run)
    assert run["status"] == "failed" and "the app's prompt.txt has changed" in run["error"]
    write(folder / kind, {"app/prompt.txt": "kind"})
    run = api.ended(api.submit(f"/runs/{run['id']}/retry"))
    assert (run["status"], run["scores"]["task"]["mean"]) == ("completed", 0.75)
