"""Makes the gate that scores an earlier one's plays by other targets or scorers."""

from asyncio import to_thread
from collections.abc import Collection
from dataclasses import replace

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict, InvalidInput, unknown_name
from sluicegate.core.values import JsonObject
from sluicegate.gates.rescoring import compare_requests, joined, why_held
from sluicegate.matching.matches import FORMAT
from sluicegate.specs.requests import EnvironmentSpec, GateSpec
from sluicegate.specs.reviews import GateRescoreSpec, RescoredPart
from sluicegate.stats.policy import Policy, Signal
from sluicegate.stats.signals import TASK, signals_of
from sluicegate.store.database import Session
from sluicegate.store.idempotency import RequestKey, earlier_result
from sluicegate.store.suites import all_cases
from sluicegate.store.tables import GateRow, ReviewedPlaysRow
from sluicegate_api.planning.gate_plan import GatePlan, plan_gate
from sluicegate_api.planning.reuse import with_stored_plays
from sluicegate_api.planning.validating import ValidGate, validate_gate
from sluicegate_api.planning.workload import plan_workload
from sluicegate_api.reopening.first_gate import FirstGate, FirstPart, amend, fetch_first, submit


async def rescore_gate(
    backend: Backend, gate_id: str, asked: GateRescoreSpec, key: RequestKey | None, by: str | None
) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    first = await fetch_first(backend, gate_id, "rescore")
    _check(first.gate, asked)
    specs = [await _request(backend, first, part, asked) for part in first.parts]
    planned = [await _plan(backend, first, *each) for each in zip(first.parts, specs, strict=True)]

    async def finish(session: Session, gate: GateRow) -> None:
        records = {plan.part: plan.record.rescoring for plan in planned if plan.record.rescoring}
        amend(gate, rescoring=joined(first.gate, records))
        reasons = [*map(why_held, records.values()), await _why_people_object(session, first)]
        if reason := next(filter(None, reasons), None):
            amend(gate, needs_override=reason)

    return await submit(backend, first, specs[0], planned, finish, key, by)


def _check(gate: GateRow, asked: GateRescoreSpec) -> None:
    names = gate.record.parts
    if gate.record.review_of:
        raise Conflict(
            f"people scored gate {gate.id}; rescore the one that they reviewed, {gate.record.review_of}"
        )
    if names and (asked.cases or asked.suite):
        raise InvalidInput(
            f"the gate has the parts {', '.join(names)}; give the cases of each", field="parts"
        )
    for name in sorted(asked.parts.keys() - names.keys()):
        raise InvalidInput(unknown_name("part", name, names), field="parts")


async def _why_people_object(session: Session, first: FirstGate) -> str | None:
    for part in first.parts:
        if reviewed := await session.get(ReviewedPlaysRow, part.plays):
            review = await session.get(GateRow, reviewed.gate_id)
            if review is None or review.verdict != "approve":
                return f"people were asked about these plays in {reviewed.gate_id}, and haven't approved them"
    return None


async def _request(backend: Backend, first: FirstGate, part: FirstPart, asked: GateRescoreSpec) -> GateSpec:
    own, stored = asked.parts.get(part.name or "", RescoredPart()), part.candidate.record
    cases: JsonObject = {"cases": own.cases or asked.cases, "suite": own.suite or asked.suite}
    if not any(cases.values()):
        async with backend.database.read() as session:
            kept = {"cases": await all_cases(session, part.candidate.suite_id)}
        cases = {"suite": stored.suite} if stored.suite else kept
    scorers = next((each for each in (own.scorers, asked.scorers) if each is not None), None)
    of_pairs = [scorer for scorer in part.gate.record.scorers if scorer.compares_sides]
    return GateSpec(
        **first.request(part, asked),
        **cases,
        baseline=part.baseline.record.agent,
        candidate=stored.agent,
        environment=_environment(stored.environment, own.environment or asked.environment),
        scorers=[*stored.scorers, *of_pairs] if scorers is None else scorers,
        repeats=min(stored.repeats, part.baseline.record.repeats),
        policy=part.gate.record.policy,
    )


def _environment(stored: EnvironmentSpec, given: EnvironmentSpec | None) -> EnvironmentSpec:
    if given is None:
        return stored
    if given.name != stored.name:
        raise InvalidInput(
            f"the plays are from {stored.name}, and another environment takes a new gate", field="environment"
        )
    return EnvironmentSpec(name=stored.name, options=stored.options | given.options)


async def _plan(backend: Backend, first: FirstGate, part: FirstPart, spec: GateSpec) -> GatePlan:
    valid = await validate_gate(backend, spec, part.name)
    runs = (part.baseline, part.candidate)
    sides = [replace(side, plays_from=run) for side, run in zip(valid.sides, runs, strict=True)]
    valid = replace(valid, sides=first.with_deployment(sides))
    planned = await with_stored_plays(backend, await to_thread(_plan_signals, backend, part, valid))
    assert planned.case_set is not None
    async with backend.database.read() as session:
        changes = await compare_requests(
            session,
            part.gate,
            part.candidate,
            planned.record,
            planned.case_set.cases,
            planned.reuse.found["candidate"],
        )
    return replace(planned, record=planned.record.replacing(rescoring=changes))


def _plan_signals(backend: Backend, part: FirstPart, valid: ValidGate) -> GatePlan:
    assert valid.workload is not None
    listed = [scorer.name for scorer in valid.spec.scorers]
    before = {*part.candidate.score_sources, *(scorer.name for scorer in part.gate.record.scorers)}
    after = {*plan_workload(backend.registry, valid.workload).score_sources, *listed}
    added = [name for name in (TASK, FORMAT, *listed) if name in after - before]
    policy = _with_scores(valid.spec.policy, before - after, added)
    spec = valid.spec.model_copy(update={"policy": policy})
    return plan_gate(backend.registry, backend.config, replace(valid, spec=spec))


def _with_scores(policy: Policy, dropped: Collection[str], added: Collection[str]) -> Policy:
    """A signal goes with its scorer, and a new scorer decides by the default margin."""
    signals = [signal for signal in signals_of(policy) if signal.score not in dropped]
    signals += [Signal(score=name) for name in added]
    if all(signal.advisory for signal in signals):
        raise InvalidInput("no score would be left to decide", field="scorers")
    return policy.model_copy(update={"signals": signals})
