"""Whether a run's scores are still made the way they were when it was stored."""

from collections.abc import Mapping

from sluicegate.core.scoring.matching.matches import MATCH_VERSION
from sluicegate.core.scoring.metrics import METRICS_VERSION
from sluicegate.core.scoring.pairwise import PAIRWISE_VERSION
from sluicegate.core.scoring.paths import PATH_VERSION
from sluicegate.core.scoring.rubrics import JUDGE_VERSION
from sluicegate.core.values import JsonObject
from sluicegate.envs.catalog import has_one_reply
from sluicegate.registry import Registry

_BUILT_IN = {
    "match": MATCH_VERSION,
    "path": PATH_VERSION,
    "judge": JUDGE_VERSION,
    "pairwise": PAIRWISE_VERSION,
    "metrics": METRICS_VERSION,
}


def outdated_scores(sources: Mapping[str, JsonObject], registry: Registry) -> dict[str, str]:
    """The installed version of each scorer that has another in `sources`, by the name of its score."""
    installed = {name: _installed_version(name, source, registry) for name, source in sources.items()}
    return {name: now for name, now in installed.items() if now and now != sources[name]["version"]}


def is_free_match(name: str, source: JsonObject) -> bool:
    """Whether the score can be made again from a stored reply, at no cost."""
    return has_one_reply(source["scorer"]) if name == "task" else source["scorer"] == "match"


def _installed_version(name: str, source: JsonObject, registry: Registry) -> str | None:
    if name == "task":
        return getattr(registry.environments.get(source["scorer"]), "version", None)
    if source["scorer"] == "python":
        return getattr(registry.scorers.get(name), "version", None)
    return _BUILT_IN.get(source["scorer"])
