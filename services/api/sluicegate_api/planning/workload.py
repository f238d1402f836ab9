"""Settles what a request plays: its environment, cases and scores."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import ValidationError

from sluicegate.backend import Backend
from sluicegate.core.case import Case, with_ids
from sluicegate.core.episode.environment import Environment
from sluicegate.core.errors import InvalidInput, NotFound
from sluicegate.core.problems import invalid_input
from sluicegate.core.values import JsonObject, Spec, clean_json
from sluicegate.envs.release import ReleaseEnvironment
from sluicegate.registry import Registry, describe_exception
from sluicegate.scoring_plan import most_judge_calls, plan_scoring
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import MAX_EPISODES, EnvironmentSpec, Workload, agent_json
from sluicegate.store.database import Session
from sluicegate.store.ids import new_id
from sluicegate.store.suites import add_suite, all_cases, cases_digest, digest_of, find_suite
from sluicegate.store.tables import RunRow, SuiteRow

GATE_GENERATED_CASES = 600


@dataclass(frozen=True, slots=True)
class CaseSet:
    cases: Sequence[Case]
    digest: str
    suite: SuiteRow | None = None
    """Set if they are stored already."""

    @property
    def reference(self) -> str | None:
        return f"{self.suite.name}@{self.suite.version}" if self.suite and self.suite.name else None

    async def stored(self, session: Session) -> str:
        """The id of their suite."""
        return (self.suite or await add_suite(session, self.cases, self.digest)).id


@dataclass(frozen=True, slots=True)
class Plan:
    workload: Workload
    environment: type[Environment]
    options: Spec
    case_set: CaseSet
    score_sources: dict[str, JsonObject]
    warnings: list[str]

    @property
    def episode_count(self) -> int:
        return len(self.case_set.cases) * self.workload.repeats

    def spec(self) -> JsonObject:
        """The workload as it is stored, with everything pinned."""
        given = self.workload.model_dump(
            mode="json", include={"repeats", "scorers", "limits", "labels", "webhook"}
        )
        options = self.options.model_dump(mode="json", by_alias=True)
        environment = {"name": self.environment.name, "options": options}
        return {"environment": environment, "suite": self.case_set.reference, **given}

    def run_row(
        self, agent: Agent, *, suite_id: str, traceparent: str, by: str | None, run_id: str = ""
    ) -> RunRow:
        run_id = run_id or new_id("run")
        return RunRow(
            id=run_id,
            lane_id=run_id,
            model=agent.model,
            environment=self.environment.name,
            spec={**self.spec(), "agent": agent_json(agent)},
            labels=self.workload.labels,
            warnings=self.warnings,
            suite_id=suite_id,
            episode_count=self.episode_count,
            score_sources=self.score_sources,
            traceparent=traceparent,
            created_by=by,
        )

    def most_calls(self) -> int:
        """For one agent, if nothing has to be retried."""
        cases, max_turns = self.case_set.cases, self.workload.limits.max_turns
        if self.environment is ReleaseEnvironment:
            steps = (ReleaseEnvironment(self.options).reset(case)["remaining_steps"] for case in cases)
            turns = sum(min(limit, max_turns) for limit in steps)
        else:
            has_one_turn = not self.environment.actions and self.environment.name == "answer"
            turns = len(cases) * (1 if has_one_turn else max_turns)
        return turns * self.workload.repeats + self.episode_count * most_judge_calls(self.workload.scorers)


async def named_cases(backend: Backend, workload: Workload) -> CaseSet | None:
    """The cases that a request gives itself."""
    if workload.cases is not None:
        return await asyncio.to_thread(new_case_set, workload.cases)
    if workload.suite is None:
        return None
    async with backend.database.read() as session:
        try:
            return await stored_cases(session, await find_suite(session, workload.suite))
        except NotFound as error:
            raise InvalidInput(str(error), field="suite") from None


async def stored_cases(session: Session, suite: SuiteRow) -> CaseSet:
    return CaseSet(await all_cases(session, suite.id), suite.digest, suite)


def new_case_set(cases: Sequence[Case]) -> CaseSet:
    numbered = with_ids(cases)
    return CaseSet(numbered, cases_digest(numbered))


async def plan_workload(
    backend: Backend, workload: Workload, case_set: CaseSet | None, *, for_gate: bool = False
) -> Plan:
    # In a thread, as 100,000 cases take seconds, and users' own code runs here.
    return await asyncio.to_thread(_plan, backend.registry, workload, case_set, for_gate)


def _plan(registry: Registry, workload: Workload, case_set: CaseSet | None, for_gate: bool) -> Plan:
    has_inputs = case_set is not None and any(case.input is not None for case in case_set.cases)
    chosen = workload.environment or EnvironmentSpec(name="answer" if has_inputs else "release")
    environment, given = registry.environment(chosen.name), chosen.options
    if for_gate and case_set is None and environment is ReleaseEnvironment and not _picks_tasks(given):
        given = {**given, "generated": GATE_GENERATED_CASES}  # Three classic tasks can't support a verdict.
    with _blamed_on(environment):
        options = _options(environment, given)
        case_set = case_set or _own_cases(environment, options)
        environment.check_cases(options, case_set.cases)
        warnings = [*map(str, environment.case_warnings(options, case_set.cases))]
    if (count := len(case_set.cases) * workload.repeats) > MAX_EPISODES:
        raise InvalidInput(f"makes {count:,} episodes; a run may have {MAX_EPISODES:,}", field="repeats")
    sources = plan_scoring(workload.scorers, environment, options, case_set.cases, registry.scorers)
    stored_sources = {name: source.model_dump(mode="json") for name, source in sources.items()}
    return Plan(
        workload, environment, options, case_set, stored_sources, warnings + _twins_warning(case_set.cases)
    )


def _picks_tasks(options: Mapping[str, object]) -> bool:
    return any(options.get(name) is not None for name in ("generated", "tasks", "task_name"))


def _options(environment: type[Environment], given: JsonObject) -> Spec:
    try:
        return environment.Options.model_validate(given)
    except ValidationError as error:
        raise invalid_input(error, under="environment.options", model=environment.Options) from None


def _own_cases(environment: type[Environment], options: Spec) -> CaseSet:
    cases = [Case(**clean_json(case.model_dump(mode="json"))) for case in environment.cases(options)]
    if not cases:
        raise InvalidInput(
            f"the {environment.name} environment has none of its own; give some", field="cases"
        )
    return new_case_set(cases)


@contextmanager
def _blamed_on(environment: type[Environment]) -> Iterator[None]:
    try:
        yield
    except InvalidInput:
        raise
    except (Exception, SystemExit) as error:
        cause = f"{environment.name} failed on this request: {describe_exception(error)}"
        raise InvalidInput(cause, field="environment") from None


def _twins_warning(cases: Sequence[Case]) -> list[str]:
    first_with: dict[str, str] = {}
    firsts = ((first_with.setdefault(digest_of([c.input, c.target, c.params]), c.id), c.id) for c in cases)
    twins = [(first, other) for first, other in firsts if first != other]
    if not twins:
        return []
    return [
        f"{len(twins):,} of {len(cases):,} cases have the same content as another (as {twins[0][0]!r} and "
        f"{twins[0][1]!r}). They count as different cases, but say less than different ones would."
    ]
