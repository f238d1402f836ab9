"""Reading episodes."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from pydantic import BaseModel, Field
from sqlmodel import col, select

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import Step, StopReason
from sluicegate.core.errors import InvalidInput, NotFound, unknown_name
from sluicegate.core.scoring.metrics import TRAJECTORY, trajectory_caveat
from sluicegate.core.scoring.summary import NOISE
from sluicegate.core.values import JsonObject
from sluicegate.resources import (
    Episode,
    EpisodeStatus,
    EpisodeStep,
    EpisodeSummary,
    Page,
    Transcript,
    UnreadableCall,
)
from sluicegate.store.database import Database, Session, among
from sluicegate.store.episode_tags import tag_digest
from sluicegate.store.explaining import explain
from sluicegate.store.lifecycle import fetch
from sluicegate.store.paging import cut_page, position_in
from sluicegate.store.runs import score_order
from sluicegate.store.tables import CaseRow, EpisodeRow, EpisodeTagRow, RunRow
from sluicegate.store.totals import usage_from
from sluicegate.store.turns import Play, Turn, plays_of, read_turns, usage_of

_TRANSCRIPTS_AT_ONCE = 100


class EpisodeFilter(BaseModel, use_attribute_docstrings=True, allow_inf_nan=False):
    status: EpisodeStatus | None = None
    """Only episodes with this status."""
    case_id: str | None = None
    """Only the tries at this case."""
    tag: str | None = Field(default=None, min_length=1)
    """Only the tries at cases with this tag, in any letter case."""
    stop_reason: StopReason | None = None
    """Only episodes whose play ended for this reason."""
    score: str = Field(default="task", pattern=r'^[^"\\]+$')
    """The score that `min_score` and `max_score` apply to."""
    min_score: float | None = None
    """Only episodes whose `score` is at least this."""
    max_score: float | None = None
    """Only episodes whose `score` is at most this."""

    def check(self, run: RunRow) -> None:
        """Refuse a range on a score that the run can't have, which would match nothing."""
        has_range = self.min_score is not None or self.max_score is not None
        if has_range and self.score not in run.score_sources and not self.score.startswith("check."):
            raise InvalidInput(unknown_name("score", self.score, run.score_sources), field="score")


async def list_episodes(
    session: Session, run_id: str, wanted: EpisodeFilter, *, cursor: str | None, limit: int
) -> Page[EpisodeSummary]:
    rows, next_cursor = await _page_of_rows(session, run_id, wanted, cursor, limit)
    suite_id = select(RunRow.suite_id).where(RunRow.id == run_id).scalar_subquery()
    played = CaseRow.suite_id == suite_id, among(session, CaseRow.id, {row.case_id for row in rows})
    tags = dict((await session.exec(select(CaseRow.id, CaseRow.tags).where(*played))).all())
    items = [EpisodeSummary(**_summary_fields(row), tags=tags.get(row.case_id, [])) for row in rows]
    return Page(items=items, next_cursor=next_cursor)


async def read_episode(session: Session, episode_id: str) -> Episode:
    row = await session.get(EpisodeRow, episode_id)
    if row is None:
        raise NotFound(f"there is no episode {episode_id!r}")
    return (await _in_full(session, [row], explained=True))[0]


async def episodes_in_full(database: Database, run_id: str, wanted: EpisodeFilter) -> AsyncIterator[Episode]:
    """A run's episodes with their transcripts. No connection is held while the reader is slow."""
    cursor = None
    while True:
        async with database.read() as session:
            rows, cursor = await _page_of_rows(session, run_id, wanted, cursor, _TRANSCRIPTS_AT_ONCE)
            episodes = await _in_full(session, rows) if rows else []
        for episode in episodes:
            yield episode
        if cursor is None:
            return


async def _page_of_rows(
    session: Session, run_id: str, wanted: EpisodeFilter, cursor: str | None, limit: int
) -> tuple[list[EpisodeRow], str | None]:
    query, position = select(EpisodeRow).where(EpisodeRow.run_id == run_id), col(EpisodeRow.position)
    if wanted.tag is not None:
        tagged = EpisodeTagRow.run_id == run_id, EpisodeTagRow.tag_digest == tag_digest(wanted.tag)
        query = query.join(EpisodeTagRow, col(EpisodeTagRow.position) == position).where(*tagged)
        position = col(EpisodeTagRow.position)  # So that the tag's index leads.
    query = query.where(position > position_in(cursor))
    for name in ("status", "case_id", "stop_reason"):
        if (value := getattr(wanted, name)) is not None:
            query = query.where(getattr(EpisodeRow, name) == str(value))
    score = col(EpisodeRow.scores)[wanted.score].as_float()
    if wanted.min_score is not None:
        query = query.where(score >= wanted.min_score - abs(wanted.min_score) * NOISE)
    if wanted.max_score is not None:
        query = query.where(score <= wanted.max_score + abs(wanted.max_score) * NOISE)
    found = (await session.exec(query.order_by(position).limit(limit + 1))).all()
    return cut_page(found, limit, lambda row: row.position)


