"""Keys, secrets and small requests that the tests of a guarded server share."""

import asyncio
import json

import asyncpg

from tests.support.cluster import Api

WRITE_KEY, READ_KEY = "writer-secret-0123456789", "reader:secret:0123456789"
KEYS = f"ci:write:{WRITE_KEY}, dashboards:read:{READ_KEY}"
WEBHOOK_SECRET = "whsec_" + "Y2FsbGVyc3Mg" * 3
RESULTS = {"results": [{"case_id": "a", "scores": {"task": 1}}]}
INSTANT_GATE = {"baseline": RESULTS, "candidate": RESULTS, "policy": {"rule": "threshold", "min_cases": 1}}
"""It ends without a worker."""


def client(process, key=WRITE_KEY):
    return Api(process.url, headers={"authorization": f"Bearer {key}"})


def sql(cluster, statement, *arguments):
    async def fetch():
        connection = await asyncpg.connect(cluster.env["SLUICEGATE_DATABASE_URL"])
        try:
            return await connection.fetch(statement, *arguments)
        finally:
            await connection.close()

    return asyncio.run(fetch())


def log_lines(process):
    """Fails unless every whole line is JSON."""
    return [json.loads(line) for line in process.log.split("\n")[:-1]]
