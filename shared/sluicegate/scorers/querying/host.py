"""A program that runs queries, read-only. It gets its work as JSON on stdin, and imports nothing of ours."""

import json
import sqlite3
import sys
import time
from contextlib import closing
from typing import Any

_LONGEST_VALUE = 2**20
_MOST_CHARACTERS = 8 * 2**20
_NEVER = {sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH}
_NOT_IN_A_QUERY = {*_NEVER, sqlite3.SQLITE_PRAGMA, sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT}
_SETUP_SECONDS = 30


class _Refused(Exception):
    pass


def _limit_time(connection: sqlite3.Connection, seconds: float) -> None:
    """CPU time, so that a busy machine fails no right answer."""
    deadline = time.process_time() + seconds
    connection.set_progress_handler(lambda: time.process_time() > deadline, 1_000)


def _connect(database: dict[str, Any]) -> sqlite3.Connection:
    connection = sqlite3.connect(database["uri"] or ":memory:", uri=True, isolation_level=None)
    connection.text_factory = lambda text: text.decode(errors="replace")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.execute("PRAGMA temp_store = MEMORY")
    # Dumps begin with pragmas, and some pragmas name folders.
    connection.set_authorizer(
        lambda action, *_: sqlite3.SQLITE_IGNORE if action == sqlite3.SQLITE_PRAGMA else action in _NEVER
    )
    _limit_time(connection, _SETUP_SECONDS)
    connection.executescript(database["setup"] or "")
    connection.set_authorizer(None)
    connection.execute("PRAGMA query_only = ON")
    tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    quoted = (name.replace('"', '""') for [name] in tables)
    if not any(connection.execute(f'SELECT 1 FROM "{name}" LIMIT 1').fetchone() for name in quoted):
        raise _Refused("it has no rows, so wrong queries would give what right ones do")
    connection.set_authorizer(lambda action, *_: action in _NOT_IN_A_QUERY)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
    return connection


def _result(connection: sqlite3.Connection, query: str, work: dict[str, Any]) -> dict[str, Any]:
    _limit_time(connection, work["seconds"])
    rows, size = [], 0
    try:
        with closing(connection.execute(query)) as cursor:
            if cursor.description is None:
                raise _Refused("it isn't a query")
            for row in cursor:
                rows.append(row)
                size += len(repr(row))
                if len(rows) > work["most_rows"]:
                    raise _Refused(f"it gives more than {work['most_rows']:,} rows")
                if size > _MOST_CHARACTERS:
                    raise _Refused(f"it gives more than {_MOST_CHARACTERS // 2**20} MB")
            return {"columns": len(cursor.description), "rows": rows[: work["kept_rows"]]}
    except MemoryError:
        return {"error": "it needs too much memory"}
    except (sqlite3.Error, _Refused, ValueError) as error:
        is_late = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT
        return {"error": f"it takes more than {work['seconds']:g} s" if is_late else str(error)[:300]}


def _results(database: dict[str, Any], work: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        connection = _connect(database)
    except (sqlite3.Error, _Refused, ValueError, MemoryError) as error:
        return [{"database_error": str(error)[:300] or "it is too large"} for _ in database["queries"]]
    with closing(connection):
        return [_result(connection, query, work) for query in database["queries"]]


def main() -> None:
    work = json.load(sys.stdin)
    results = [result for database in work["databases"] for result in _results(database, work)]
    sys.stdout.write(json.dumps(results, default=lambda blob: f"x'{blob.hex()}'"))


if __name__ == "__main__":
    main()
