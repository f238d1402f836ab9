"""Apps under a separate worker on PostgreSQL, asked for through the client."""

import json
import sys

from sluicegate import Client
from tests.api.conftest import assert_no_error_logged
from tests.apps.conftest import PROGRAMS, cases
from tests.support.cluster import Cluster


def test_an_app_is_gated_and_shipped(database_url, redis_url, swapped, tmp_path):
    apps = {"ask": {"python": "plain.py:ask"}, "command": {"command": [sys.executable, "plain.py"]}}
    config = {"apps": {name: app | {"directory": str(PROGRAMS)} for name, app in apps.items()}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    spec = {"cases": cases("a", "b"), "policy": {"rule": "threshold", "min_cases": 2}}
    with Cluster(database_url, redis_url, SLUICEGATE_CONFIG=str(tmp_path / "config.json")) as cluster:
        processes = cluster.start("api"), cluster.start_worker()
        with Client(processes[0].url) as client:

            def gate(candidate):
                sides = {"baseline": {"deployment": "bot"}, "candidate": candidate}
                return client.wait_for_gate(client.create_gate(spec | sides).id)

            client.set_deployment("bot", swapped("ask"))
            assert gate(swapped("command", "worse")).verdict == "block"
            approved = gate(swapped("ask", "openai/new", via="litellm"))
            assert (approved.verdict, approved.usage.calls) == ("approve", 4), approved.reason
            agent = client.apply_gate(approved.id).deployment.agent
            assert (agent["app"], agent["model"]) == ("ask", "openai/new")
            [episode] = client.list_episodes(approved.candidate_run_id, case_id="0")
            assert len(client.get_episode(episode.id).app_calls) == 1
        assert_no_error_logged(*processes)
