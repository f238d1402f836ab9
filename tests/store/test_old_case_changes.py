"""Cases that 0.2.0 listed as the same, although they used more than a signal tolerates."""

import gzip
import json
import sqlite3
from contextlib import closing

from tests.releases.record import RELEASES
from tests.support.cluster import Api, Process


def test_they_are_regrouped_by_the_tolerance(tmp_path):
    file = tmp_path / "sluicegate.db"
    file.write_bytes(gzip.decompress((RELEASES / "0.2.0" / "sluicegate.db.gz").read_bytes()))
    with closing(sqlite3.connect(file)) as database, database:
        [(gate_id,)] = database.execute("SELECT id FROM gates WHERE policy LIKE '%\"ratio\"%'").fetchall()
        for position, tokens in enumerate([130, 115, 95]):  # The baseline used 110, and 10% is tolerated.
            database.execute(
                "UPDATE gate_cases SET candidate_scores = ? WHERE gate_id = ? AND position = ?",
                [json.dumps([{"usage.tokens": tokens, "task": 1}] * 2), gate_id, position],
            )
    with Process("serve", env={"SLUICEGATE_DATA_DIR": str(tmp_path)}) as server, Api(server.url) as api:
        assert [case["change"] for case in api.items(f"/gates/{gate_id}/cases")] == [
            "worse",
            "same",
            "better",
        ]
        assert api.read(f"/gates/{gate_id}")["changes"] == {"worse": 1, "better": 1, "same": 1, "errored": 0}
