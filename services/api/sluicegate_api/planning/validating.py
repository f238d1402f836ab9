"""The first step of a request: look up what it names, and refuse what it may not call or pay for."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sluicegate.backend import Backend
from sluicegate.core.case import Case, with_ids
from sluicegate.core.copies import originals_of
from sluicegate.core.errors import Conflict, InvalidInput, NotFound
from sluicegate.core.images import Image, take_images
from sluicegate.core.scoring.pair_costs import GatePrices
from sluicegate.core.values import JsonObject, Spec
from sluicegate.envs.catalog import BUILT_IN, DEFAULT, implied_environment, profile_of
from sluicegate.envs.profile import Profile
from sluicegate.gates.own_runs import fetch_callers_run
from sluicegate.gates.pairwise.plan import pairwise_among, refuse_pairwise
from sluicegate.gates.sides.catalog import SIDE_KINDS, SideKinds
from sluicegate.gates.sides.protocol import GateSide, Place
from sluicegate.registry import blamed_on
from sluicegate.runs.copies import originals_for, originals_in_runs
from sluicegate.runs.rescoring.plan import OTHER_CASES, Rescoring, plan_rescoring
from sluicegate.scorers.kind import Surroundings
from sluicegate.scorers.settling import scorers_with_defaults, settled_options, settled_scorers
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import (
    EnvironmentSpec,
    GateSpec,
    RescoreSpec,
    RunSpec,
    Workload,
)
from sluicegate.store.database import Session
from sluicegate.store.suites import all_cases, cases_digest, find_suite
from sluicegate.store.tables import ACTIVE, RunRow, SuiteRow
from sluicegate_api.planning import baseline_options
from sluicegate_api.planning.prices import plan_prices, require_prices
from sluicegate_api.planning.spending import check_spending, check_stored_run
from sluicegate_api.webhooks.receivers import check_callers_webhook

_ONLY_IN_A_GATE = "compares two sides, so only a gate can have one"


@dataclass(frozen=True, slots=True)
class CaseSet:
    cases: Sequence[Case]
    digest: str
    originals: Mapping[str, str]
    """For each copy's id, that of the first case that it can't be told from."""
    suite: SuiteRow | None = None
    """Set if they are stored already."""
    images: Mapping[str, Image] = field(default_factory=dict)
    """Those that came with them, by digest."""

    @classmethod
    def new(cls, cases: Sequence[Case]) -> "CaseSet":
        numbered, images = take_images(with_ids(cases))
        return cls(numbered, cases_digest(numbered), originals_of(numbered), images=images)

    @classmethod
    async def of_suite(cls, session: Session, suite_id: str) -> "CaseSet":
        suite = await session.get_one(SuiteRow, suite_id)
        cases = await all_cases(session, suite_id)
        return cls(cases, suite.digest, await asyncio.to_thread(originals_of, cases), suite)

    @property
    def distinct(self) -> list[Case]:
        return [case for case in self.cases if case.id not in self.originals]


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
class ValidGate:
    spec: GateSpec
    part: str | None
    """Its name, if it is one of a gate's named parts."""
    sides: Sequence[GateSide]
    case_set: CaseSet | None
    workload: ValidWorkload | None
    """Set if a side has yet to play."""
    prices: GatePrices | None
    """Set if a signal compares the sides' costs."""
    rescorings: Mapping[str, Rescoring]
    """By role, for stored runs whose plays are scored again."""
    baseline_workload: ValidWorkload | None = None
    """Set if the baseline has yet to play, with options of its own."""


async def validate_run(backend: Backend, spec: RunSpec) -> ValidWorkload:
    refuse_pairwise(spec.scorers, _ONLY_IN_A_GATE)
    return await _workload(backend, spec, await _named_cases(backend, spec), {"agent": spec.agent})


async def validate_rescoring(
    backend: Backend, run_id: str, spec: RescoreSpec
) -> tuple[ValidWorkload, RunRow]:
    refuse_pairwise(spec.scorers, _ONLY_IN_A_GATE)
    async with backend.database.read() as session:
        source = await fetch_callers_run(session, run_id)
        if source.status in ACTIVE:
            raise Conflict(f"run {run_id} hasn't ended; wait for it, or cancel it")
        case_set = await CaseSet.of_suite(session, source.suite_id)
    stored = source.record.request()
    given = dict(spec) | {"limits": {**spec.limits.model_dump(), "max_turns": stored.limits.max_turns}}
    if spec.cases and spec.suite:
        raise InvalidInput("give `cases` or `suite`, not both")
    if (spec.cases or spec.suite) and "scorers" not in spec.model_fields_set:
        given["scorers"] = stored.scorers
    workload = Workload(environment=stored.environment, repeats=stored.repeats, **given)
    case_set = await _named_cases(backend, workload) or case_set
    valid = await _workload(backend, workload, case_set, {}, played=[stored.agent])
    return replace(valid, agents=[stored.agent]), source


