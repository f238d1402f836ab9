"""Storing and reading runs."""

from collections.abc import Iterable, Mapping

from sqlmodel import col, select

from sluicegate.core.episode.environment import CHECK
from sluicegate.core.scoring.metrics import trajectory_caveat
from sluicegate.core.values import JsonObject
from sluicegate.lanes.episode_rows import create_episodes, create_first_episodes, create_missing_episodes
from sluicegate.lanes.lifecycle import count_time_stopped, error_causes, fetch, restart_run
from sluicegate.resources import Page, Run
from sluicegate.runs.errored_tags import with_errored_tags
from sluicegate.runs.summaries import keep_summary
from sluicegate.runs.totals import submitted_fields
from sluicegate.store.database import Database, Session
from sluicegate.store.paging import cut_page, newest_first
from sluicegate.store.served import LEFT_OUT, SERVED, commonest
from sluicegate.store.tables import ACTIVE, EpisodeRow, GateRow, RunRow
from sluicegate.store.tallies import Tally, add_to_tally, read_tallies, read_tally

PASSES_AS_TEXT = "passes_as_text:"
"""Before a score's name in a tally: how many of its `exact` misses the match `text` would accept."""
REUSED = "reused"
"""In a tally: how many of the scored episodes took their whole play from another run."""

_FEWEST_NEAR_MISSES = 2
_NEAR_MISS_SHARE = 0.1
_NO_TOOL_CALLS = "The model never called a tool. If it can't, set `actions: json`."


def driven_by(gate: GateRow) -> JsonObject:
    """The columns of a new run that make it this gate's."""
    return {
        "lane_id": gate.id,
        "gate_id": gate.id,
        "traceparent": gate.traceparent,
        "created_by": gate.created_by,
    }


async def add_run(
    session: Session,
    run: RunRow,
    case_ids: Iterable[str],
    source_ids: Mapping[tuple[str, int], str] | None = None,
) -> None:
    """Store a run with its episodes, which are played in the order of `case_ids`.

    `source_ids` name the episodes whose plays they take, by case and repeat.
    """
    session.add(run)
    await create_first_episodes(session, run, list(case_ids), source_ids)
    await add_to_tally(session, run.id, {"pending": run.episode_count})


async def add_rounds(session: Session, run: RunRow, episode_count: int, lane_id: str) -> None:
    """Give a locked run further repeats, up to `episode_count`. If it has ended, `lane_id` plays them."""
    if (had := run.episode_count) < episode_count:
        order = await case_order_of(session, run.id)
        run.episode_count = episode_count
        await create_episodes(session, run, order, range(had, episode_count))
        await add_to_tally(session, run.id, {"pending": episode_count - had})
        if run.status not in ACTIVE:
            await count_time_stopped(session, run)
            restart_run(run, lane_id)


async def read_run(database: Database, run_id: str) -> Run:
    async with database.read() as session:
        run = await fetch(session, RunRow, run_id)
        tally = await read_tally(session, run_id)
        if run.status in ACTIVE:
            return _resource(run, tally, {"errors": await error_causes(session, run_id)})
    summary = run.summary or await keep_summary(database, run)
    return _resource(run, tally, await with_errored_tags(database, run, summary))


async def list_runs(
    session: Session,
    *,
    status: str | None,
    model: str | None,
    labels: Mapping[str, str],
    cursor: str | None,
    limit: int,
) -> Page[Run]:
    query = select(RunRow).where(col(RunRow.judging).is_(None))
    if status is not None:
        query = query.where(RunRow.status == status)
    if model is not None:
        query = query.where(RunRow.model == model)
    found = (await session.exec(newest_first(query, RunRow, labels=labels, cursor=cursor, limit=limit))).all()
    runs, next_cursor = cut_page(found, limit, lambda run: run.id)
    tallies = await read_tallies(session, [run.id for run in runs])
    return Page(
        items=[_resource(run, tallies[run.id], run.summary or {}) for run in runs], next_cursor=next_cursor
    )


def _resource(run: RunRow, tally: Tally, summary: JsonObject) -> Run:
    scores = summary.get("scores") or {
        name: {
            "mean": round(tally[f"sum:{name}"] / count, 10),
            "count": count,
            "missing": run.episode_count - count,
        }
        for name, count in tally.under("count:").items()
        if count
    }
    fields = submitted_fields(run, episodes=tally, spent=tally)
    no_tool_calls = [_NO_TOOL_CALLS] if _never_called_a_tool(run, tally) else []
    fields["warnings"] = [*run.warnings, *no_tool_calls, *strict_match_warnings(tally)]
    return Run(
        **fields,
        model=run.model,
        served_models=commonest(tally, SERVED),
        left_out_settings=sorted(commonest(tally, LEFT_OUT)),
        environment=run.environment,
        scores={name: scores[name] for name in sorted(scores, key=score_order)},
        score_caveat=trajectory_caveat({name: score["mean"] for name, score in scores.items()}),
        by_tag=summary.get("by_tag", {}),
        stop_reasons={reason: int(count) for reason, count in tally.under("stop:").items() if count},
        errors=summary.get("errors", {}),
        errored_tags=summary.get("errored_tags", {}),
        score_sources=run.score_sources,
        gate_id=run.gate_id,
        source_run_id=run.source_run_id,
    )


def _never_called_a_tool(run: RunRow, tally: Tally) -> bool:
    """A model that can't call tools often talks on until it is cut off, and so takes no step at all."""
    has_tools = "valid_actions" in run.score_sources and run.record.agent_json.get("actions") != "json"
    only_talked = tally["without_tool_calls"] or tally["stop:truncated"]
    return has_tools and bool(only_talked) and not (tally["with_tool_calls"] or run.source_run_id)


def strict_match_warnings(tally: Tally) -> list[str]:
    """One for each score of a run whose `exact` match often failed on decoration alone.

    They hold no counts, so that each is the same sentence however far the run has come.
    """
    return [
        f"Many answers that `exact` scored 0 on {name!r} differ from the target only by emphasis, quotes, "
        '"Answer:" or a final stop. To accept them, set `match: text`.'
        for name, count in sorted(tally.under(PASSES_AS_TEXT).items())
        if count
        >= max(_FEWEST_NEAR_MISSES, _NEAR_MISS_SHARE * (tally[f"count:{name}"] - tally[f"sum:{name}"]))
    ]


def score_order(name: str) -> tuple[bool, bool, bool, str]:
    """The headline scores first and the checks last, whatever order the database keeps."""
    return name != "task", name != "trajectory", name.startswith(CHECK), name


async def case_order_of(session: Session, run_id: str) -> list[str]:
    """Of a locked run, which has all its episodes afterwards."""
    await create_missing_episodes(session, await session.get_one(RunRow, run_id))
    firsts = select(EpisodeRow.case_id).where(EpisodeRow.run_id == run_id, EpisodeRow.repeat == 0)
    return list(await session.exec(firsts.order_by(col(EpisodeRow.position))))
