"""From a request to queued work: validate, plan, store, enqueue. An estimate stops after the plan."""

from asyncio import to_thread
from collections.abc import Sequence

from sluicegate.backend import Backend
from sluicegate.envs.catalog import calls_per_turn, has_one_reply
from sluicegate.resources import Estimate
from sluicegate.scoring_plan import most_judge_calls
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import GateSpec, RescoreSpec, RunSpec, agent_json
from sluicegate.store.clock import time_at
from sluicegate.store.database import Session
from sluicegate.store.idempotency import RequestKey, earlier_result, write_once
from sluicegate.store.ids import id_at
from sluicegate.store.lifecycle import fetch
from sluicegate.store.tables import GateRow, RunRow
from sluicegate.store.tallies import read_tally
from sluicegate.telemetry.spans import submit_span
from sluicegate_api.planning.apps import uncounted_call_warnings
from sluicegate_api.planning.gate_plan import GatePlan, plan_gate
from sluicegate_api.planning.parts import part_request, store_parts, within_part
from sluicegate_api.planning.storing import Origin, gate_warnings, store_gate, store_run
from sluicegate_api.planning.validating import ValidWorkload, validate_gate, validate_rescoring, validate_run
from sluicegate_api.planning.workload import plan_workload

_CASES_READ_IN_A_REQUEST = 2000


async def submit_gate(backend: Backend, spec: GateSpec, key: RequestKey | None, by: str | None) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    plans = await _validate_and_plan(backend, spec)
    gate_id = id_at("gate", await time_at(backend.database))
    with submit_span("gate", gate_id) as traceparent:
        origin = Origin(gate_id, traceparent, by)
        gate_id = await write_once(
            backend.database,
            key,
            lambda s: store_parts(s, spec, plans, origin) if spec.parts else store_gate(s, plans[""], origin),
        )
        await enqueue_gate(backend, gate_id)
    return gate_id


async def _validate_and_plan(backend: Backend, spec: GateSpec) -> dict[str, GatePlan]:
    """By the name of the part, which is empty in a gate without any."""
    requests = {name: part_request(spec, part) for name, part in (spec.parts or {}).items()} or {"": spec}
    plans = {}
    for name, request in requests.items():
        with within_part(name or None):
            valid = await validate_gate(backend, request, name)
            # In a thread, as 100,000 cases take seconds, and users' own code runs here.
            plans[name] = await to_thread(plan_gate, backend.registry, valid)
    return plans


async def enqueue_gate(backend: Backend, gate_id: str) -> None:
    """Reading a large gate's stored scores is left to a worker, so that its caller isn't kept waiting."""
    async with backend.database.read() as session:
        gate = await fetch(session, GateRow, gate_id)
    is_small = gate.case_count <= _CASES_READ_IN_A_REQUEST
    for lane_id in (*gate.spec.get("parts", {}).values(), gate_id):
        await (backend.coordinator.start if is_small else backend.coordinator.notify)(lane_id)


async def submit_run(backend: Backend, spec: RunSpec, key: RequestKey | None, by: str | None) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    return await _submit(backend, await validate_run(backend, spec), spec.agent, None, key, by)


async def rescore_run(
    backend: Backend, source_id: str, spec: RescoreSpec, key: RequestKey | None, by: str | None
) -> str:
    if earlier := await earlier_result(backend.database, key):
        return earlier
    valid, source = await validate_rescoring(backend, source_id, spec)
    return await _submit(backend, valid, Agent.model_validate(source.spec["agent"]), source, key, by)


async def _submit(
    backend: Backend,
    valid: ValidWorkload,
    agent: Agent,
    source: RunRow | None,
    key: RequestKey | None,
    by: str | None,
) -> str:
    plan = await to_thread(plan_workload, backend.registry, valid)
    run_id = id_at("run", await time_at(backend.database))
    with submit_span("run", run_id) as traceparent:
        origin = Origin(run_id, traceparent, by)
        run_id = await write_once(backend.database, key, lambda s: store_run(s, plan, agent, origin, source))
        await backend.coordinator.start(run_id)
    return run_id


async def estimate_run(backend: Backend, spec: RunSpec) -> Estimate:
    plan = await to_thread(plan_workload, backend.registry, await validate_run(backend, spec))
    return Estimate(
        cases=len(plan.case_set.cases),
        max_episodes=plan.episode_count,
        max_calls=await to_thread(plan.most_calls, spec.agent),
        approval_within_reach=None,
        warnings=plan.warnings + uncounted_call_warnings([agent_json(spec.agent)], spec.limits.model_dump()),
    )


async def estimate_gate(backend: Backend, spec: GateSpec) -> Estimate:
    parts = {
        name: await _estimate(backend, p) for name, p in (await _validate_and_plan(backend, spec)).items()
    }
    return parts.get("") or Estimate(
        cases=sum(part.cases for part in parts.values()),
        max_episodes=sum(part.max_episodes for part in parts.values()),
        max_calls=sum(part.max_calls for part in parts.values()),
        approval_within_reach=all(part.approval_within_reach for part in parts.values()),
        warnings=[f"Part {name}: {warning}" for name, part in parts.items() for warning in part.warnings],
    )


async def _estimate(backend: Backend, planned: GatePlan) -> Estimate:
    rounds = planned.spec["policy"]["max_rounds"]
    in_rounds = rounds and rounds * len(planned.tags)
    async with backend.database.read() as session:
        episodes, calls = await _unplayed(
            session, [side.run for side in planned.sides if side.run], in_rounds
        )
        warnings = await gate_warnings(session, planned)
    playing = (side.agent for side in planned.sides if side.to_play)
    warnings = warnings + uncounted_call_warnings(playing, planned.spec["limits"])
    if plan := planned.plan:
        each = in_rounds or plan.episode_count
        for agent in filter(None, (side.to_play for side in planned.sides)):
            episodes += each
            calls += await to_thread(plan.most_calls, agent) * each // plan.episode_count
    if judging := planned.judging:
        calls += judging.most_calls(in_rounds or judging.repeats * len(planned.tags))
    return Estimate(
        cases=len(planned.tags),
        max_episodes=episodes,
        max_calls=calls,
        approval_within_reach=planned.out_of_reach is None,
        signals=planned.spec["policy"]["signals"],
        warnings=warnings,
    )


async def _unplayed(session: Session, runs: Sequence[RunRow], in_rounds: int | None) -> tuple[int, int]:
    """The episodes that stored runs still lack, and the most calls that those take.

    `in_rounds` is how many a side could need in all, under that rule.
    """
    episodes = calls = 0
    for run in {run.id: run for run in runs}.values():
        tally, stored = await read_tally(session, run.id), RunSpec.model_validate(run.spec)
        missing = tally.unfinished + int(tally["cancelled"]) + max((in_rounds or 0) - run.episode_count, 0)
        turns = 1 if has_one_reply(run.environment) else stored.limits.max_turns
        turns *= calls_per_turn(run.environment, run.spec["environment"]["options"])
        episodes, calls = episodes + missing, calls + missing * (turns + most_judge_calls(stored.scorers))
    return episodes, calls
