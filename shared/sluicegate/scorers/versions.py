"""Which of a run's scores can be worked out again, and which are no longer made as they were."""

from collections.abc import Mapping, Sequence

from sluicegate.core.scoring.metrics import METRICS, METRICS_VERSION
from sluicegate.core.values import JsonObject
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.registry import Registry
from sluicegate.scorers.kind import ScorerKind
from sluicegate.specs.records import RunRecord


def outdated_scores(
    sources: Mapping[str, JsonObject], scorers: Sequence[ScorerKind], registry: Registry
) -> dict[str, str]:
    """The installed version of each scorer that has another in `sources`, by the name of its score."""
    installed = {name: _version_of_unlisted(name, source, registry) for name, source in sources.items()}
    for scorer in scorers:
        version = scorer.installed_version(registry.scorers)
        installed |= dict.fromkeys(sources.keys() & scorer.score_names, version)
    return {name: now for name, now in installed.items() if now and now != sources[name]["version"]}


def blind_judgements(sources: Mapping[str, JsonObject]) -> list[str]:
    """The scores of judges that never saw what an app showed its model. A migration marks them."""
    return [name for name, each in sources.items() if (each["scorer"], each["version"]) == ("judge", "0")]


def scores_of_environment(sources: Mapping[str, JsonObject], run: RunRecord) -> set[str]:
    return sources.keys() - METRICS - {name for scorer in run.scorers for name in scorer.score_names}


def free_scores(sources: Mapping[str, JsonObject], run: RunRecord) -> set[str]:
    """Those that follow from a stored play and its case, with no call and no action."""
    free = {name for scorer in run.scorers if scorer.is_free for name in scorer.score_names}
    profile = BUILT_IN.get(run.environment.name)
    if profile and profile.scores_any_steps:
        free |= scores_of_environment(sources, run)
    return sources.keys() & (free | METRICS)


def _version_of_unlisted(name: str, source: JsonObject, registry: Registry) -> str | None:
    if name in METRICS:
        return METRICS_VERSION
    return getattr(registry.environments.get(source["scorer"]), "version", None)
