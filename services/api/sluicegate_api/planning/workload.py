"""Plans what a request plays: its cases and its scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject, clean_json
from sluicegate.registry import Registry, blamed_on
from sluicegate.scoring_plan import most_judge_calls, plan_scoring
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import MAX_EPISODES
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

    def spec(self) -> JsonObject:
        """The workload as it is stored, with everything pinned."""
        kept, suite = {"repeats", "scorers", "limits", "labels", "webhook"}, self.case_set.suite
        return {
            "environment": self.valid.environment,
            "suite": f"{suite.name}@{suite.version}" if suite and suite.name else None,
            **self.valid.workload.model_dump(mode="json", include=kept),
        }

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
    if (count := len(case_set.cases) * workload.repeats) > MAX_EPISODES:
        raise InvalidInput(f"makes {count:,} episodes; a run may have {MAX_EPISODES:,}", field="repeats")
    sources = plan_scoring(
        workload.scorers, environment, options, case_set.cases, registry.scorers, valid.agents
    )
    stored_sources = {name: source.model_dump(mode="json") for name, source in sources.items()}
    return Plan(valid, case_set, stored_sources, warnings + _twins_warning(case_set.cases))


def _own_cases(valid: ValidWorkload) -> CaseSet:
    environment = valid.profile.environment
    cases = [Case(**clean_json(case.model_dump(mode="json"))) for case in environment.cases(valid.options)]
    if not cases:
        raise InvalidInput(
            f"the {environment.name} environment has none of its own; give some", field="cases"
        )
    return CaseSet.new(cases)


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
