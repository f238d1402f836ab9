"""Creates a run's episodes. A large run of a gate gets them as the gate nears them, and the rest as it ends.

Its tally counts all of them from the start, so only code that reads the rows of an active run need know.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from sqlalchemy import func
from sqlmodel import col, select

from sluicegate.core.values import JsonObject
from sluicegate.store.bulk import insert_rows
from sluicegate.store.database import Session
from sluicegate.store.episode_tags import index_tags
from sluicegate.store.ids import episode_id
from sluicegate.store.tables import ACTIVE, EpisodeRow, GateCaseRow, RunRow

FIRST_CASES = 1000
"""So many cases have their episodes from the start."""

SourceIds = Mapping[tuple[str, int], str]


def may_lack_episodes(run: RunRow) -> bool:
    """Only a run that plays in its gate's order can, as that order is stored with the gate."""
    follows_gate = bool(run.gate_id) and not run.source_run_id and run.judging in (None, "pairs")
    return follows_gate and run.status in ACTIVE and run.episode_count > FIRST_CASES


def cases_ahead_of(position: int) -> int:
    """How many cases get their episodes when a gate nears this one. The steps grow, so they are few."""
    cases = FIRST_CASES
    while cases <= position:
        cases += max(FIRST_CASES, cases // 4)
    return cases


async def create_first_episodes(
    session: Session, run: RunRow, order: Sequence[str], source_ids: SourceIds | None
) -> None:
    """One that comes with stored plays, or with further rounds, gets them all."""
    stop, repeats = run.episode_count, run.record.repeats
    if not source_ids and stop == len(order) * repeats and may_lack_episodes(run):
        stop = min(stop, FIRST_CASES * repeats)
    await create_episodes(session, run, order, range(stop), source_ids)


async def lacks_episodes(session: Session, run: RunRow) -> bool:
    return may_lack_episodes(run) and await _count_created(session, run) < run.episode_count


async def create_missing_episodes(
    session: Session, run: RunRow, *, cases: int | None = None, status: str = "pending"
) -> int:
    """For a locked run: those of its gate's first `cases`, or all. Returns how many, and leaves the tally."""
    if not may_lack_episodes(run) or (created := await _count_created(session, run)) == run.episode_count:
        return 0
    planned = select(GateCaseRow.case_id, GateCaseRow.copies).where(GateCaseRow.gate_id == run.gate_id)
    rows = await session.exec(planned.order_by(col(GateCaseRow.position)).limit(cases))
    order = [each for case_id, copies in rows for each in (case_id, *(copies or ()))]
    positions = range(created, len(order) * run.record.repeats)
    if positions:
        await create_episodes(session, run, order, positions, status=status)
    return len(positions)


async def create_episodes(
    session: Session,
    run: RunRow,
    order: Sequence[str],
    positions: range,
    source_ids: SourceIds | None = None,
    *,
    status: str = "pending",
) -> None:
    fresh = {"run_id": run.id, "status": status, "attempt": 0, "crashes": 0}
    rows: Iterable[JsonObject] = (
        {
            "id": episode_id(run.id, position),
            "position": position,
            "case_id": case_id,
            "repeat": repeat,
            **fresh,
        }
        for position, (case_id, repeat) in _places(run, order, positions)
    )
    if source_ids:
        rows = (row | {"source_id": source_ids.get((row["case_id"], row["repeat"]))} for row in rows)
    await insert_rows(session, EpisodeRow, rows)
    await index_tags(session, run, ((number, place[0]) for number, place in _places(run, order, positions)))


def _places(run: RunRow, order: Sequence[str], positions: range) -> Iterator[tuple[int, tuple[str, int]]]:
    """The repeats that it asked for come case by case, and any further ones round by round."""
    asked = run.record.repeats
    places = chain(
        ((case_id, repeat) for case_id in order for repeat in range(asked)),
        ((case_id, repeat) for repeat in range(asked, run.episode_count) for case_id in order),
    )
    return islice(enumerate(places), positions.start, positions.stop)


async def _count_created(session: Session, run: RunRow) -> int:
    last = await session.scalar(select(func.max(EpisodeRow.position)).where(EpisodeRow.run_id == run.id))
    return 0 if last is None else last + 1
