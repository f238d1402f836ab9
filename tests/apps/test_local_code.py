import asyncio
import subprocess
import sys
import time

import psutil
import pytest

from sluicegate.agents.definitions import Definitions
from sluicegate.config import Config, load_config
from sluicegate.core.errors import InvalidInput
from sluicegate.settings import Settings
from sluicegate_cli.requests.local_code import named_if_code
from sluicegate_worker.runtime.children import Child


def has_ended(pid):
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.02)
    return False


def test_code_from_a_command_is_found_by_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("SLUICEGATE_DATA_DIR", str(tmp_path / "data"))
    name = named_if_code("mcp_servers", {"command": ["node", "srv/a.js", 1]}, tmp_path, field="mcp.0")
    found = Definitions(Settings(), Config()).mcp_server(name)
    assert (found.command, found.directory) == (["node", "srv/a.js", "1"], str(tmp_path))
    assert (tmp_path / "data/.gitignore").exists()
    with pytest.raises(InvalidInput, match="unknown app"):
        Definitions(Settings(), Config()).app(name)
    with pytest.raises(InvalidInput, match="unknown MCP server"):
        Definitions(Settings(database_url="postgresql://db"), Config()).mcp_server(name)


@pytest.mark.parametrize("variable", ["SLUICEGATE_URL", "SLUICEGATE_DATABASE_URL"])
def test_code_is_refused_without_a_data_folder(tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, "http://127.0.0.1:1")
    with pytest.raises(InvalidInput, match=r"agent\.app: is code.*under `apps:`"):
        named_if_code("apps", {"python": "bot.py:answer"}, tmp_path, field="agent.app")


def test_code_in_the_config_runs_beside_it(tmp_path):
    (tmp_path / "config.yaml").write_text("apps: {bot: {python: 'bot.py:answer', directory: src}}")
    config = load_config(tmp_path / "config.yaml")
    assert Definitions(Settings(), config).app("bot").directory == str(tmp_path / "src")


async def test_a_child_has_no_secrets_and_leaves_nothing_behind(monkeypatch):
    monkeypatch.setenv("SLUICEGATE_API_KEYS", "secret")
    script = 'sleep 60 & read line; echo "$! $line $SLUICEGATE_API_KEYS$EXTRA"; exit 3'
    child = await Child.start(["sh", "-c", script], directory=None, variables={"EXTRA": "x"})
    child.stdin.write(b"hello\n")
    leaked, *said = (await child.stdout.read()).split()
    assert (said, await child.wait()) == ([b"hello", b"x"], 3)
    await child.close()
    assert await asyncio.to_thread(has_ended, int(leaked))


def test_a_child_dies_with_a_killed_worker():
    script = """
import asyncio, uvloop
from sluicegate_worker.runtime.children import Child
async def main():
    child = await Child.start(["sh", "-c", "sleep 60 & echo $$ $!; wait"], directory=None)
    print((await child.stdout.readline()).decode(), flush=True)
    await child.wait()
uvloop.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as worker:
        pids = [int(pid) for pid in worker.stdout.readline().split()]
        worker.kill()
    assert [has_ended(pid) for pid in pids] == [True, True]
