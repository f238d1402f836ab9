"""Which scores of an earlier attempt, or of the episode whose play was taken over, still hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sluicegate.core.case import Case
from sluicegate.runs.rescoring.sources import SourceEpisode
from sluicegate.scorers.kind import ScorerKind
from sluicegate_worker.episode.active_runs import ActiveRun


@dataclass(slots=True)
class Kept:
    scores: dict[str, float] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)

    def take(
        self, scorers: Sequence[ScorerKind], scores: Mapping[str, float], reasons: Mapping[str, str]
    ) -> None:
        finished = [scorer for scorer in scorers if scorer.name in scores]
        for name in (name for name in scores if any(scorer.gives(name) for scorer in finished)):
            self.scores[name] = scores[name]
            if name in reasons:
                self.reasons[name] = reasons[name]


def unchanged_scorers(run: ActiveRun, case: Case, source: SourceEpisode) -> list[ScorerKind]:
    """Those that would be given here what they were given in the source."""
    return [
        scorer
        for scorer in run.spec.scorers
        if source.score_sources.get(scorer.name) == run.row.score_sources.get(scorer.name)
        and scorer.holds_for(case, source.case)
    ]


def outcome_holds(run: ActiveRun, case: Case, source: SourceEpisode | None) -> bool:
    """Whether the environment's scores and the metrics that came with the source's play hold here."""
    if source is None or not source.is_scored or source.case != case:
        return False
    return all(source.score_sources.get(name) == run.row.score_sources[name] for name in run.outcome_scores)
