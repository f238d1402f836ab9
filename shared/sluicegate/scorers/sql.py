"""The scorer `sql`."""

import asyncio
import hashlib
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from sluicegate.config import Config
from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import Score, Trajectory
from sluicegate.core.errors import EpisodeError, InvalidInput, unknown_name
from sluicegate.core.values import JsonObject, Name
from sluicegate.matching.matches import is_blank
from sluicegate.processes import OutOfTime
from sluicegate.scorers.columns import QUERIES, column
from sluicegate.scorers.kind import Planning, ScorerKind, TextMatch, Tools
from sluicegate.scorers.querying.rows import difference, same_but_for_ties, same_order
from sluicegate.scorers.querying.running import Database, Limits, Result, run_queries
from sluicegate.scorers.querying.text import query_in, sorts, with_ties_broken
from sluicegate.scorers.refusals import no_answer, refuse_faults

_CHECK_SECONDS = 300
_STARTING_SECONDS = 30
# Each of these threads waits for a process. In the loop's own pool they would hold up all its other work.
_THREADS = ThreadPoolExecutor(min(4, os.cpu_count() or 1), thread_name_prefix="sql")


class SqlSpec(ScorerKind):
    """Gives 1 if the reply's query gives the same rows on SQLite as the target's, else 0."""

    type: Literal["sql"] = "sql"
    """The kind of scorer."""
    name: Name = "sql"
    """The name of the score that it gives."""
    setup: str | None = Field(default=None, min_length=1)
    """Statements that build the database, for cases that have none of their own."""
    database: Name | None = None
    """The name of a database in the operator's config, in place of `setup`."""
    seconds: float = Field(default=5, gt=0, le=60)
    """The seconds of CPU time that one query may take."""
    max_rows: int = Field(default=10_000, ge=1, le=100_000)
    """The most rows that a query may give."""

    version = "1"
    text_match = TextMatch.REPLACED

    @model_validator(mode="after")
    def _has_one_database(self) -> Self:
        if self.setup and self.database:
            raise ValueError("set `setup` or `database`, not both")
        return self

    def check(self, planning: Planning) -> None:
        cases, config = planning.cases, planning.config
        if self.database and self.database not in config.databases:
            raise InvalidInput(_unknown(self.database, config), field=f"{planning.field}.database")
        refuse_faults(cases, (self._lack(case, config) for case in cases))
        results = self._results_of_targets(planning)
        refuse_faults(cases, map(_fault_of_target, results))
        if 2 * (empty := sum(not result.rows for result in results)) > len(results):
            problem = f"{empty:,} of {len(results):,} targets give no rows, as most wrong queries would"
            raise InvalidInput(f"{problem}; put rows in the database that they find", field="cases")

    def settings(self, planning: Planning) -> JsonObject:
        files = {self._database(case, planning.config).file for case in planning.cases}
        digests = sorted(_digest(file, file.stat().st_mtime_ns) for file in files if file)
        return super().settings(planning) | ({"files": digests} if digests else {})

    async def score(self, trajectory: Trajectory, tools: Tools) -> Mapping[str, Score]:
        if missing := no_answer(trajectory):
            return {self.name: missing}
        loop = asyncio.get_running_loop()
        fault = await loop.run_in_executor(_THREADS, self._fault_of_reply, trajectory, tools.config)
        return {self.name: Score(0.0, fault) if fault else Score(1.0)}

    def _database(self, case: Case, config: Config) -> Database:
        """Raises `InvalidInput`. A name is only ever looked up, so no request can name a path."""
        setup, name = column(case, "setup"), column(case, "database", "db_id")
        if setup is not None:
            return Database(";\n".join(map(str, setup)) if isinstance(setup, list) else str(setup))
        if name is not None and str(name) in config.databases:
            return Database(file=config.databases[str(name)])
        if self.setup:
            return Database(self.setup)
        if self.database in config.databases:
            return Database(file=config.databases[self.database])
        if name := self.database or name:
            raise InvalidInput(_unknown(str(name), config))
        raise InvalidInput("the scorer has no `setup` or `database`, and there is none")

    def _lack(self, case: Case, config: Config) -> str | None:
        try:
            self._database(case, config)
        except InvalidInput as lack:
            return str(lack)
        return None if _target(case) else "there is no target query"

    def _results_of_targets(self, planning: Planning) -> list[Result]:
        """For each case, with no more than its first row."""
        asked = [(self._database(case, planning.config), _target(case)) for case in planning.cases]
        queries: dict[Database, list[str]] = {}
        for database, query in dict.fromkeys(asked):
            queries.setdefault(database, []).append(query)
        try:
            results = run_queries(queries, Limits(self.seconds, self.max_rows, 1, _CHECK_SECONDS))
        except OutOfTime:
            problem = f"the targets take more than {_CHECK_SECONDS} s together; use fewer cases or less data"
            raise InvalidInput(problem, field=planning.field) from None
        except EpisodeError as failure:
            raise InvalidInput(str(failure), field=planning.field) from None
        ran = ((database, query) for database, listed in queries.items() for query in listed)
        by_query = dict(zip(ran, results, strict=True))
        return [by_query[each] for each in asked]

    def _fault_of_reply(self, trajectory: Trajectory, config: Config) -> str | None:
        database, target = self._database(trajectory.case, config), _target(trajectory.case)
        try:
            wanted, given = self._run(database, target, query_in(trajectory.answer))
        except OutOfTime:  # SQLite can't be interrupted within one function call.
            [wanted] = self._run(database, target)
            given = Result(error=f"it takes more than {self.seconds:g} s")
        if fault := _fault_of_target(wanted):
            raise EpisodeError(fault)
        if given.error:
            return f"the query failed: {given.error}"
        if (fault := difference(given, wanted)) or not sorts(target) or same_order(given, wanted):
            return fault
        untied = (with_ties_broken(target, wanted.columns, direction) for direction in ("ASC", "DESC"))
        if same_but_for_ties(given, wanted, *self._run(database, *untied)):
            return None
        return "the query gives the right rows, but not in the order that the target sorts them in"

    def _run(self, database: Database, *queries: str) -> list[Result]:
        clock_seconds = _STARTING_SECONDS + 3 * self.seconds * len(queries)
        return run_queries(
            {database: queries}, Limits(self.seconds, self.max_rows, self.max_rows, clock_seconds)
        )


def _target(case: Case) -> str:
    """Spider and BIRD keep it in a column that isn't called a target."""
    target = column(case, *QUERIES) if is_blank(case.target) else case.target
    return query_in(target).strip() if isinstance(target, str) else ""


def _fault_of_target(result: Result) -> str | None:
    if result.database_error:
        return f"the database can't be used ({result.database_error})"
    return result.error and f"the target doesn't run ({result.error})"


def _unknown(name: str, config: Config) -> str:
    return f"{unknown_name('database', name, config.databases)} (files go under `databases` in the config)"


@lru_cache(maxsize=1_024)
def _digest(file: Path, _changed_at: int) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]