async def _in_full(session: Session, rows: Sequence[EpisodeRow], *, explained: bool = False) -> list[Episode]:
    run = await fetch(session, RunRow, rows[0].run_id)
    turns = await read_turns(session, [row.id for row in rows])
    wanted = among(session, CaseRow.id, {row.case_id for row in rows})
    found = await session.exec(select(CaseRow).where(CaseRow.suite_id == run.suite_id, wanted))
    cases = {case.id: Case(id=case.id, tags=case.tags, **case.content).model_dump() for case in found}
    episodes = []
    for row in rows:
        *abandoned, current = plays_of(turns[row.id]) or [Play(Turn("opening", []))]
        fields = (
            _summary_fields(row)
            | {"usage": usage_from(usage_of(turns[row.id]))}
            | dict(_transcript(current, run))
        )
        given_up = [_transcript(play, run) for play in abandoned]
        caveat = trajectory_caveat(row.scores or {})
        reasons = ({TRAJECTORY: caveat} if caveat else {}) | (row.reasons or {})
        case = cases[row.case_id]
        episodes.append(Episode(**fields, case=case, tags=case["tags"], reasons=reasons, abandoned=given_up))
        if explained:
            await explain(episodes[-1], run, current.steps)
    return episodes


def _summary_fields(row: EpisodeRow) -> JsonObject:
    copied = (
        "id",
        "run_id",
        "case_id",
        "repeat",
        "status",
        "stop_reason",
        "error",
        "total_reward",
        "trace_id",
    )
    scores = row.scores or {}
    return {
        **{name: getattr(row, name) for name in (*copied, "started_at", "finished_at")},
        "scores": {name: scores[name] for name in sorted(scores, key=score_order)},
        "attempts": row.attempt,
        "usage": None if row.usage is None else usage_from(row.usage),
    }


def _transcript(play: Play, run: RunRow) -> Transcript:
    bare, shown = bool(play.opening.detail("bare")), play.opening.detail("shown")
    is_logged = run.spec["agent"].get("logged") and play.replies
    return Transcript(
        messages=play.messages,
        first_observation=play.first_observation,
        steps=[step for n, turn in enumerate(play.replies) for step in _steps(turn, n, bare)],
        turns=[_call(turn) for turn in play.replies],
        judgements=[_call(turn) | {"scorer": turn.detail("scorer")} for turn in play.turns_of("judge")],
        app_turns=_app_turns(play),
        app_calls=[_app_call(turn) for turn in play.app_calls],
        tools=play.opening.detail("tools"),
        is_conversation=bool(play.opening.detail("as_text")),
        user_turns=[_call(turn) for turn in play.turns_of("user")],
        logged=(play.replies[0].detail("logged") or {}) if is_logged else None,
        compared=shown and shown | {"control": run.judging == "controls"},
    )


def _app_turns(play: Play) -> list[Any]:
    shown, before = [], play.opening
    for turn, reply in zip(play.replies, play.app_replies, strict=False):
        app = turn.detail("app")
        asked = next((m.get("content") for m in reversed(before.messages) if m.get("role") == "user"), None)
        shown.append(
            app | {"input": asked, "reply": reply, "tool_calls": len(turn.detail("own_steps") or ())}
        )
        before = turn
    return shown


def _app_call(turn: Turn) -> Any:
    return _call(turn) | {name: turn.detail(name) for name in ("turn", "sent", "tools")}


def _steps(turn: Turn, number: int, bare: bool) -> list[EpisodeStep]:
    steps = [_step(step, number, bare) for step in turn.full_steps()]
    if unreadable := turn.detail("unreadable_calls"):
        written = turn.detail("written_arguments") or {}
        for step, call in zip(steps, turn.messages[0]["tool_calls"], strict=False):
            if call["id"] in unreadable and step.error:
                name = call["function"]["name"]
                step.unreadable_call = UnreadableCall(name=name, arguments=written.get(call["id"]))
    return steps


def _step(step: Step, turn: int, bare: bool) -> EpisodeStep:
    named = {"action_type": step.action.name}
    action = step.action.arguments if bare else named | step.action.arguments | named
    return EpisodeStep(
        action=action,
        observation=step.observation,
        reward=step.reward,
        done=step.done,
        error=step.error,
        turn=turn,
    )


def _call(turn: Turn) -> Any:
    spend = {
        name: getattr(turn, name) for name in ("input_tokens", "output_tokens", "cost_usd", "latency_ms")
    }
    return {"message": next(iter(turn.messages), None), "reasoning": turn.detail("reasoning"), **spend}
