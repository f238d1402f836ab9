"""Which way scores improve, where their scorers know."""

from collections.abc import Collection, Sequence

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.wording import listed
from sluicegate.scorers.kind import Plugins, ScorerKind
from sluicegate.stats.policy import Better, Policy
from sluicegate.stats.signals import how_to_direct, signals_of, suggests_less_is_better


def declared_directions(scorers: Sequence[ScorerKind], plugins: Plugins) -> dict[str, Better]:
    return {
        name: better
        for scorer in scorers
        if (better := scorer.direction(plugins))
        for name in scorer.score_names
    }


def signal_directions(
    scorers: Sequence[ScorerKind], plugins: Plugins, undirected: Collection[str]
) -> dict[str, Better]:
    """`undirected` are the scores for which the policy gives no direction."""
    open_ended = {name for scorer in scorers if not scorer.higher_is_better for name in scorer.score_names}
    misleading = (name for name in undirected if name not in open_ended and suggests_less_is_better(name))
    assumed: dict[str, Better] = dict.fromkeys(misleading, "higher")
    return assumed | declared_directions(scorers, plugins)


def refuse_doubtful_directions(scorers: Sequence[ScorerKind], policy: Policy) -> None:
    """For a policy whose signals are spelled out."""
    doubts = {name: why for scorer in scorers for name, why in scorer.doubts_of_direction.items()}
    mixed = {name: parts for scorer in scorers for name, parts in scorer.means_of_opposites.items()}
    signals = signals_of(policy)
    for signal in signals:
        if signal.score in mixed and not signal.advisory:
            others = [each.score for each in signals if each.score != signal.score]
            named = listed([*mixed[signal.score], *others])
            raise InvalidInput(
                f"{doubts[signal.score]}. Or, as neither direction fits the mean of such criteria, name the "
                f"signals {named}, with `better: lower` where a high grade means the fault is there",
                field="scorers",
            )
        if signal.score in doubts and not (signal.better or signal.advisory):
            problem = f"{doubts[signal.score]}. Or say which way is better: {how_to_direct(signal, signals)}"
            raise InvalidInput(problem, field="scorers")
