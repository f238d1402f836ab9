"""Plans what a request plays: its cases and its scores."""

from collections.abc import Iterator
from dataclasses import dataclass

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.scoring.metrics import CALL_METRICS
from sluicegate.core.text.wording import count
from sluicegate.core.values import JsonObject, clean_json
from sluicegate.files.options import ImportOptions
from sluicegate.registry import Registry, blamed_on
from sluicegate.scorers.plan import most_judge_calls, plan_scoring
from sluicegate.specs.agent import Agent
from sluicegate.specs.records import RunRecord
from sluicegate.specs.requests import MAX_EPISODES, agent_json
from sluicegate.store.suites import digest_of
from sluicegate_api.planning.logged import check_logged
from sluicegate_api.planning.validating import CaseSet, ValidWorkload


@dataclass(frozen=True, slots=True)
class Plan:
    valid: ValidWorkload
    case_set: CaseSet
    score_sources: dict[str, JsonObject]
    warnings: list[str]

    @property
    def episode_count(self) -> int:
        return len(self.case_set.cases) * self.valid.workload.repeats

    @property
    def shows_calls(self) -> bool:
        """Whether its episodes will hold the agent's actions."""
        return not self.score_sources.keys().isdisjoint(CALL_METRICS)

    def spec(self) -> JsonObject:
        """The workload as it is stored, with everything pinned."""
        kept, suite = {"repeats", "scorers", "limits", "labels", "webhook"}, self.case_set.suite
        spec = {
            "environment": self.valid.environment,
            "suite": f"{suite.name}@{suite.version}" if suite and suite.name else None,
            **self.valid.workload.model_dump(mode="json", include=kept),
        }
        if reuse := self.valid.workload.reuse:
            spec["reuse"] = reuse
        if options := self._import_options():
            spec["import_options"] = options
        return spec

    def run_record(self, agent: Agent, paired_seed: int | None) -> RunRecord:
        scorers = (scorer for scorer in self.valid.workload.scorers if not scorer.compares_sides)
        listed = [scorer.model_dump(mode="json") for scorer in scorers]
        record = RunRecord(**self.spec() | {"scorers": listed}, agent=agent_json(agent))
        return record if paired_seed is None else record.replacing(paired_seed=paired_seed)

    def _import_options(self) -> JsonObject:
        suite, given = self.case_set.suite, self.valid.workload.import_options
        if suite and suite.name:
            given = ImportOptions.model_validate((suite.report or {}).get("options", {}))
        return given.to_repeat() if given else {}

    def most_calls(self, agent: Agent) -> int:
        """For one agent, if nothing has to be retried."""
        workload, limit = self.valid.workload, self.valid.workload.limits.max_turns
        turns = (self.valid.profile.most_turns(self.valid.options, case) for case in self.case_set.cases)
        asked = sum(min(most or limit, limit) for most in turns) * workload.repeats
        asked *= (not agent.logged) + len(self.valid.profile.agents(self.valid.options))
        return asked + self.episode_count * most_judge_calls(workload.scorers)


def plan_workload(registry: Registry, valid: ValidWorkload) -> Plan:
    workload, environment, options = valid.workload, valid.profile.environment, valid.options
    with blamed_on(environment):
        case_set = valid.case_set or _own_cases(valid)
        environment.check_cases(options, case_set.cases)
        for agent in valid.agents:
            if agent.logged:
                check_logged(valid.profile, options, case_set.cases)
            valid.profile.check_play(options, case_set.cases, agent, workload.limits.max_turns)
        warnings = [*map(str, environment.case_warnings(options, case_set.cases))]
    if (episodes := len(case_set.cases) * workload.repeats) > MAX_EPISODES:
        raise InvalidInput(f"makes {episodes:,} episodes; a run may have {MAX_EPISODES:,}", field="repeats")
    sources = plan_scoring(
        workload.scorers,
        environment,
        options,
        case_set.cases,
        registry.scorers,
        valid.agents,
        registry.config,
    )
    stored_sources = {name: source.model_dump(mode="json") for name, source in sources.items()}
    return Plan(valid, case_set, stored_sources, [*warnings, *_twins_warnings(case_set)])


def _own_cases(valid: ValidWorkload) -> CaseSet:
    environment = valid.profile.environment
    cases = [Case(**clean_json(case.model_dump(mode="json"))) for case in environment.cases(valid.options)]
    if not cases:
        raise InvalidInput(
            f"the {environment.name} environment has none of its own; give some", field="cases"
        )
    return CaseSet.new(cases)


def _twins_warnings(case_set: CaseSet) -> Iterator[str]:
    cases, originals = case_set.cases, case_set.originals
    if originals:
        copy, original = next(iter(originals.items()))
        left = count(len(cases) - len(originals), "case")
        yield (
            f"{len(originals):,} of {len(cases):,} cases are copies of another (as {copy!r} is of "
            f"{original!r}), and count as its repeats. That leaves {left}."
        )
    first_with: dict[str, str] = {}
    distinct = (case for case in cases if case.id not in originals and case.metadata)
    firsts = ((first_with.setdefault(digest_of([c.input, c.target, c.params]), c.id), c.id) for c in distinct)
    if twins := [(first, other) for first, other in firsts if first != other]:
        yield (
            f"{len(twins):,} of {len(cases):,} cases differ from another only in their metadata (as "
            f"{twins[0][0]!r} and {twins[0][1]!r}), so they count as different cases."
        )
