"""Turns a plan into rows, within the caller's transaction."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sluicegate.core.values import JsonObject
from sluicegate.gates.showing.gates import earlier_gates
from sluicegate.gates.sides.protocol import GateSide
from sluicegate.gates.sides.result_texts import stored_texts
from sluicegate.gates.sides.sampling import paired_seed_of
from sluicegate.lanes.lifecycle import fetch
from sluicegate.runs.rescoring.rows import Source, add_copy, add_rescoring
from sluicegate.runs.reuse.finding import FoundPlays
from sluicegate.runs.rows import add_run, driven_by
from sluicegate.specs.agent import Agent
from sluicegate.specs.records import RunRecord
from sluicegate.store.bulk import insert_rows
from sluicegate.store.clock import id_in
from sluicegate.store.database import Session
from sluicegate.store.suites import add_suite
from sluicegate.store.tables import GateCaseRow, GateRow, RunRow
from sluicegate_api.planning.gate_plan import GatePlan
from sluicegate_api.planning.validating import CaseSet
from sluicegate_api.planning.workload import Plan


class Origin(NamedTuple):
    """The run or gate that a request makes, its trace, and who sent it."""

    lane_id: str
    traceparent: str
    created_by: str | None


async def store_run(
    session: Session,
    plan: Plan,
    agent: Agent,
    origin: Origin,
    source: Source | None,
    found: FoundPlays | None,
) -> str:
    paired_seed = (
        source.run.record.paired_seed if source else getattr(plan.valid.workload, "paired_seed", None)
    )
    record = plan.run_record(agent, paired_seed)
    run = _run_row(
        plan, record, await _suite_id(session, plan.case_set), id=origin.lane_id, **origin._asdict()
    )
    if source is None:
        await add_run(
            session, run, [case.id for case in plan.case_set.cases], found.source_ids if found else None
        )
    else:
        await add_rescoring(session, run, *source)
    return run.id


def gate_row(planned: GatePlan, origin: Origin) -> GateRow:
    baseline, candidate = planned.sides
    return GateRow(
        id=origin.lane_id,
        spec=planned.record.stored(),
        labels=planned.record.labels,
        policy=planned.record.policy.model_dump(mode="json"),
        baseline_name=baseline.name,
        candidate_name=candidate.name,
        candidate_agent=candidate.agent,
        case_count=len(planned.tags),
        fingerprint=planned.fingerprint,
        deployment=baseline.deployment.name if baseline.deployment else None,
        deployment_revision=baseline.deployment.revision if baseline.deployment else None,
        traceparent=origin.traceparent,
        created_by=origin.created_by,
    )


async def store_part(session: Session, planned: GatePlan, origin: Origin) -> GateRow:
    """A gate that plays its own cases: a plain one, or one of a gate's parts."""
    gate = gate_row(planned, origin)
    run_ids = await _store_sides(session, planned, gate)
    gate.baseline_run_id, gate.candidate_run_id = run_ids.get("baseline"), run_ids.get("candidate")
    gate.warnings, gate.reach_warning = await gate_warnings(session, planned), planned.out_of_reach
    for pair_plan in planned.pair_plans:
        await pair_plan.store(session, gate, planned.play_order)
    session.add(gate)
    await insert_rows(session, GateCaseRow, _case_rows(planned, gate.id))
    return gate


def _case_rows(planned: GatePlan, gate_id: str) -> Iterator[JsonObject]:
    """Without the columns that this gate leaves empty, as there may be many rows."""
    given = [side for side in planned.sides if side.results]
    for position, (case_id, tags) in enumerate(planned.tags.items()):
        row: JsonObject = {"gate_id": gate_id, "position": position, "case_id": case_id, "tags": tags}
        if planned.copies:
            row["copies"] = planned.copies.get(case_id)
        if given:
            row["texts"] = _texts(planned, case_id)
            row |= {
                f"{side.role}_scores": _given_scores(side, planned.with_copies(case_id)) for side in given
            }
        yield row


def _given_scores(side: GateSide, case_ids: Sequence[str]) -> list[dict[str, float]] | None:
    if side.results is None:
        return None
    return [scores for case_id in case_ids for scores in side.results.repeats[case_id]]


def _texts(planned: GatePlan, case_id: str) -> JsonObject | None:
    cases = planned.with_copies(case_id)
    given = {side.role: side.results.texts for side in planned.sides if side.results}
    return stored_texts(
        {role: [one for case in cases for one in texts[case]] for role, texts in given.items()}
    )


async def gate_warnings(session: Session, planned: GatePlan) -> list[str]:
    earlier = await earlier_gates(session, planned.fingerprint, planned.record.environment)
    decided = [await fetch(session, GateRow, gate.id) for gate in earlier if gate.verdict]
    listed = ", ".join([f"{gate.id} ({gate.verdict})" for gate in decided if _was_a_try(gate, planned)][:3])
    again = f"This pair was gated before: {listed}. Trying until one approves voids the error rate."
    return [*planned.warnings, again] if listed else planned.warnings


def _was_a_try(earlier: GateRow, planned: GatePlan) -> bool:
    """Whether the planned gate gives the candidate a second chance at what the earlier one asked."""
    decision = earlier.decided
    if earlier.id in planned.reuse.repeated:
        return False
    if earlier.parent_id is not None and earlier.verdict == "approve":
        return False  # It is played again for the sake of another part.
    if earlier.verdict == "inconclusive" and not earlier.record.parts:
        advised_rounds = any(remedy.action == "use_rounds" for remedy in decision.remedies)
        has_compared = any(signal.delta is not None for signal in decision.signals)
        return has_compared and not (advised_rounds and planned.record.policy.replays)
    return True


async def _store_sides(session: Session, planned: GatePlan, gate: GateRow) -> dict[str, str]:
    """Each side's run id. A side that has yet to play gets a new run, in the gate's order."""
    run_ids = {side.role: side.run.id for side in planned.sides if side.run}
    if planned.case_set is None or not (planned.plan or planned.rescorings):
        return run_ids
    suite_id = await _suite_id(session, planned.case_set)
    for side in planned.sides:
        if rescoring := planned.rescorings.get(side.role):
            run_ids[side.role] = await add_copy(session, rescoring, gate, suite_id)
        elif side.to_play:
            plan = planned.side_plans[side.role]
            record = plan.run_record(side.to_play, paired_seed_of(planned.record.policy))
            record = record.replacing(webhook=None)  # The caller asked to hear of the gate.
            if (found := planned.reuse.found.get(side.role)) is None and record.reuse:
                record = record.replacing(reuse=None)
            run = _run_row(plan, record, suite_id, id=await id_in(session, "run"), **driven_by(gate))
            if found:  # Rounds that are stored come with it.
                run.episode_count = max(run.episode_count, found.repeats * len(planned.case_set.cases))
            await add_run(session, run, planned.play_order, found.source_ids if found else None)
            run_ids[side.role] = run.id
    return run_ids


async def _suite_id(session: Session, case_set: CaseSet) -> str:
    suite = case_set.suite or await add_suite(
        session, case_set.cases, case_set.digest, images=case_set.images
    )
    return suite.id


def _run_row(plan: Plan, record: RunRecord, suite_id: str, **origin: Any) -> RunRow:
    return RunRow(
        **origin,
        model=record.agent.name,
        environment=plan.valid.profile.environment.name,
        spec=record.stored(),
        labels=plan.valid.workload.labels,
        warnings=plan.warnings,
        suite_id=suite_id,
        episode_count=plan.episode_count,
        score_sources=plan.score_sources,
    )
