"""What a rescored gate changes of the first, and whether that would make its approval a second try."""

from collections.abc import Mapping, Sequence

from sqlalchemy.orm import aliased
from sqlmodel import col, select

from sluicegate.core.case import Case
from sluicegate.core.scoring.usage import USAGE
from sluicegate.core.text.wording import count
from sluicegate.lanes.tries import stands_against
from sluicegate.resources.reviews import Rescoring
from sluicegate.runs.reuse.finding import FoundPlays
from sluicegate.specs.records import GateRecord, Record
from sluicegate.specs.reviews import RescoringRecord
from sluicegate.stats.signals import TASK, signals_of
from sluicegate.store.database import Session
from sluicegate.store.suites import all_cases
from sluicegate.store.tables import EpisodeRow, GateCaseRow, GateRow, RunRow

_MOST_LISTED = 100


async def compare_requests(
    session: Session,
    first: GateRow,
    played: RunRow,
    record: GateRecord,
    cases: Sequence[Case],
    taken: FoundPlays,
) -> RescoringRecord:
    """`played` is the first gate's candidate, of whose plays the new gate has `taken` some."""
    old, new = {case.id: case for case in await all_cases(session, played.suite_id)}, {c.id: c for c in cases}
    worse = select(GateCaseRow.case_id).where(GateCaseRow.gate_id == first.id, GateCaseRow.change == "worse")
    heirs = await _heirs(session, played, taken)
    # A case that loses a tag is left out of that tag's test.
    gone = {id_ for id_ in old if id_ not in heirs or not {*old[id_].tags} <= {*new[heirs[id_]].tags}}
    names = dict.fromkeys(signal.score for signal in signals_of(first.record.policy))
    return RescoringRecord(
        of=first.id,
        verdict=first.verdict,
        deltas={s.score: s.delta for s in first.decided.signals if s.tag is None},
        cases_added=len(new.keys() - old.keys()),
        cases_removed=len(old.keys() - new.keys()),
        cases_edited=sum(old[id_] != new[id_] for id_ in old.keys() & new.keys()),
        regressions_removed=len(gone.intersection(await session.exec(worse))),
        scorers_changed=[name for name in names if _has_other_scorer(name, first, played, record)],
        blockers=_blockers(first),
    )


async def _heirs(session: Session, played: RunRow, taken: FoundPlays) -> dict[str, str]:
    """For each old case, the new one that takes its play. Ids can't tell, as they may be only positions."""
    takers = {episode_id: case_id for (case_id, _), episode_id in taken.source_ids.items()}
    episodes = await session.exec(
        select(EpisodeRow.id, EpisodeRow.case_id).where(EpisodeRow.run_id == played.id)
    )
    return {case_id: takers[episode_id] for episode_id, case_id in episodes if episode_id in takers}


def _blockers(gate: GateRow) -> list[str]:
    """The scores that have stood against the candidate, in this gate or in one that it rescores."""
    names = [signal.score for signal in gate.decided.signals if stands_against(signal)]
    if any(guard.name == "tags" and guard.status == "failed" for guard in gate.decided.guards):
        names.append(TASK)
    earlier = gate.record.rescoring
    return sorted({*names, *(earlier.blockers if earlier else ())})


def _has_other_scorer(name: str, first: GateRow, played: RunRow, record: GateRecord) -> bool:
    if name not in {signal.score for signal in signals_of(record.policy)}:
        return True
    before = _scorer_of(name, played.record) or _scorer_of(name, first.record)
    if before or name in USAGE:
        return before != _scorer_of(name, record)
    return played.record.environment != record.environment


def _scorer_of(name: str, record: Record) -> object:
    return next((scorer for scorer in record.scorers if name in scorer.score_names), None)


def why_held(rescoring: RescoringRecord) -> str | None:
    if changed := [name for name in rescoring.blockers if name in rescoring.scorers_changed]:
        return f"it drops or changes the scorer of {', '.join(changed)}, which stood against the candidate"
    if rescoring.blockers and rescoring.regressions_removed:
        cases = count(rescoring.regressions_removed, "case")
        return f"it drops, replays or untags {cases} in which the candidate did worse"
    return None


def joined(first: GateRow, parts: Mapping[str | None, RescoringRecord]) -> RescoringRecord:
    """The whole gate's, from those of its parts by name."""
    if None in parts:
        return parts[None]
    counts = ("cases_added", "cases_removed", "cases_edited", "regressions_removed")
    return RescoringRecord(
        of=first.id,
        verdict=first.verdict,
        scorers_changed=sorted({name for part in parts.values() for name in part.scorers_changed}),
        **{name: sum(getattr(part, name) for part in parts.values()) for name in counts},
    )


async def rescoring_of(session: Session, gate: GateRow) -> Rescoring | None:
    if (record := gate.record.rescoring) is None:
        return None
    before = aliased(GateCaseRow)
    moved = (
        select(GateCaseRow.case_id)
        .join(before, (col(before.gate_id) == record.of) & (col(before.case_id) == GateCaseRow.case_id))
        .where(GateCaseRow.gate_id == gate.id, col(GateCaseRow.change) != before.change)
        .order_by(col(GateCaseRow.position))
    )
    case_ids = (await session.exec(moved)).all() if gate.verdict else []
    return Rescoring(
        **record.model_dump(include={"cases_added", "cases_removed", "cases_edited", "scorers_changed"}),
        verdict_before=record.verdict,
        deltas_before=record.deltas,
        cases_moved=len(case_ids),
        moved_cases=case_ids[:_MOST_LISTED],
    )