async def validate_gate(
    backend: Backend, spec: GateSpec, part: str | None = None, kinds: SideKinds = SIDE_KINDS
) -> ValidGate:
    case_set = await _named_cases(backend, spec)
    async with backend.database.read() as session:
        given = {"baseline": spec.baseline, "candidate": spec.candidate}
        sides = [await kinds[type(side)](session, side, Place(role, part)) for role, side in given.items()]
        runs = {side.role: side.run for side in sides if side.run}
        if runs and case_set is None:
            case_set = await CaseSet.of_suite(session, next(iter(runs.values())).suite_id)
    rescorings = {
        role: rescoring
        for role, run in runs.items()
        if case_set and (rescoring := await _rescoring(backend, spec, case_set, run, f"{role}.run"))
    }
    check_callers_webhook(backend.settings, spec.webhook)
    _check_sides(spec, sides)
    if spec.baseline_options:
        baseline_options.check_sides(sides, spec.baseline_options)
    for role, run in runs.items():
        if run.status != "completed" or spec.policy.rule == "rounds":
            await check_stored_run(backend, run.record, spec.limits.max_cost_usd, role)
        elif role == "candidate":  # Its judges may be shown decoys.
            await check_stored_run(
                backend, run.record.replacing(webhook=None), spec.limits.max_cost_usd, None
            )
    workload = baseline_workload = None
    if agents := {side.role: side.to_play for side in sides if side.to_play}:
        stored = next(iter(runs.values()), None)
        filled_in = _with_settings_of(stored, spec) if stored else spec
        workload = await _workload(backend, filled_in, case_set, agents, stored)
        if spec.baseline_options and "baseline" in agents:
            baseline_workload = await _with_own_options(backend, workload, spec.baseline_options, agents)
    elif _scores_only_pairs(spec):
        await check_spending(backend, spec, {}, {}, spec.limits.max_cost_usd)
    elif spec.scorers:
        raise InvalidInput(
            "neither side plays here, so nothing would be scored; rescore the runs", field="scorers"
        )
    if case_set and workload is None:
        records = [run.record for run in runs.values()]
        case_set = replace(
            case_set, originals=await asyncio.to_thread(originals_in_runs, case_set.cases, records)
        )
    if not spec.baseline_options:
        _check_shown_alike(sides, workload)
    cases = case_set.cases if case_set else ()
    prices = await plan_prices(backend, spec, agents, runs, cases, workload.workload if workload else None)
    return ValidGate(spec, part, sides, case_set, workload, prices, rescorings, baseline_workload)


async def _with_own_options(
    backend: Backend, valid: ValidWorkload, own: JsonObject, agents: Mapping[str, Agent]
) -> ValidWorkload:
    environment = baseline_options.baseline_environment(valid.environment, valid.workload.environment, own)
    workload = valid.workload.model_copy(update={"environment": environment})
    with baseline_options.for_the_baseline():
        return await _workload(backend, workload, valid.case_set, agents)


async def _rescoring(
    backend: Backend, spec: GateSpec, case_set: CaseSet, run: RunRow, field: str
) -> Rescoring | None:
    """How a stored run must be scored again to be this gate's side, if it must."""
    played = None
    async with backend.database.read() as session:
        if (await session.get_one(SuiteRow, run.suite_id)).digest != case_set.digest:
            if spec.cases is None and spec.suite is None:  # Nothing says which run's targets are right.
                raise InvalidInput(f"{OTHER_CASES}; give the gate `cases` or a `suite`", field=field)
            played = await all_cases(session, run.suite_id)
    try:
        return await asyncio.to_thread(
            plan_rescoring, backend.registry, run, case_set.cases, played, spec.policy
        )
    except InvalidInput as error:
        raise InvalidInput(error.message, field=field) from None


