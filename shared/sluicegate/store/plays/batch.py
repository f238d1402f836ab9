"""One transaction that applies many episodes' writes, each fenced by its attempt."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, Literal

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from sluicegate.core.causes import Cause, CauseCode, Failure
from sluicegate.core.values import JsonObject
from sluicegate.store.bulk import Rows, write_rows
from sluicegate.store.clock import NOW
from sluicegate.store.database import among_parameter
from sluicegate.store.plays.turns import Turn
from sluicegate.store.tables import UNFINISHED, CaseRow, EpisodeRow, RunRow, TallyRow, TurnRow, table_of
from sluicegate.store.tallies import Tally

SUSPECT_CRASHES = 2
"""After this many, an episode plays apart from other suspects, so that only the guilty one is given up."""
MOST_CRASHES = 5


@dataclass(slots=True)
class Begin:
    episode_id: str
    lane_id: str
    trace_id: str | None
    apart: bool = False


@dataclass(slots=True)
class Begun:
    attempt: int
    crashes: int
    case: JsonObject
    repeat: int
    kept_scores: dict[str, float]
    kept_reasons: dict[str, str]
    has_source: bool


@dataclass(slots=True)
class Ending:
    """`pending` hands the episode back, and `cancelled` leaves it until somebody asks for it."""

    status: Literal["scored", "errored", "pending", "cancelled"]
    error: str | None = None
    stop_reason: str | None = None
    scores: dict[str, float] | None = None
    reasons: dict[str, str] | None = None
    total_reward: float | None = None
    usage: dict[str, float] | None = None
    cause: Cause | None = None


@dataclass(slots=True)
class Append:
    episode_id: str
    lane_id: str
    attempt: int
    turns: Sequence[Turn]
    ending: Ending | None = None
    clears_crashes: bool = False
    notes: dict[str, float] = field(default_factory=dict)
    """Further amounts for the run's tally."""
    copied_from: datetime | None = None
    """The `played_at` of the play that its copied turns are from."""


Write = Begin | Append
Standing = Literal["pending", "running", "scored", "errored", "cancelled", "fenced"]
"""The episode's status after a write, or `fenced` when it is gone or somebody else's."""

_episodes, _turns, _tallies = table_of(EpisodeRow), table_of(TurnRow), table_of(TallyRow)
_runs, _cases = table_of(RunRow), table_of(CaseRow)
_LOCKED = ("id", "run_id", "status", "attempt", "crashes", "stop_reason", "scores", "played_at")
_LOCK = select(*_episodes.c[_LOCKED], NOW).order_by(_episodes.c.id).with_for_update(key_share=True)


def _of_case(column: Any) -> Any:
    """A subquery and not a join, so that it is one look-up by key whatever the planner believes."""
    suite_id = select(_runs.c.suite_id).where(_runs.c.id == _episodes.c.run_id).correlate(_episodes)
    chosen = (_cases.c.suite_id == suite_id.scalar_subquery(), _cases.c.id == _episodes.c.case_id)
    return select(column).where(*chosen).scalar_subquery().label(column.name)


_STARTS = select(
    *_episodes.c["id", "case_id", "repeat", "reasons", "source_id"],
    _of_case(_cases.c.tags),
    _of_case(_cases.c.content),
)
_STORED = select(_turns.c.episode_id, _turns.c.number)


@cache
def _for_episodes(query: Any, dialect: str) -> Any:
    """Kept, since building a statement costs more than running it for a small batch."""
    return query.where(among_parameter(dialect, query.selected_columns[0], "episode_ids"))


