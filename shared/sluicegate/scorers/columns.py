"""The columns of a case that hold its tests, its database or its solution."""

import re
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.scoring.paths import FORBIDDEN_ACTIONS, REFERENCE_PATH, REQUIRED_ACTIONS
from sluicegate.core.text.sql_text import is_query
from sluicegate.matching.matches import is_blank

TESTS = ("test", "tests", "test_list")
TEST_SETUP = ("test_imports", "test_setup_code")
QUERIES = ("sql", "gold_sql", "query")
_SCORED = {*TESTS, *TEST_SETUP, "entry_point", *QUERIES, "setup", "database", "db_id"}
_SCORED |= {REFERENCE_PATH, REQUIRED_ACTIONS, FORBIDDEN_ACTIONS}
_SOLUTIONS = ("canonical_solution", "code", "solution", "reference_solution", "challenge_test_list")
_CHECKS = re.compile(r"assert|\braise|def (?:check|test)")


def column(case: Case, *names: str) -> Any:
    """The first of these that isn't blank, however the file spells it. Else `None`."""
    found = {_plain(name): value for name, value in case.metadata.items()}
    return next((found[name] for name in names if not is_blank(found.get(name)) and found[name] != []), None)


def scored_columns(case: Case) -> list[str]:
    """Those that a built-in scorer would read."""
    return [name for name in case.metadata if _plain(name) in _SCORED]


def giving_away(case: Case) -> set[str]:
    """Its columns that would tell an app the answer to a problem in code or SQL.

    It goes by the case and not by the scorers, since a stored run may be given them later.
    """
    secret: set[str] = set()
    if any(_CHECKS.search(str(column(case, name))) for name in TESTS):
        secret |= {*TESTS, *TEST_SETUP, *_SOLUTIONS}
    if is_blank(case.target):
        secret |= {name for name in QUERIES if is_query(str(column(case, name)))}
    return {name for name in case.metadata if _plain(name) in secret}


def _plain(name: str) -> str:
    return name.strip().casefold().replace(" ", "_").replace("-", "_")
