"""What docs/reference/data.md and docs/reference/api.md say is so."""

import json
import re
import sqlite3
from pathlib import Path

import pytest

from tests.api.checks import sql
from tests.api.fake_models import questions, solver
from tests.worker.models.stub import fails

DOCS = Path(__file__).parents[2] / "docs/reference"
DATA, API = ((DOCS / name).read_text(encoding="utf-8") for name in ("data.md", "api.md"))


def test_the_listed_columns_exist(api):
    tables = re.findall(r"^\| `(\w+)` \| [^|]+ \| (`.+`) \|$", DATA, re.MULTILINE)
    assert {"runs", "episodes", "turns", "gates", "images"} <= {table for table, _ in tables}
    assert len(tables) == DATA.partition("| Column |")[0].count("\n| `")
    for table, columns in tables:
        assert sql(api, f"SELECT {columns.replace('`', '')} FROM {table} WHERE false") == []


def test_the_queries(api, fake_models, name):
    if api.database_url.startswith("sqlite") and sqlite3.sqlite_version_info < (3, 38):
        pytest.skip("this SQLite has no ->> operator")
    api.submit("/suites", {"name": name, "cases": [c | {"id": f"{name}-{c['id']}"} for c in questions(5)]})
    baseline = fake_models.agent(solver(), price={"input": 1000, "output": 0})
    candidate = fake_models.agent(lambda request: {"0": "no", "1": fails(400)}.get(n := solver()(request), n))
    for _ in range(2):
        api.gate(baseline=baseline, candidate=candidate, suite=name, labels={"team": name})

    by_model, regressions, spending = (
        [tuple(row.values()) for row in sql(api, query) if name in str(row)]
        for query in re.findall(r"```sql\n(.*?)```", DATA, re.DOTALL)
    )
    assert by_model == [(name, 1, baseline["model"], 1, 10, 0), (name, 1, candidate["model"], 0.75, 8, 2)]
    assert regressions == [(f"{name}-q0", 2, -1)]
    assert spending == [(name, "reply", 18, 18 * 110, pytest.approx(1.0), 8)]


def test_every_route_is_listed(fleet):
    def shape(path):
        return re.sub(r"\{\w+\}", "{}", path)

    listed = {shape(path) for path in re.findall(r"[` ](/[\w/{}]+)", API)}
    assert {shape(path) for path in fleet.read("/openapi.json")["paths"]} <= listed


def test_the_example_error(fleet):
    [example] = re.findall(r'```json\n(\{"type".*?)```', API, re.DOTALL)
    problem = fleet.post("/runs", json={"environment": "relese", "agent": "scripted/careful"}).json()
    without_plugin = {"detail": problem["detail"].replace("guess, ", "")}
    assert problem | without_plugin | {"title": None} == json.loads(example) | {"title": None}
