"""0.2.0 quoted an app's whole URL in its errors, also that of an app in the operator's config."""

import gzip
import json
import sqlite3
from contextlib import closing

from tests.releases.record import RELEASES
from tests.support.cluster import Api, Process

ERROR = "the app at http://bot.example/ask?code=s3cr3t: HTTP 401"


def test_the_upgrade_hides_them_everywhere(tmp_path):
    file = tmp_path / "sluicegate.db"
    file.write_bytes(gzip.decompress((RELEASES / "0.2.0" / "sluicegate.db.gz").read_bytes()))
    with closing(sqlite3.connect(file)) as database, database:
        run_id, summary = database.execute(
            "SELECT id, summary FROM runs WHERE summary IS NOT NULL"
        ).fetchone()
        summary = json.dumps(json.loads(summary) | {"errors": {ERROR: 1}})
        database.execute("UPDATE runs SET error = ?, summary = ? WHERE id = ?", [ERROR, summary, run_id])
        database.execute("UPDATE episodes SET error = ? WHERE run_id = ?", [ERROR, run_id])
    with Process("serve", env={"SLUICEGATE_DATA_DIR": str(tmp_path)}) as server, Api(server.url) as api:
        assert api.read(f"/runs/{run_id}")["error"].startswith("the app at http://bot.example/ask?hidden=")
    with closing(sqlite3.connect(file)) as database:
        holders = {line.split('"')[1] for line in database.iterdump() if "s3cr3t" in line}
    assert holders == {"hidden_urls"}
