"""Which stored plays a gate's sides take. The same check as before takes what that one took."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlmodel import col, select

from sluicegate.core.durations import read_duration
from sluicegate.core.scoring.usage import LATENCY
from sluicegate.registry import Registry
from sluicegate.runs.reuse.agents import can_be_recognised, essence_of, has_known_code, runs_of_agent
from sluicegate.runs.reuse.finding import FoundPlays, Wanted, find_plays
from sluicegate.specs.agent import Agent
from sluicegate.specs.records import GateRecord, Record
from sluicegate.stats.signals import signals_of
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session, among
from sluicegate.store.tables import EpisodeRow, GateRow, RunRow

_MOST_EARLIER_CHECKS = 20
_MEASURES_LATENCY = "No plays are reused, as `usage.latency` must be measured now."


@dataclass(slots=True)
class ReusePlan:
    found: dict[str, FoundPlays] = field(default_factory=dict)
    """By role, for those that may reuse plays."""
    earlier_checks: list[str] = field(default_factory=list)
    """Gates between the same two agents, the newest first. Their judges' answers may hold here."""
    repeated: list[str] = field(default_factory=list)
    """Those that it repeats on the very same plays, so that it is no second try."""
    warnings: list[str] = field(default_factory=list)


async def plan_reuse(
    session: Session, registry: Registry, request: Record, playing: Mapping[str, Wanted]
) -> ReusePlan:
    """`playing` has, by role, a gate's sides that have yet to play, or a run's one `agent`."""
    if request.reuse is None or not playing:
        return ReusePlan()
    if _measures_latency(request):
        return ReusePlan(warnings=[_MEASURES_LATENCY])
    plan, since = ReusePlan(), await time_in(session) - read_duration(request.reuse)
    runs = {}
    for role, wanted in playing.items():
        if _may_reuse(request, role, wanted.record.agent):
            runs[role] = await runs_of_agent(session, wanted.record.agent_json, since)
    checks = await _earlier_checks(session, runs)
    is_one_agent = len(runs) == 2 and _is_one_agent(*playing.values())
    for role, of_agent in runs.items():
        own = [getattr(check, f"{role}_run_id") for check in checks]
        if is_one_agent and checks:  # They were two samples then, and must not trade places now.
            others = {id_ for c in checks for id_ in (c.baseline_run_id, c.candidate_run_id)} - set(own)
            of_agent = [run for run in of_agent if run.id not in others]
        preferred = _in_preference(of_agent, own, playing[role])
        plan.found[role] = found = await find_plays(session, registry, playing[role], preferred, since)
        if found.superseded_by:
            plan.warnings.append(
                f"Stored plays of the {role} by another model aren't reused: replies now name "
                f"{found.superseded_by}."
            )
    plan.earlier_checks = [check.id for check in checks]
    plan.repeated = [check.id for check in checks if await _repeats(session, check, request, plan.found)]
    return plan


async def plan_taking_over(
    session: Session, registry: Registry, playing: Mapping[str, Wanted], runs: Mapping[str, RunRow]
) -> ReusePlan:
    """For sides that name the run whose plays they take."""
    found = {
        role: await find_plays(session, registry, playing[role], [run], None) for role, run in runs.items()
    }
    return ReusePlan(found, sorted({run.gate_id for run in runs.values() if run.gate_id}))


def _measures_latency(request: Record) -> bool:
    signals = signals_of(request.policy) if isinstance(request, GateRecord) else ()
    return any(signal.score == LATENCY for signal in signals) or any(
        scorer.reads_latency for scorer in request.scorers
    )


def _may_reuse(request: Record, role: str, agent: Agent) -> bool:
    if role != "candidate":
        return can_be_recognised(agent)
    is_asked = isinstance(request, GateRecord) and request.reuse_candidate
    return is_asked and (agent.kind == "model" or has_known_code(agent))


def _is_one_agent(baseline: Wanted, candidate: Wanted) -> bool:
    old, new = (
        (essence_of(side.record.agent_json), side.record.environment) for side in (baseline, candidate)
    )
    return old == new


async def _earlier_checks(session: Session, runs: Mapping[str, Sequence[RunRow]]) -> Sequence[GateRow]:
    if len(runs) < 2:
        return []
    same_sides = select(GateRow).where(
        among(session, GateRow.baseline_run_id, [run.id for run in runs["baseline"]]),
        among(session, GateRow.candidate_run_id, [run.id for run in runs["candidate"]]),
    )
    return (await session.exec(same_sides.order_by(col(GateRow.id).desc()).limit(_MOST_EARLIER_CHECKS))).all()


def _in_preference(runs: Sequence[RunRow], own: Sequence[str], wanted: Wanted) -> list[RunRow]:
    """This side's in earlier checks, then those whose judges needn't be paid again, and each newest first."""
    places = {run_id: place for place, run_id in reversed([*enumerate(own)])}
    return sorted(
        runs, key=lambda run: (places.get(run.id, len(own)), run.score_sources != wanted.score_sources)
    )


async def _repeats(
    session: Session, check: GateRow, request: Record, found: Mapping[str, FoundPlays]
) -> bool:
    earlier = check.record
    if not isinstance(request, GateRecord) or any(
        getattr(earlier, name) != getattr(request, name) for name in ("policy", "scorers_json", "repeats")
    ):
        return False
    for role, of_side in found.items():
        taken = {(*place, play.played_at) for place, play in of_side.plays.items()}
        if not await _scored_plays(session, getattr(check, f"{role}_run_id")) <= taken:
            return False
    return True


async def _scored_plays(session: Session, run_id: str) -> set[tuple[str, int, datetime | None]]:
    """A copy has the time of its original, which is how the same play is known."""
    plays = select(EpisodeRow.case_id, EpisodeRow.repeat, EpisodeRow.played_at)
    rows = await session.exec(plays.where(EpisodeRow.run_id == run_id, EpisodeRow.status == "scored"))
    return {(case_id, repeat, played_at) for case_id, repeat, played_at in rows}
