"""The first step of a request: look up what it names, and refuse what it may not call or pay for."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sluicegate.backend import Backend
from sluicegate.core.case import Case, with_ids
from sluicegate.core.errors import Conflict, InvalidInput, NotFound
from sluicegate.core.gate import ResultSet
from sluicegate.core.scoring.matching.matches import is_blank
from sluicegate.core.scoring.usage import COST
from sluicegate.core.values import JsonObject, Spec
from sluicegate.envs.catalog import DEFAULT, implied_environment, profile_of
from sluicegate.envs.profile import Profile
from sluicegate.registry import blamed_on
from sluicegate.scoring_plan import judge_agents
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import (
    DeploymentSide,
    EnvironmentSpec,
    GateBaselineSide,
    GateSpec,
    RescoreSpec,
    ResultsSide,
    RunSide,
    RunSpec,
    Side,
    Workload,
    agent_json,
)
from sluicegate.store.database import Session
from sluicegate.store.deployments import current_change
from sluicegate.store.judging import refuse_judging
from sluicegate.store.lifecycle import fetch
from sluicegate.store.suites import all_cases, cases_digest, find_suite
from sluicegate.store.tables import ACTIVE, DeploymentChangeRow, GateRow, RunRow, SuiteRow
from sluicegate_api.planning.judging import pairwise_among
from sluicegate_api.planning.spending import check_spending, check_stored_run
from sluicegate_api.planning.usage import require_costs, require_prices
from sluicegate_api.webhooks.receivers import check_callers_webhook

_ONLY_IN_A_GATE = "compares two sides, so only a gate can have one"


@dataclass(frozen=True, slots=True)
class CaseSet:
    cases: Sequence[Case]
    digest: str
    suite: SuiteRow | None = None
    """Set if they are stored already."""

    @classmethod
    def new(cls, cases: Sequence[Case]) -> "CaseSet":
        numbered = with_ids(cases)
        return cls(numbered, cases_digest(numbered))

    @classmethod
    async def of_suite(cls, session: Session, suite_id: str) -> "CaseSet":
        suite = await session.get_one(SuiteRow, suite_id)
        return cls(await all_cases(session, suite_id), suite.digest, suite)


@dataclass(frozen=True, slots=True)
class ValidWorkload:
    workload: Workload
    profile: Profile
    options: Spec
    case_set: CaseSet | None
    """`None` stands for the environment's own cases."""
    agents: Sequence[Agent] = ()
    """Those whose episodes are scored."""

    @property
    def environment(self) -> JsonObject:
        """As it is stored, with every option pinned."""
        options = self.options.model_dump(mode="json", by_alias=True)
        return {"name": self.profile.environment.name, "options": options}


@dataclass(frozen=True, slots=True)
class GateSide:
    """Exactly one of `to_play`, `run` and `results` is set."""

    role: str
    name: str
    spec: JsonObject
    to_play: Agent | None = None
    deployment: DeploymentChangeRow | None = None
    run: RunRow | None = None
    results: ResultSet | None = None

    @property
    def agent(self) -> JsonObject | None:
        return agent_json(self.to_play) if self.to_play else self.run.spec["agent"] if self.run else None

    @property
    def is_logged(self) -> bool:
        return "logged" in (self.agent or {})


@dataclass(frozen=True, slots=True)
class ValidGate:
    spec: GateSpec
    sides: Sequence[GateSide]
    case_set: CaseSet | None
    workload: ValidWorkload | None
    """Set if a side has yet to play."""


async def validate_run(backend: Backend, spec: RunSpec) -> ValidWorkload:
    pairwise_among(spec.scorers, refusal=_ONLY_IN_A_GATE)
    return await _workload(backend, spec, await _named_cases(backend, spec), {"agent": spec.agent})


async def validate_rescoring(
    backend: Backend, run_id: str, spec: RescoreSpec
) -> tuple[ValidWorkload, RunRow]:
    pairwise_among(spec.scorers, refusal=_ONLY_IN_A_GATE)
    async with backend.database.read() as session:
        source = await fetch(session, RunRow, run_id)
        refuse_judging(source)
        if source.status in ACTIVE:
            raise Conflict(f"run {run_id} hasn't ended; wait for it, or cancel it")
        case_set = await CaseSet.of_suite(session, source.suite_id)
    stored = RunSpec.model_validate(source.spec)
    given = dict(spec) | {"limits": {**spec.limits.model_dump(), "max_turns": stored.limits.max_turns}}
    workload = Workload(environment=stored.environment, repeats=stored.repeats, **given)
    return replace(await _workload(backend, workload, case_set, {}), agents=[stored.agent]), source


async def validate_gate(backend: Backend, spec: GateSpec, part: str | None = None) -> ValidGate:
    case_set = await _named_cases(backend, spec)
    async with backend.database.read() as session:
        sides = [await _side(session, role, getattr(spec, role), part) for role in ("baseline", "candidate")]
        runs = {side.role: side.run for side in sides if side.run}
        for role, run in runs.items():
            case_set = case_set or await CaseSet.of_suite(session, run.suite_id)
            if (await session.get_one(SuiteRow, run.suite_id)).digest != case_set.digest:
                raise InvalidInput("this run's cases aren't the same as the gate's", field=f"{role}.run")
    check_callers_webhook(backend.settings, spec.webhook)
    _check_sides(spec, sides)
    for role, run in runs.items():
        if run.status != "completed" or spec.policy.rule == "rounds":
            await check_stored_run(backend, run.spec, spec.limits.max_cost_usd, role)
    workload = None
    if agents := {side.role: side.to_play for side in sides if side.to_play}:
        filled_in = _with_settings_of(next(iter(runs.values())), spec) if runs else spec
        workload = await _workload(backend, filled_in, case_set, agents)
    elif [scorer.type for scorer in spec.scorers] == ["pairwise"]:
        await check_spending(backend, spec, {}, {}, spec.limits.max_cost_usd)
    elif spec.scorers:
        raise InvalidInput(
            "neither side plays here, so nothing would be scored; rescore the runs", field="scorers"
        )
    if any(signal.score == COST and not signal.advisory for signal in spec.policy.signals or ()):
        await require_costs(backend, runs)
        if workload and all(scorer.name != COST for scorer in workload.workload.scorers):
            await require_prices(backend, agents, case_set.cases if case_set else ())
    return ValidGate(spec, sides, case_set, workload)


