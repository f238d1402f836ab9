"""Cases are copies unless something that plays or scores them can tell them apart."""

import pytest

from sluicegate.core.case import Case
from sluicegate.runs.copies import originals_in_runs
from sluicegate.specs.records import RunRecord

MODEL = {"model": "m", "base_url": "http://127.0.0.1:1/v1"}
APP = {"app": {"url": "http://127.0.0.1:1/ask"}}


def are_copies(first, second, environment="answer", options=None, agent=MODEL, scorers=()):
    cases = [Case(id=f"c{n}", input="Who?", target="Ann", metadata=m) for n, m in enumerate((first, second))]
    run = RunRecord(environment={"name": environment, "options": options or {}}, agent=agent, scorers=scorers)
    assert run.agent and len(run.scorers) == len(scorers)
    return originals_in_runs(cases, [run]) == {"c1": "c0"}


@pytest.mark.parametrize("environment", ["answer", "chat"])
@pytest.mark.parametrize("column", ["row", "timestamp", "source", "Bemerkung", "logged"])
def test_a_column_that_nothing_reads_tells_no_cases_apart(environment, column):
    assert are_copies({column: "1"}, {column: "2"}, environment)
    assert are_copies({column: "1"}, {}, environment)


@pytest.mark.parametrize("environment", ["answer", "chat"])
@pytest.mark.parametrize("column", ["context", "System", "choices", "test", "db_id", "required_actions"])
def test_a_column_for_the_model_or_a_scorer_does(environment, column):
    assert not are_copies({column: ["Ann", "Bo"]}, {column: ["Ann", "Cy"]}, environment)


@pytest.mark.parametrize("code", [{"agent": APP}, {"environment": "own"}])
def test_a_users_code_may_read_any_column_but_one_that_numbers_or_dates_the_row(code):
    for column in ("row", "Row Number", "#", "idx", "uuid", "timestamp", "created_at", "trace_id"):
        assert are_copies({column: "1"}, {column: "2"}, **code), column
    for column in ("user_id", "document_id", "plan", "format"):
        assert not are_copies({column: "1"}, {column: "2"}, **code), column