class Batch:
    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection
        self._episodes: dict[str, JsonObject] = {}
        self._changes: dict[str, JsonObject] = {}
        self._turns: list[JsonObject] = []
        self._tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
        self._already_stored: set[tuple[str, int]] = set()
        self._now: datetime | None = None

    async def apply(self, writes: Sequence[Write], *, again: bool) -> list[Begun | Standing]:
        """With `again`, an earlier try may have committed without its answer getting back."""
        await self._lock({write.episode_id for write in writes})
        if again:
            rows = await self._read(_STORED, self._episodes)
            self._already_stored = {(episode_id, number) for episode_id, number in rows}
        starts = await self._read_starts([write.episode_id for write in writes if isinstance(write, Begin)])
        results = [self._begin(w, starts) if isinstance(w, Begin) else self._append(w) for w in writes]
        await self._save()
        return results

    async def _read(self, query: Any, episode_ids: Iterable[str]) -> Any:
        """`query` selects the episode's id first."""
        statement = _for_episodes(query, self._connection.dialect.name)
        return await self._connection.execute(statement, {"episode_ids": list(episode_ids)})

    async def _lock(self, episode_ids: set[str]) -> None:
        """The time comes with the locks, which saves asking for it."""
        for *values, now in await self._read(_LOCK, episode_ids):
            self._episodes[values[0]] = dict(zip(_LOCKED, values, strict=True))
            self._now = now

    async def _read_starts(self, episode_ids: list[str]) -> dict[str, Any]:
        if not episode_ids:
            return {}
        return {row.id: row for row in await self._read(_STARTS, episode_ids)}

    def _begin(self, write: Begin, starts: dict[str, Any]) -> Begun | Standing:
        episode = self._episodes.get(write.episode_id)
        if episode is None or episode["status"] not in UNFINISHED:
            return "fenced"
        crashes = episode["crashes"] + (episode["status"] == "running")
        self._change(episode, write, attempt=episode["attempt"] + 1, crashes=crashes)
        if crashes >= MOST_CRASHES:
            error = f"its worker died or froze {crashes} times in a row while playing it"
            columns = Failure(error, Cause(code=CauseCode.WORKER_DIED)).episode_columns()
            self._change(episode, write, status="errored", finished_at=self._now, **columns)
            return "errored"
        if crashes >= SUSPECT_CRASHES and not write.apart:
            self._change(episode, write, status="pending")
            return "pending"
        self._change(episode, write, status="running", trace_id=write.trace_id, started_at=self._now)
        start = starts[write.episode_id]
        case = {"id": start.case_id, "tags": start.tags, **start.content}
        scores, reasons = episode["scores"] or {}, start.reasons or {}
        return Begun(episode["attempt"], crashes, case, start.repeat, scores, reasons, bool(start.source_id))

    def _append(self, write: Append) -> Standing:
        episode = self._episodes.get(write.episode_id)
        if episode is None or episode["attempt"] != write.attempt:
            return "fenced"
        tally = self._tallies[episode["run_id"], write.lane_id]
        # Turns are kept even if the episode was cancelled meanwhile: they were paid for.
        for turn in write.turns:
            if (write.episode_id, turn.number) not in self._already_stored:
                self._add_turn(write, turn, tally)
            if turn.kind in ("reply", "app_call") and episode["played_at"] is None:
                self._date(episode, write, write.copied_from if turn.detail("copied") else self._now)
        if episode["status"] == "running":
            tally.add(write.notes)
            if write.clears_crashes:
                self._change(episode, write, crashes=0)
            if write.ending is not None:
                self._end(episode, write, write.ending, tally)
        return episode["status"]  # type: ignore[no-any-return]

    def _add_turn(self, write: Append, turn: Turn, tally: Tally) -> None:
        row = {name: getattr(turn, name) for name in Turn.__slots__}
        row["episode_id"] = write.episode_id
        self._turns.append(row)
        if not turn.detail("copied"):
            turn.count_in(tally)

    def _date(self, episode: JsonObject, write: Append, played_at: datetime | None) -> None:
        """A copy of a play whose age isn't known has none either."""
        if played_at is not None:
            self._change(episode, write, played_at=played_at)

    def _end(self, episode: JsonObject, write: Append, ending: Ending, tally: Tally) -> None:
        self._change(episode, write, status=ending.status)
        if ending.status in ("scored", "errored"):
            self._change(episode, write, error=None, usage=ending.usage, finished_at=self._now)
            if ending.error is not None:
                self._change(
                    episode, write, **Failure(ending.error, ending.cause or Cause()).episode_columns()
                )
        if ending.scores is not None:
            tally.add_result(episode["stop_reason"], episode["scores"], sign=-1)
            tally.add_result(ending.stop_reason, ending.scores)
            self._change(episode, write, scores=ending.scores, reasons=ending.reasons or None)
            self._change(episode, write, stop_reason=ending.stop_reason, total_reward=ending.total_reward)

    def _change(self, episode: JsonObject, write: Write, **values: Any) -> None:
        if "status" in values:
            tally = self._tallies[episode["run_id"], write.lane_id]
            tally[episode["status"]] -= 1
            tally[values["status"]] += 1
        episode.update(values)
        self._changes.setdefault(write.episode_id, {"id": write.episode_id}).update(values)

    async def _save(self) -> None:
        alike: dict[tuple[str, ...], list[JsonObject]] = defaultdict(list)
        for change in self._changes.values():
            alike[tuple(change)].append(change)
        by_owner: dict[str, Tally] = defaultdict(Tally)
        for owners, tally in self._tallies.items():
            for owner_id in set(owners):
                by_owner[owner_id].add(tally)
        tallies = [{"owner_id": owner_id, "amounts": tally} for owner_id, tally in by_owner.items() if tally]
        writes = [
            Rows("insert", _turns, self._turns),
            # Sorted, so that there are few statements to prepare.
            *(Rows("update", _episodes, alike[names]) for names in sorted(alike)),
            Rows("insert", _tallies, tallies),
        ]
        await write_rows(self._connection, [write for write in writes if write.rows])