def _check_shown_alike(sides: Sequence[GateSide], workload: ValidWorkload | None) -> None:
    """Whatever scores them, two models that weren't shown the same can't be compared."""
    if not all(side.agent and Agent.model_validate(side.agent).kind == "model" for side in sides):
        return
    environments = [side.run.record.environment for side in sides if side.run]
    if workload:
        own = EnvironmentSpec(**workload.environment)
        environments = [side.run.record.environment if side.run else own for side in sides]
    baseline, candidate = environments
    if baseline.name == candidate.name and baseline.name in BUILT_IN:
        BUILT_IN[baseline.name].check_alike(baseline.options, candidate.options)


def _scores_only_pairs(spec: GateSpec) -> bool:
    return bool(spec.scorers) and all(scorer.compares_sides for scorer in spec.scorers)


def _check_sides(spec: GateSpec, sides: Sequence[GateSide]) -> None:
    if any(side.results for side in sides):
        refuse_pairwise(spec.scorers, "needs both sides' episodes, which results lack")
    pairwise_among(spec.scorers)  # It refuses a second one.
    if all(side.is_logged for side in sides):
        raise InvalidInput(
            "is logged as the baseline is, so both would give the same replies", field="candidate"
        )


async def _workload(
    backend: Backend,
    workload: Workload,
    case_set: CaseSet | None,
    agents: Mapping[str, Agent],
    beside: RunRow | None = None,
    played: Sequence[Agent] = (),
) -> ValidWorkload:
    """`beside` is the stored run that it will be compared with. It rescores the plays of `played`."""
    chosen = workload.environment or EnvironmentSpec(
        name=implied_environment(case_set.cases if case_set else (), {}) or DEFAULT
    )
    profile, given = profile_of(backend.registry.environment(chosen.name)), chosen.options
    if isinstance(workload, GateSpec) and case_set is None:
        given = profile.options_for_gate(given)
    if beside is not None and beside.environment == chosen.name:
        given = profile.options_beside(beside.record.environment.options, given)
    with blamed_on(profile.environment):
        options = await asyncio.to_thread(profile.read_options, given)
    if case_set:
        environment, players = EnvironmentSpec(name=chosen.name, options=given), [*agents.values(), *played]
        originals = await asyncio.to_thread(
            originals_for, case_set.cases, environment, workload.scorers, players
        )
        case_set = replace(case_set, originals=originals)
    # Five cases that were copied 40 times aren't five classes.
    distinct = case_set.distinct if case_set else []
    earlier = beside.record.scorers if beside else []
    surroundings = Surroundings(distinct, profile.offers_actions(options, distinct), backend.registry.scorers)
    scorers = scorers_with_defaults(workload.scorers, surroundings, earlier)
    workload = workload.model_copy(update={"scorers": scorers}) if scorers else workload
    if case_set and agents:  # A rescoring keeps the options that its source was played with.
        options = await asyncio.to_thread(settled_options, profile, options, distinct, workload.scorers)
    valid = ValidWorkload(workload, profile, options, case_set, [*agents.values()])
    if case_set:
        scorers = await asyncio.to_thread(settled_scorers, workload.scorers, distinct, earlier)
        valid = replace(valid, workload=workload.model_copy(update={"scorers": scorers}))
    await check_spending(backend, workload, valid.environment, agents, workload.limits.max_cost_usd)
    if any(scorer.needs_prices for scorer in workload.scorers):
        await require_prices(backend, agents, case_set.cases if case_set else ())
    return valid


async def _named_cases(backend: Backend, workload: Workload) -> CaseSet | None:
    if workload.cases is not None:
        return await asyncio.to_thread(CaseSet.new, workload.cases)
    if workload.suite is None:
        return None
    async with backend.database.read() as session:
        try:
            return await CaseSet.of_suite(session, (await find_suite(session, workload.suite)).id)
        except NotFound as error:
            raise InvalidInput(str(error), field="suite") from None


def _with_settings_of(run: RunRow, spec: GateSpec) -> GateSpec:
    """The request, with what it leaves out taken from a stored run."""
    stored = run.record.request()
    inherited = {name: getattr(stored, name) for name in {"scorers", "repeats"} - spec.model_fields_set}
    if _scores_only_pairs(spec):
        inherited["scorers"] = [*spec.scorers, *stored.scorers]
    if spec.environment is None or (
        spec.environment.name == run.environment and not spec.environment.options
    ):
        inherited["environment"] = stored.environment
    if "max_turns" not in spec.limits.model_fields_set:
        inherited["limits"] = spec.limits.model_copy(update={"max_turns": stored.limits.max_turns})
    return spec.model_copy(update=inherited)
