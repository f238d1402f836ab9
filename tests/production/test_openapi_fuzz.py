"""Schemathesis, seeded, finds no 5xx and no reply that breaks the OpenAPI document."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.production.helpers import INSTANT_GATE, KEYS, WEBHOOK_SECRET, WRITE_KEY, client, log_lines
from tests.support.cluster import classic_cases

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
# For a longer search: SLUICEGATE_TEST_FUZZ="--seed 7 --max-examples 100 --phases coverage,fuzzing"
SEARCH = os.environ.get("SLUICEGATE_TEST_FUZZ", "--seed 1 --max-examples 10 --phases examples,fuzzing")


def store_one_of_each(cluster, api):
    """The worker is gone afterwards, so nothing that is generated gets played."""
    worker = cluster.start_worker()
    api.put("/deployments/prod", json={"agent": "scripted/hasty"}).raise_for_status()
    run = api.run(agent="scripted/careful", cases=classic_cases(3))
    sides = {"baseline": {"deployment": "prod"}, "candidate": "scripted/careful"}
    gate = api.gate(**sides, cases=classic_cases(3), policy=INSTANT_GATE["policy"])
    worker.stop()
    api.submit("/suites", {"name": "good", "run": run["id"]})
    return {
        "run_id": [
            run["id"],
            gate["baseline_run_id"],
            api.submit("/runs", {"agent": "scripted/hasty"})["id"],
        ],
        "gate_id": [gate["id"], api.gate(**INSTANT_GATE)["id"]],
        "episode_id": [episode["id"] for episode in api.items(f"/runs/{run['id']}/episodes")],
        "suite": ["good", "good@1"],
        "name": ["prod"],
    }


def test_generated_requests_get_documented_replies(cluster, recorder, tmp_path):
    settings = {"SLUICEGATE_ALLOWED_URLS": recorder.url, "SLUICEGATE_WEBHOOK_SECRET": WEBHOOK_SECRET}
    server = cluster.start("api", SLUICEGATE_API_KEYS=KEYS, **settings)
    with client(server) as api:
        stored = store_one_of_each(cluster, api)
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {WRITE_KEY}", "--checks", CHECKS, *SEARCH.split()),
        *("--generation-database", "none", "--suppress-health-check", "all", "--request-timeout", "60"),
    ]
    env = os.environ | {
        "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzz_hooks.py")),
        "FUZZ_OWN_URL": recorder.url,
        "FUZZ_STORED": json.dumps(stored),
        "NO_PROXY": "127.0.0.1",
    }
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert [line for line in log_lines(server) if line["level"] == "error"] == []
    assert done.returncode == 0, done.stdout + done.stderr
    replies = set((tmp_path / "replies.txt").read_text().splitlines())
    reached = {
        "202 POST /runs",
        "202 POST /gates",
        "200 GET /gates/{gate_id}",
        "200 GET /episodes/{episode_id}",
    }
    assert reached <= replies
