"""Pins what a request leaves to the whole suite, such as `match: auto`."""

from collections.abc import Sequence

from sluicegate.core.case import Case
from sluicegate.core.values import Spec
from sluicegate.envs.profile import Profile
from sluicegate.matching.matches import is_blank
from sluicegate.scorers.kind import ScorerKind, Surroundings, TextMatch


def scorers_with_defaults(
    scorers: Sequence[ScorerKind], surroundings: Surroundings, beside: Sequence[ScorerKind]
) -> list[ScorerKind]:
    """`beside` are those of the stored run that they will be compared with."""
    return [scorer.with_defaults(surroundings, _namesake(scorer, beside)) for scorer in scorers]


def settled_options(
    profile: Profile, options: Spec, cases: Sequence[Case], scorers: Sequence[ScorerKind]
) -> Spec:
    """The environment's, beside these scorers."""
    text_match = max((scorer.text_match for scorer in scorers), default=TextMatch.NEEDED)
    if text_match is TextMatch.NEEDED_FOR_TARGETS and not all(is_blank(case.target) for case in cases):
        text_match = TextMatch.NEEDED
    if text_match is TextMatch.REPLACED:
        options = profile.without_auto_match(options)
    return profile.settle(options, cases, has_scorer=text_match is not TextMatch.NEEDED)


def settled_scorers(
    scorers: Sequence[ScorerKind], cases: Sequence[Case], beside: Sequence[ScorerKind]
) -> list[ScorerKind]:
    """`beside` are those of the stored run that they will be compared with."""
    return [scorer.settled(cases, _namesake(scorer, beside)) for scorer in scorers]


def _namesake(scorer: ScorerKind, among: Sequence[ScorerKind]) -> ScorerKind | None:
    return next((each for each in among if (each.type, each.name) == (scorer.type, scorer.name)), None)
