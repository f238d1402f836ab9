"""A new kind of agent, or a new built-in environment, is its own code and one line in a table."""

import asyncio
import re
from pathlib import Path

import httpx
import pytest

from sluicegate import Environment, Transition
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.envs.profile import Profile
from sluicegate.settings import Settings
from sluicegate.specs.agent import Agent
from sluicegate_api.app import create_app
from sluicegate_cli.servers.backends import folder_backend
from sluicegate_cli.servers.folder import folder_of
from sluicegate_worker.agents.driver import Driver
from sluicegate_worker.agents.kinds import DRIVERS
from sluicegate_worker.models.types import Reply
from sluicegate_worker.service import WorkerService

ROOT = Path(__file__).parents[1]


class Backwards(Environment):
    name = "backwards"

    def reset(self, case):
        self.word, self.said = case.params["word"], ""
        return self.word

    def step(self, action):
        self.said = action.arguments["text"]
        return Transition(None, done=True)

    def scores(self):
        return {"task": float(self.said == self.word[::-1])}


class BackwardsProfile(Profile):
    session = "in_process"
    one_reply = True

    def is_implied_by(self, cases, given):
        return any("word" in case.params for case in cases)


class Mirror(Driver):
    async def reply(self, episode, request):
        return Reply({"role": "assistant", "content": request.messages[-1]["content"][::-1]})


async def test_a_new_agent_plays_a_new_environment(tmp_path, monkeypatch):
    monkeypatch.setitem(BUILT_IN, "backwards", BackwardsProfile(Backwards))
    monkeypatch.setitem(DRIVERS, "mirror", Mirror)
    monkeypatch.setattr(Agent, "kind", "mirror")
    settings = Settings(data_dir=tmp_path)
    async with folder_backend(settings, folder_of(settings), resumes=True) as backend:
        worker, transport = WorkerService(backend, concurrency=2), httpx.ASGITransport(create_app(backend))
        working = asyncio.create_task(worker.run())
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as api:
            spec = {"agent": "scripted/careful", "cases": [{"params": {"word": "gate"}}]}
            assert (await api.post("/runs/estimate", json=spec)).json()["max_calls"] == 1
            run = (await api.post("/runs", json=spec)).json()
            run = (await api.get(f"/runs/{run['id']}?wait=30")).json()
        worker.stop()
        await working
    assert (run["environment"], run["scores"]["task"]["mean"]) == ("backwards", 1)


@pytest.mark.parametrize("name", BUILT_IN)
def test_nothing_outside_envs_asks_for_a_built_in_environment(name):
    classes = f"{BUILT_IN[name].environment.__name__}|{type(BUILT_IN[name]).__name__}"
    compared = rf"""(environment|name"?\]?\)?) (==|!=|in|not in) [(\[{{]?["']{name}["']"""
    asks = re.compile(
        rf"\b({classes})\b|{compared}|isinstance\(\w+, {BUILT_IN[name].environment.Options.__name__}"
    )
    sources = (file for top in ("shared", "services") for file in (ROOT / top).rglob("*.*"))
    outside = (file for file in sources if file.suffix in (".py", ".html") and "envs" not in file.parts)
    outside = (
        file for file in outside if file.parts[-3:] != ("environments", name, "session.py")
    )  # Its own.
    assert [file.name for file in outside if asks.search(file.read_text())] == []
