"""Which cases are copies to those who play and score them. A column that none of them reads tells nothing."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from pydantic import ValidationError

from sluicegate.core.case import Case
from sluicegate.core.copies import originals_of, telling_columns
from sluicegate.core.episode.logged import LOGGED
from sluicegate.core.errors import InvalidInput
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.scorers.columns import scored_columns
from sluicegate.scorers.kind import ScorerKind
from sluicegate.specs.agent import Agent
from sluicegate.specs.records import RunRecord
from sluicegate.specs.requests import EnvironmentSpec


def originals_for(
    cases: Sequence[Case],
    environment: EnvironmentSpec,
    scorers: Iterable[ScorerKind],
    agents: Iterable[Agent],
) -> dict[str, str]:
    """For each copy's id, that of the first case that it can't be told from."""
    if (profile := BUILT_IN.get(environment.name)) is None:
        return originals_of(cases)
    options = profile.read_options(environment.options)
    runs_users_code = any(agent.app for agent in agents) or any(each.reads_any_column for each in scorers)

    def columns_read(case: Case) -> set[str]:
        read = {*profile.columns_read(options, case), *scored_columns(case)}
        # Two logged replies to one question are that case's repeats.
        return read.union(telling_columns(case) if runs_users_code else ()) - {LOGGED}

    return originals_of(cases, columns_read)


def originals_in_runs(cases: Sequence[Case], runs: Sequence[RunRecord]) -> dict[str, str]:
    """The last run's environment counts. Without a run that can be read, any column may have counted."""
    if runs:
        with suppress(InvalidInput, ValidationError):
            scorers = [scorer for run in runs for scorer in run.scorers]
            return originals_for(cases, runs[-1].environment, scorers, [run.agent for run in runs])
    return originals_of(cases)
