"""The most that a request could use. It is validated and planned, but nothing is stored."""

from asyncio import to_thread
from collections.abc import Sequence

from sluicegate.backend import Backend
from sluicegate.envs.catalog import calls_per_turn, has_one_reply
from sluicegate.gates.decoys.plan import most_decoy_calls
from sluicegate.resources import Estimate
from sluicegate.runs.reuse.finding import FoundPlays
from sluicegate.scorers.plan import most_judge_calls
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import EnvironmentSpec, GateSpec, RunSpec
from sluicegate.store.database import Session
from sluicegate.store.tables import RunRow
from sluicegate.store.tallies import read_tally
from sluicegate.wording.agents import match_of
from sluicegate_api.planning.apps import uncounted_call_warnings
from sluicegate_api.planning.gate_plan import GatePlan
from sluicegate_api.planning.reuse import run_with_stored_plays
from sluicegate_api.planning.validating import validate_run
from sluicegate_api.planning.workload import Plan, plan_workload
from sluicegate_api.submitting.parts import plan_parts
from sluicegate_api.submitting.storing import gate_warnings


async def estimate_run(backend: Backend, spec: RunSpec) -> Estimate:
    plan = await to_thread(plan_workload, backend.registry, await validate_run(backend, spec))
    plan, found = await run_with_stored_plays(backend, plan)
    episodes, calls = await _to_play(plan, spec.agent, plan.episode_count, found)
    return Estimate(
        cases=len(plan.case_set.cases),
        match=match_of(EnvironmentSpec.model_validate(plan.valid.environment)),
        max_episodes=episodes,
        max_calls=calls,
        approval_within_reach=None,
        warnings=plan.warnings + uncounted_call_warnings([spec.agent], spec.limits),
    )


async def estimate_gate(backend: Backend, spec: GateSpec) -> Estimate:
    parts = {plan.part: await _estimate(backend, plan) for plan in await plan_parts(backend, spec)}
    if spec.parts is None:
        [only] = parts.values()
        return only
    return Estimate(
        cases=sum(part.cases for part in parts.values()),
        max_episodes=sum(part.max_episodes for part in parts.values()),
        max_calls=sum(part.max_calls for part in parts.values()),
        approval_within_reach=all(part.approval_within_reach for part in parts.values()),
        warnings=[f"Part {name}: {warning}" for name, part in parts.items() for warning in part.warnings],
    )


async def _estimate(backend: Backend, planned: GatePlan) -> Estimate:
    policy, played_cases = planned.record.policy, len(planned.play_order)
    in_rounds = policy.max_rounds and policy.max_rounds * played_cases
    async with backend.database.read() as session:
        episodes, calls = await _unplayed(
            session, [side.run for side in planned.sides if side.run], in_rounds
        )
        warnings = await gate_warnings(session, planned)
    playing = [side.to_play for side in planned.sides if side.to_play]
    warnings = [*warnings, *filter(None, [planned.out_of_reach])]
    warnings += uncounted_call_warnings(playing, planned.record.limits)
    if plan := planned.plan:
        each = in_rounds or plan.episode_count
        for side in planned.sides:
            if side.to_play:
                more = await _to_play(plan, side.to_play, each, planned.reuse.found.get(side.role))
                episodes, calls = episodes + more[0], calls + more[1]
    if candidate := planned.candidate_workload:
        calls += most_decoy_calls(policy, candidate)
    pairs = in_rounds or planned.shared_repeats * played_cases
    calls += sum(pair_plan.most_calls(pairs) for pair_plan in planned.pair_plans)
    return Estimate(
        cases=len(planned.tags),
        match=match_of(planned.record.environment),
        max_episodes=episodes,
        max_calls=calls,
        approval_within_reach=planned.out_of_reach is None,
        signals=[signal.model_dump(mode="json") for signal in policy.signals or ()],
        warnings=warnings,
    )


async def _to_play(plan: Plan, agent: Agent, episodes: int, found: FoundPlays | None) -> tuple[int, int]:
    """Those of `episodes` that aren't stored, and the most calls. A stored play may need judging."""
    stored = found.whole if found else 0
    calls = await to_thread(plan.most_calls, agent) * (episodes - stored) // plan.episode_count
    return episodes - stored, calls + stored * most_judge_calls(plan.valid.workload.scorers)


async def _unplayed(session: Session, runs: Sequence[RunRow], in_rounds: int | None) -> tuple[int, int]:
    """The episodes that stored runs still lack, and the most calls that those take.

    `in_rounds` is how many a side could need in all, under that rule.
    """
    episodes = calls = 0
    for run in {run.id: run for run in runs}.values():
        tally, stored = await read_tally(session, run.id), run.record
        missing = tally.unfinished + int(tally["cancelled"]) + max((in_rounds or 0) - run.episode_count, 0)
        turns = 1 if has_one_reply(run.environment) else stored.limits.max_turns
        turns *= calls_per_turn(run.environment, stored.environment.options)
        episodes, calls = episodes + missing, calls + missing * (turns + most_judge_calls(stored.scorers))
    return episodes, calls