def _check_sides(spec: GateSpec, sides: Sequence[GateSide]) -> None:
    has_results = any(side.results for side in sides)
    pairwise_among(spec.scorers, refusal="needs both sides' episodes, which results lack" * has_results)
    if all(side.is_logged for side in sides):
        raise InvalidInput(
            "is logged as the baseline is, so both would give the same replies", field="candidate"
        )


async def _workload(
    backend: Backend, workload: Workload, case_set: CaseSet | None, agents: Mapping[str, Agent]
) -> ValidWorkload:
    chosen = workload.environment or EnvironmentSpec(
        name=implied_environment(case_set.cases if case_set else (), {}) or DEFAULT
    )
    profile, given = profile_of(backend.registry.environment(chosen.name)), chosen.options
    if isinstance(workload, GateSpec) and case_set is None:
        given = profile.options_for_gate(given)
    if case_set and judge_agents(workload.scorers) and all(is_blank(case.target) for case in case_set.cases):
        given = profile.options_without_targets(given)
    with blamed_on(profile.environment):
        valid = ValidWorkload(
            workload,
            profile,
            await asyncio.to_thread(profile.read_options, given),
            case_set,
            [*agents.values()],
        )
    await check_spending(backend, workload, valid.environment, agents, workload.limits.max_cost_usd)
    if any(scorer.type == "within" and COST in scorer.limits for scorer in workload.scorers):
        await require_prices(backend, agents, case_set.cases if case_set else ())
    return valid


async def _named_cases(backend: Backend, workload: Workload) -> CaseSet | None:
    if workload.cases is not None:
        return await asyncio.to_thread(CaseSet.new, workload.cases)
    if workload.suite is None:
        return None
    async with backend.database.read() as session:
        with _named_by("suite"):
            return await CaseSet.of_suite(session, (await find_suite(session, workload.suite)).id)


async def _side(session: Session, role: str, side: Side, part: str | None) -> GateSide:
    if isinstance(side, GateBaselineSide):
        with _named_by(f"{role}.baseline_of"):
            return await _baseline_of(session, role, side.baseline_of, part)
    if isinstance(side, RunSide):
        with _named_by(f"{role}.run"):
            run = await fetch(session, RunRow, side.run)
        refuse_judging(run)
        return GateSide(role, run.model, side.model_dump(), run=run)
    if isinstance(side, DeploymentSide):
        with _named_by(f"{role}.deployment"):
            change = await current_change(session, side.deployment)
        agent = Agent.model_validate(change.agent)
        return GateSide(role, agent.name, side.model_dump(), to_play=agent, deployment=change)
    if isinstance(side, ResultsSide):
        results = await asyncio.to_thread(ResultSet, side.results, role)
        return GateSide(role, side.name, {"results": None, "name": side.name}, results=results)
    return GateSide(role, side.name, agent_json(side), to_play=side)


async def _baseline_of(session: Session, role: str, gate_id: str, part: str | None) -> GateSide:
    """It stands for the deployment that the earlier gate's baseline stood for, as that was then."""
    whole = gate = await fetch(session, GateRow, gate_id)
    if parts := whole.spec.get("parts"):
        if part not in parts:
            raise NotFound(f"gate {gate_id} has the parts {', '.join(parts)}; give this gate the same")
        gate = await fetch(session, GateRow, parts[part])
    if gate.baseline_run_id is None:
        raise NotFound(f"the baseline of gate {gate_id} is a list of results, or its run was deleted")
    run = await fetch(session, RunRow, gate.baseline_run_id)
    change = await session.get(DeploymentChangeRow, (whole.deployment or "", whole.deployment_revision or 0))
    return GateSide(role, run.model, {"run": run.id, "baseline_of": gate_id}, deployment=change, run=run)


@contextmanager
def _named_by(field: str) -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        raise InvalidInput(str(error), field=field) from None


def _with_settings_of(run: RunRow, spec: GateSpec) -> GateSpec:
    """The request, with what it leaves out taken from a stored run."""
    stored = RunSpec.model_validate(run.spec)
    inherited = {name: getattr(stored, name) for name in {"scorers", "repeats"} - spec.model_fields_set}
    if [scorer.type for scorer in spec.scorers] == ["pairwise"]:
        inherited["scorers"] = [*spec.scorers, *stored.scorers]
    if spec.environment is None or (
        spec.environment.name == run.environment and not spec.environment.options
    ):
        inherited["environment"] = stored.environment
    if "max_turns" not in spec.limits.model_fields_set:
        inherited["limits"] = spec.limits.model_copy(update={"max_turns": stored.limits.max_turns})
    return spec.model_copy(update=inherited)
