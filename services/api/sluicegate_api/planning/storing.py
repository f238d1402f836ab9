"""Turns a plan into rows, within the caller's transaction."""

from typing import Any, NamedTuple

from sluicegate.core.values import JsonObject
from sluicegate.score_versions import is_free_match
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import agent_json
from sluicegate.store.bulk import insert_rows
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session
from sluicegate.store.gates import earlier_gates
from sluicegate.store.ids import id_at
from sluicegate.store.lifecycle import fetch
from sluicegate.store.rescorings import inherit_errors
from sluicegate.store.runs import add_run, case_order_of
from sluicegate.store.suites import add_suite
from sluicegate.store.tables import GateCaseRow, GateRow, RunRow
from sluicegate_api.planning.gate_plan import GatePlan
from sluicegate_api.planning.old_matches import Rematch
from sluicegate_api.planning.workload import Plan


class Origin(NamedTuple):
    """The run or gate that a request makes, its trace, and who sent it."""

    lane_id: str
    traceparent: str
    created_by: str | None


async def store_run(session: Session, plan: Plan, agent: Agent, origin: Origin, source: RunRow | None) -> str:
    run = _run_row(plan, agent, await _suite_id(session, plan), id=origin.lane_id, **origin._asdict())
    order = [case.id for case in plan.case_set.cases]
    _set_seed(
        run, source.spec.get("paired_seed") if source else getattr(plan.valid.workload, "paired_seed", None)
    )
    if source is not None:
        # It may have more episodes than its spec asks for, from a gate's rounds.
        run.episode_count = (await fetch(session, RunRow, source.id, lock=True)).episode_count
        run.source_run_id, order = source.id, await case_order_of(session, source.id)
        if (task := source.score_sources.get("task")) and not is_free_match("task", task):
            # It is copied, so it stays the work of the version that played.
            run.score_sources = {**run.score_sources, "task": task}
    await add_run(session, run, order)
    return run.id


def gate_row(planned: GatePlan, origin: Origin) -> GateRow:
    baseline, candidate = planned.sides
    return GateRow(
        id=origin.lane_id,
        spec=planned.spec,
        labels=planned.spec["labels"],
        policy=planned.spec["policy"],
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


async def store_gate(session: Session, planned: GatePlan, origin: Origin) -> str:
    gate, run_ids = gate_row(planned, origin), await _store_sides(session, planned, origin)
    gate.baseline_run_id, gate.candidate_run_id = run_ids.get("baseline"), run_ids.get("candidate")
    gate.warnings = await gate_warnings(session, planned)
    if planned.judging:
        now, suite_id = await time_in(session), (await fetch(session, RunRow, run_ids["baseline"])).suite_id
        ids, place = [id_at("run", now), id_at("run", now)], {"suite_id": suite_id, "gate_id": gate.id}
        judging = await planned.judging.store(session, [*planned.tags], ids, **place, **origin._asdict())
        gate.spec = gate.spec | {"judging": judging}
    session.add(gate)
    rows = (
        {"gate_id": gate.id, "position": position, "case_id": case_id, "tags": tags}
        | {"texts": _texts(planned, case_id)}
        | {f"{side.role}_scores": side.results and side.results.repeats[case_id] for side in planned.sides}
        for position, (case_id, tags) in enumerate(planned.tags.items())
    )
    await insert_rows(session, GateCaseRow, rows)
    return gate.id


def _texts(planned: GatePlan, case_id: str) -> dict[str, str] | None:
    """What the files of results say of a case, by the fields of `GateCase`."""
    texts: dict[str, str] = {}
    for side in planned.sides:
        if side.results and (found := side.results.texts.get(case_id)):
            named = zip(("input", f"{side.role}_reply"), found, strict=True)
            texts |= {name: text for name, text in named if text}
    return texts or None


async def store_rematch(session: Session, rematch: Rematch, origin: Origin) -> str:
    """The stored run stays as it is, and the gate drives a copy. Returns the copy's id."""
    run = rematch.run
    copy = RunRow(
        **run.model_dump(include={"model", "environment", "labels", "suite_id", "episode_count"}),
        **await _driven_by(session, origin),
        spec={**run.spec, "webhook": None},
        score_sources=rematch.score_sources,
        warnings=[*run.warnings, rematch.warning],
        source_run_id=run.id,
    )
    await add_run(session, copy, await case_order_of(session, run.id))
    return copy.id


async def gate_warnings(session: Session, planned: GatePlan) -> list[str]:
    earlier = await earlier_gates(session, planned.fingerprint, planned.spec["environment"])
    listed = ", ".join([f"{gate.id} ({gate.verdict})" for gate in earlier if gate.verdict][:3])
    again = f"This pair was gated before: {listed}. Trying until one approves voids the error rate."
    return [*planned.warnings, again] if listed else planned.warnings


async def _store_sides(session: Session, planned: GatePlan, origin: Origin) -> dict[str, str]:
    """Each side's run id. A side that has yet to play gets a new run, in the gate's order."""
    run_ids = {side.role: side.run.id for side in planned.sides if side.run}
    suite_id = await _suite_id(session, planned.plan) if planned.plan else ""
    for side in planned.sides:
        if rematch := planned.rematches.get(side.role):
            run_ids[side.role] = await store_rematch(session, rematch, origin)
            await inherit_errors(session, run_ids[side.role], rematch.run.id)
        elif planned.plan and side.to_play:
            run = _run_row(planned.plan, side.to_play, suite_id, **await _driven_by(session, origin))
            run.spec["webhook"] = None  # The caller asked to hear of the gate.
            policy = planned.spec["policy"]
            _set_seed(run, policy["seed"] if policy["paired_seeds"] else None)
            await add_run(session, run, planned.tags)
            run_ids[side.role] = run.id
    return run_ids


def _set_seed(run: RunRow, paired_seed: int | None) -> None:
    if paired_seed is not None:
        run.spec["paired_seed"] = paired_seed


async def _driven_by(session: Session, gate: Origin) -> JsonObject:
    return {"id": id_at("run", await time_in(session)), "gate_id": gate.lane_id, **gate._asdict()}


async def _suite_id(session: Session, plan: Plan) -> str:
    case_set = plan.case_set
    return (case_set.suite or await add_suite(session, case_set.cases, case_set.digest)).id


def _run_row(plan: Plan, agent: Agent, suite_id: str, **origin: Any) -> RunRow:
    spec = plan.spec()
    scorers = [scorer for scorer in spec["scorers"] if scorer["type"] != "pairwise"]  # That is the gate's.
    return RunRow(
        **origin,
        model=agent.name,
        environment=plan.valid.profile.environment.name,
        spec={**spec, "scorers": scorers, "agent": agent_json(agent)},
        labels=plan.valid.workload.labels,
        warnings=plan.warnings,
        suite_id=suite_id,
        episode_count=plan.episode_count,
        score_sources=plan.score_sources,
    )
