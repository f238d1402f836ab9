"""The official client and validator against our server."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest

from sluicegate.envs.release import ReleaseEnvironment
from tests.support.openenv_servers import NO_ANALYTICS

EPISODES = Path(__file__).parents[3] / "data" / "release_episodes.jsonl"


@pytest.fixture
def official_client(monkeypatch):
    for name, value in NO_ANALYTICS.items():
        monkeypatch.setenv(name, value)
    from openenv.core.generic_client import GenericEnvClient

    return GenericEnvClient


async def test_it_plays_the_reference_episodes_with_the_same_rewards(official_client, serve):
    url = await serve(ReleaseEnvironment)
    episodes = [json.loads(line) for line in EPISODES.read_text().splitlines()]
    assert len(episodes) == 150
    for episode in episodes:
        async with official_client(base_url=url) as client:
            await client.reset(task_name=episode["task_name"])
            for step in episode["steps"]:
                result = await client.step(step["action"])
                assert (result.reward, result.done) == (step["reward"], step["done"])
                for field in ("score", "critical_gaps", "inspected_documents", "remaining_steps"):
                    assert result.observation[field] == step[field]
                assert bool(result.observation["last_action_error"]) == bool(step["error"])
                assert result.metadata["package_changed"] == step["package_changed"]
            assert (await client.state())["step_count"] == len(episode["steps"])


async def test_openenv_validate_passes(serve):
    url = await serve(ReleaseEnvironment)
    validate = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "openenv.cli", "validate", "--url", url, "--json"),
        env=os.environ | NO_ANALYTICS | {"no_proxy": "127.0.0.1"},
        stdout=asyncio.subprocess.PIPE,
    )
    report = json.loads((await validate.communicate())[0])
    assert report["summary"]["failed_criteria"] == []
    assert (validate.returncode, report["passed"], report["mode"]) == (0, True, "simulation")
