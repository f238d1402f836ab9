import sqlite3
from contextlib import closing

import pytest

from sluicegate.config import load_config
from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.files.cases.reader import read_cases
from sluicegate.scorers.querying.text import query_in
from tests.support.scoring import planned, scored

SETUP = """PRAGMA foreign_keys=OFF; BEGIN TRANSACTION;
CREATE TABLE pets (name TEXT, age INT, kg REAL);
INSERT INTO pets VALUES ('Ada', 3, 0.1), ('Bo', 3, 0.2), ('Cy', 9, 0.3); COMMIT;"""
SQL = {"type": "sql", "setup": SETUP, "seconds": 0.2}
NAMES, BY_AGE = "SELECT name FROM pets", "SELECT name FROM pets ORDER BY age LIMIT 3; -- youngest first"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


@pytest.mark.parametrize(
    "reply",
    [
        "SELECT ';' FROM t",
        "Select one:\n```sql\nSELECT 1\n```\nNo:\n```SQL\nSELECT ';' FROM t\n```\nGives:\n```\n1\n```",
        "```\r\nSELECT ';' FROM t",
        "```SELECT ';' FROM t```",
        "The query is:\n\nSELECT ';' FROM t;\n\nIt lists them all.",
        "With pleasure. Use `SELECT ';' FROM t` for that.",
        "SQL: SELECT ';' FROM t;",
        "<sql>SELECT ';' FROM t</sql>",
    ],
)
def test_the_query_is_found(reply):
    assert query_in(reply).strip() == "SELECT ';' FROM t"


@pytest.mark.parametrize(
    ("target", "reply", "told"),
    [
        (NAMES, "select p.name as pet from pets p order by 1 desc;", None),
        ("SELECT sum(kg) FROM pets", "SELECT 0.3 + 0.2 + 0.1", None),
        ("SELECT count(*) FROM pets", "SELECT 3.0", None),
        (f"SELECT * FROM ({NAMES} ORDER BY age)", f"{NAMES} ORDER BY age DESC", None),
        (BY_AGE, f"{NAMES} ORDER BY age, name DESC", None),
        (BY_AGE, f"{NAMES} ORDER BY age DESC", "not in the order"),
        ("SELECT age FROM pets", "SELECT DISTINCT age FROM pets", "2 rows, and the target 3; [3] is missing"),
        (NAMES, "SELECT * FROM pets", "3 columns, and the target 1"),
        (NAMES, "SELECT nom FROM pets", "no such column: nom"),
        (NAMES, "I can't help with that.", "syntax error"),
        (NAMES, "DELETE FROM pets RETURNING name", "readonly"),
        (NAMES, f"{NAMES}; DROP TABLE pets", "one statement"),
        (NAMES, "PRAGMA query_only = OFF", "not authorized"),
        (NAMES, ENDLESS.format("count(*)"), "more than 0.2 s"),
        (NAMES, ENDLESS.format("i"), "more than 10,000 rows"),
        (NAMES, "SELECT zeroblob(1e9)", "too big"),
    ],
)
async def test_rows_are_compared(target, reply, told):
    score = await scored(SQL, reply, Case(target=target))
    assert score.value == (told is None), score.reason
    assert told is None or told in score.reason


@pytest.mark.parametrize(
    ("case", "told"),
    [
        (Case(target="SELECT nom FROM pets"), r"the target doesn't run \(no such column: nom\) in case 1"),
        (Case(), "no target query"),
        (Case(target=f"{NAMES} WHERE age > 99"), "give no rows"),
        (Case(target=NAMES, metadata={"Setup": "CREATE TABLE pets (name)"}), "it has no rows"),
    ],
)
def test_a_target_that_shows_nothing_is_refused(case, told):
    with pytest.raises(InvalidInput, match=told):
        planned(SQL, [case])


def test_nobody_is_advised_to_send_the_target(tmp_path):
    (tmp_path / "spider.csv").write_text(f"db_id,question,query\npets,Who is there?,{NAMES}\n")
    assert read_cases(tmp_path / "spider.csv").report.warnings == []


async def test_only_the_operator_names_a_file(tmp_path):
    file, copy = tmp_path / "pets #1.db", tmp_path / "copy.db"
    with closing(sqlite3.connect(file)) as database:
        database.executescript(SETUP)
    (tmp_path / "config.yaml").write_text("databases: {pets: 'pets #1.db'}")
    config, spider = load_config(tmp_path / "config.yaml"), Case(metadata={"db_id": "pets", "query": NAMES})
    [(name, source)] = planned({"type": "sql"}, [spider], config).items()
    assert name == "sql" and len(source.settings["files"]) == 1
    assert (await scored({"type": "sql"}, NAMES, spider, config)).value == 1
    assert (await scored({"type": "sql"}, f"VACUUM INTO '{copy}'", spider, config)).value == 0
    for metadata in (
        {"db_id": str(file)},
        {"setup": f"ATTACH '{file}' AS a"},
        {"setup": f"VACUUM INTO '{copy}'"},
    ):
        with pytest.raises(InvalidInput, match=r"unknown database|authoriz"):
            planned({"type": "sql"}, [Case(target=NAMES, metadata=metadata)], config)
    assert not copy.exists()
