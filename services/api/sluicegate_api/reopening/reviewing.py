"""Makes the gate in which people score an earlier one's plays."""

from asyncio import to_thread
from dataclasses import replace

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict
from sluicegate.gates.reviews.agreeing import comparable_scores
from sluicegate.gates.reviews.plan import QUESTIONS, people_decide, with_people
from sluicegate.specs.requests import GateSpec, RunSide
from sluicegate.specs.reviews import ReviewedGateSpec, ReviewRecord, ReviewSpec
from sluicegate.stats.signals import HUMAN, TASK, signals_of
from sluicegate.store.database import Session
from sluicegate.store.idempotency import RequestKey, earlier_result
from sluicegate.store.tables import GateRow, ReviewedPlaysRow
from sluicegate_api.planning.gate_plan import plan_gate
from sluicegate_api.planning.validating import validate_gate
from sluicegate_api.reopening.first_gate import FirstGate, FirstPart, amend, fetch_first, submit


async def review_gate(
    backend: Backend, gate_id: str, asked: ReviewSpec, key: RequestKey | None, by: str | None
) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    first = await fetch_first(backend, gate_id, "review")
    specs = [_request(first, part, asked) for part in first.parts]
    if not any(people_decide(spec.policy) for spec in specs):
        raise Conflict(
            f"neither `task` nor a judge decides in gate {gate_id}, so people would decide nothing"
        )
    plans = []
    for part, spec in zip(first.parts, specs, strict=True):
        valid = await validate_gate(backend, spec, part.name)
        valid = replace(valid, sides=first.with_deployment(valid.sides))
        plans.append(await to_thread(plan_gate, backend.registry, backend.config, valid))

    async def finish(session: Session, gate: GateRow) -> None:
        amend(gate, review_of=gate_id)
        for plays in sorted({part.plays for part in first.parts}):
            if before := await session.get(ReviewedPlaysRow, plays):
                amend(gate, needs_override=f"people were asked about these plays before, in {before.gate_id}")
            else:
                session.add(ReviewedPlaysRow(key=plays, gate_id=gate.id))

    return await submit(backend, first, specs[0], plans, finish, key, by)


def _request(first: FirstGate, part: FirstPart, asked: ReviewSpec) -> GateSpec:
    """A part in which people would decide nothing is only read again."""
    record, judge = part.gate.record, part.gate.record.pairwise
    scorers = [scorer for run in (part.baseline, part.candidate) for scorer in run.record.scorers]
    judged = {name for scorer in scorers if not scorer.is_free for name in scorer.score_names}
    replaced = {TASK, HUMAN, *judged, *([judge.name] if judge else [])}
    fields = first.request(part, asked) | {
        "baseline": RunSide(run=part.baseline.id),
        "candidate": RunSide(run=part.candidate.id),
        "policy": with_people(record.policy, replaced, asked.mode),
    }
    if not any(signal.score in replaced for signal in signals_of(record.policy)):
        return GateSpec(**fields)
    review = ReviewRecord(
        of=part.gate.id,
        mode=asked.mode,
        question=asked.question or QUESTIONS[asked.mode],
        compared=comparable_scores(part.candidate),
        preference=judge.name if judge else None,
        preference_run_id=judge.pairs_run_id if judge else None,
    )
    return ReviewedGateSpec(**fields, review=review)
