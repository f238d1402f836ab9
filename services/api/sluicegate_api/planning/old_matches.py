"""Plans for stored runs whose replies an earlier version of the matchers scored."""

from dataclasses import dataclass

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.envs.catalog import profile_of
from sluicegate.registry import Registry
from sluicegate.score_versions import is_free_match, outdated_scores
from sluicegate.specs.requests import RunSpec
from sluicegate.store.tables import RunRow
from sluicegate_api.planning.validating import CaseSet, ValidWorkload
from sluicegate_api.planning.workload import plan_workload


@dataclass(frozen=True, slots=True)
class Rematch:
    """How a run's free matches are scored again. Its other scores are kept."""

    run: RunRow
    score_sources: dict[str, JsonObject]
    warning: str


def old_matches(registry: Registry, run: RunRow) -> list[str]:
    sources = run.score_sources
    return [name for name in outdated_scores(sources, registry) if is_free_match(name, sources[name])]


def plan_rematch(registry: Registry, run: RunRow, case_set: CaseSet, field: str | None) -> Rematch | None:
    if not (names := old_matches(registry, run)):
        return None
    spec, profile = RunSpec.model_validate(run.spec), profile_of(registry.environment(run.environment))
    spec.scorers = [scorer for scorer in spec.scorers if scorer.type == "match"]
    try:
        options = profile.read_options(run.spec["environment"]["options"])
        planned = plan_workload(registry, ValidWorkload(spec, profile, options, case_set)).score_sources
    except InvalidInput as error:
        raise InvalidInput(f"run {run.id} can't be scored again: {error.message}", field=field) from None
    warning = (
        f"Run {run.id} was scored by an earlier version of the matchers, so its stored replies are scored "
        f"again for {', '.join(names)}. That calls no model and no judge."
    )
    return Rematch(run, {**run.score_sources, **{name: planned[name] for name in names}}, warning)
