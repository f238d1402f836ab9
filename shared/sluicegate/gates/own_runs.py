"""Runs that only hold a gate's own work. They are no side, and callers reach them through their gate."""

from collections.abc import Sequence
from typing import Literal

from sluicegate.core.errors import Conflict
from sluicegate.core.values import JsonObject
from sluicegate.envs.catalog import UNPLAYED
from sluicegate.gates.reuse.judgements import earlier_judgements
from sluicegate.lanes.lifecycle import fetch
from sluicegate.runs.rows import add_run, driven_by
from sluicegate.specs.agent import Agent
from sluicegate.specs.records import RunRecord
from sluicegate.specs.requests import Limits, agent_json
from sluicegate.specs.scorers import ScorerSpec
from sluicegate.store.clock import id_in
from sluicegate.store.database import Session
from sluicegate.store.tables import GateRow, RunRow

OwnWork = Literal["pairs", "controls", "decoys"]

_HELD = {"pairs": "pairwise judge's calls", "controls": "pairwise judge's calls", "decoys": "decoys"}


async def fetch_callers_run(session: Session, run_id: str) -> RunRow:
    """A run that a caller wants to compare, rescore, retry, repeat or delete."""
    run = await fetch(session, RunRow, run_id)
    if run.judging:
        raise Conflict(f"run {run.id} holds the {_HELD[run.judging]} for gate {run.gate_id}; use that gate")
    return run


def own_run_ids(gate: GateRow) -> list[str]:
    return [*gate.record.pairwise_run_ids, *gate.record.replaced_judging, *filter(None, [gate.decoy_run_id])]


async def add_own_run(
    session: Session,
    gate: GateRow,
    work: OwnWork,
    *,
    name: str,
    agent: Agent,
    suite_id: str,
    case_ids: Sequence[str],
    episode_count: int,
    repeats: int = 1,
    scorers: Sequence[ScorerSpec] = (),
    score_sources: JsonObject | None = None,
) -> str:
    """It opens no session of an environment. Returns its id."""
    record = RunRecord(
        environment=UNPLAYED,
        agent=agent_json(agent),
        scorers=[scorer.model_dump(mode="json") for scorer in scorers],
        repeats=repeats,
        limits=Limits(),
    )
    run = RunRow(
        id=await id_in(session, "run"),
        **driven_by(gate),
        model=name,
        environment=record.environment.name,
        suite_id=suite_id,
        spec=record.stored(),
        labels={},
        warnings=[],
        episode_count=episode_count,
        score_sources=score_sources or {},
        judging=work,
    )
    await add_run(session, run, case_ids, await earlier_judgements(session, gate, run))
    return run.id
