"""What the coordinator and the workers need to know about work in progress."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, select, update

from sluicegate.core.causes import Failure
from sluicegate.core.values import JsonObject
from sluicegate.specs.records import Record
from sluicegate.store.database import Session, among
from sluicegate.store.ids import is_gate
from sluicegate.store.tables import ACTIVE, EpisodeRow, GateCaseRow, GateRow, RunRow, SuiteRow, table_of

_runs, _gates, _episodes = table_of(RunRow), table_of(GateRow), table_of(EpisodeRow)
_gate_cases = table_of(GateCaseRow)


class RunState(NamedTuple):
    id: str
    status: str
    epoch: int
    lane_id: str
    episode_count: int
    stopped_by_gate: bool
    error: str | None
    finished_at: datetime | None

    def is_driven_by(self, lane_id: str) -> bool:
        return self.status in ACTIVE and self.lane_id == lane_id


class GateState(NamedTuple):
    status: str
    epoch: int
    awaits_decoys: bool | None


class EpisodeState(NamedTuple):
    id: str
    run_id: str
    case_id: str
    repeat: int
    status: str
    stop_reason: str | None
    error: str | None
    scores: dict[str, float] | None
    usage: dict[str, float] | None
    cause: JsonObject | None = None
    played_at: datetime | None = None

    @property
    def failure(self) -> Failure:
        return Failure.from_stored(self.error, self.cause)


class PlannedCase(NamedTuple):
    case_id: str
    tags: list[str]
    baseline_scores: list[dict[str, float]] | None
    candidate_scores: list[dict[str, float]] | None
    copies: list[str] | None

    @property
    def with_copies(self) -> list[str]:
        return [self.case_id, *(self.copies or ())]


async def _rows(session: Session, query: Any) -> Sequence[Any]:
    return (await (await session.connection()).execute(query)).all()


async def run_states(session: Session, run_ids: Collection[str]) -> dict[str, RunState]:
    query = select(*_runs.c[RunState._fields]).where(among(session, _runs.c.id, run_ids))
    return {row.id: RunState(*row) for row in await _rows(session, query)}


async def gate_state(session: Session, gate_id: str) -> GateState:
    """One that was deleted reads as cancelled."""
    rows = await _rows(session, select(*_gates.c[GateState._fields]).where(_gates.c.id == gate_id))
    return GateState(*rows[0]) if rows else GateState("cancelled", -1, None)


async def lane_concurrency(session: Session, lane_id: str) -> int | None:
    table = _gates if is_gate(lane_id) else _runs
    rows = await _rows(session, select(table.c.spec).where(table.c.id == lane_id))
    return Record.model_validate(rows[0].spec).limits.concurrency if rows else None


async def count_cases(session: Session, run_id: str) -> int:
    suites = table_of(SuiteRow)
    query = select(suites.c.case_count).where(suites.c.id == _runs.c.suite_id, _runs.c.id == run_id)
    return int((await _rows(session, query))[0][0])


async def part_ids_of(session: Session, gate_id: str) -> list[str]:
    return [id_ for (id_,) in await _rows(session, select(_gates.c.id).where(_gates.c.parent_id == gate_id))]


async def episodes_with_status(
    session: Session, run_id: str, status: str, *, after: int = -1, limit: int | None = None
) -> list[tuple[int, str]]:
    """Positions and ids, in order."""
    chosen = (_episodes.c.run_id == run_id, _episodes.c.status == status, _episodes.c.position > after)
    query = select(_episodes.c.position, _episodes.c.id).where(*chosen).order_by(_episodes.c.position)
    return [(position, episode_id) for position, episode_id in await _rows(session, query.limit(limit))]


async def count_never_begun(session: Session, run_id: str) -> int:
    """Cancelled episodes that no worker ever took up, so that nothing was paid for them.

    One that would have taken a stored play is no saving.
    """
    chosen = (_episodes.c.run_id == run_id, _episodes.c.status == "cancelled", _episodes.c.attempt == 0)
    unpaid = select(func.count()).where(*chosen, _episodes.c.source_id.is_(None))
    return int((await _rows(session, unpaid))[0][0])


async def episodes_of_cases(
    session: Session, run_id: str, case_ids: Collection[str], repeats: range
) -> list[EpisodeState]:
    chosen = (
        _episodes.c.run_id == run_id,
        among(session, _episodes.c.case_id, case_ids),
        _episodes.c.repeat.between(repeats.start, repeats.stop - 1),
    )
    query = (
        select(*_episodes.c[EpisodeState._fields]).where(*chosen).order_by(*_episodes.c["repeat", "position"])
    )
    return [EpisodeState(*row) for row in await _rows(session, query)]


async def episodes_of_run(session: Session, run_id: str) -> list[EpisodeState]:
    query = select(*_episodes.c[EpisodeState._fields]).where(_episodes.c.run_id == run_id)
    return [EpisodeState(*row) for row in await _rows(session, query)]


async def planned_tags(session: Session, gate_id: str) -> list[list[str]]:
    query = select(_gate_cases.c.tags).where(_gate_cases.c.gate_id == gate_id)
    return [tags for (tags,) in await _rows(session, query.order_by(_gate_cases.c.position))]


async def planned_cases(session: Session, gate_id: str, start: int, stop: int) -> list[PlannedCase]:
    return await _planned(session, gate_id, _gate_cases.c.position.between(start, stop - 1))


async def planned_cases_at(session: Session, gate_id: str, positions: Sequence[int]) -> list[PlannedCase]:
    """`positions` rise."""
    if positions and positions[-1] - positions[0] < len(positions):
        return await planned_cases(session, gate_id, positions[0], positions[-1] + 1)
    return await _planned(session, gate_id, _gate_cases.c.position.in_(positions))


async def _planned(session: Session, gate_id: str, chosen: ColumnElement[bool]) -> list[PlannedCase]:
    query = select(*_gate_cases.c[PlannedCase._fields]).where(_gate_cases.c.gate_id == gate_id, chosen)
    return [PlannedCase(*row) for row in await _rows(session, query.order_by(_gate_cases.c.position))]


async def store_evidence(session: Session, gate_id: str, rows: Sequence[JsonObject]) -> None:
    """Each row has its position as `at`."""
    if rows:
        chosen = (_gate_cases.c.gate_id == gate_id, _gate_cases.c.position == bindparam("at"))
        await (await session.connection()).execute(update(_gate_cases).where(*chosen), rows)
