"""How far an automatic score agrees with people."""

from collections import Counter
from math import sqrt
from statistics import NormalDist
from typing import Literal

from pydantic import BaseModel, ConfigDict

_Z = NormalDist().inv_cdf(0.975)
_MOST_LISTED = 100
_FAIL, _NEITHER, _PASS = -1, 0, 1


class _Figures(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


class Share(_Figures):
    """A count among others, with Wilson's 95% interval."""

    count: int
    """How many."""
    of: int
    """Among how many."""
    rate: float | None
    """Their quotient. Null if there are none."""
    lower: float
    """The interval's lower end."""
    upper: float
    """The interval's upper end."""


class Disagreement(_Figures):
    """A reply, or a pair, that the scorer and the people put in different classes."""

    case_id: str
    """Its case."""
    episode_id: str
    """The reply's episode. For a pair, the candidate's."""
    side: Literal["baseline", "candidate"] | None = None
    """Whose reply it is. Null for a pair, and in a run."""
    score: float
    """The scorer's. For a pair, 1 says that the candidate won, and 0.5 is a tie."""
    human: float
    """The people's, on the same scale."""


class Agreement(_Figures):
    """Over 0.5 is a pass, under it a fail, and 0.5 itself a third class. Of a pair, a pass is a win."""

    score: str
    """The name of the automatic score."""
    agreed: Share
    """How often the scorer and the people gave the same class."""
    kappa: float | None
    """Cohen's kappa, which is 0 for chance and 1 for perfect agreement. Null if both only ever gave one
    class."""
    false_passes: Share
    """The share of what people failed that the scorer passed, with a 95% interval."""
    false_fails: Share
    """The share of what people passed that the scorer failed."""
    flatters_candidate: Share | None = None
    """Of the pairs that the scorer ranked differently from people, the share in the candidate's favour. Null
    in a run."""
    favours: Literal["baseline", "candidate"] | None = None
    """The side that the scorer's mistakes help, if that is more than chance."""
    disagreements: list[Disagreement] = []
    """The first 100 replies or pairs on which they disagreed."""


def share(count: int, of: int) -> Share:
    if not of:
        return Share(count=0, of=0, rate=None, lower=0, upper=1)
    centre = (count + _Z**2 / 2) / (of + _Z**2)
    reach = _Z * sqrt(count * (of - count) / of + _Z**2 / 4) / (of + _Z**2)
    lower, upper = (round(end, 9) + 0.0 for end in (centre - reach, centre + reach))
    return Share(count=count, of=of, rate=count / of, lower=lower, upper=upper)


def preference(baseline: float, candidate: float) -> float:
    """The candidate's share of a pair with these scores."""
    return 0.5 if candidate == baseline else float(candidate > baseline)


def _class_of(value: float) -> int:
    return _NEITHER if value == 0.5 else _PASS if value > 0.5 else _FAIL


class AgreementCount:
    def __init__(self, score: str) -> None:
        self._score = score
        self._classes = Counter[tuple[int, int]]()
        """By the scorer's class and the people's."""
        self._listed: list[Disagreement] = []
        self._leanings = Counter[int]()

    def add(
        self,
        score: float,
        human: float,
        case_id: str,
        episode_id: str,
        side: Literal["baseline", "candidate"] | None = None,
    ) -> None:
        self._classes[_class_of(score), _class_of(human)] += 1
        if _class_of(score) != _class_of(human) and len(self._listed) < _MOST_LISTED:
            self._listed.append(
                Disagreement(case_id=case_id, episode_id=episode_id, side=side, score=score, human=human)
            )

    def add_ranking(self, score: float, human: float) -> None:
        """Both are the candidate's share of a pair."""
        self._leanings[_class_of(preference(_class_of(human), _class_of(score)))] += 1

    def result(self) -> Agreement:
        classes, total = self._classes, self._classes.total()
        scorer, people = Counter[int](), Counter[int]()
        for (given, wanted), number in classes.items():
            scorer[given] += number
            people[wanted] += number
        agreed = sum(classes[each, each] for each in people)
        by_chance = sum(scorer[each] * people[each] for each in people)
        result = Agreement(
            score=self._score,
            agreed=share(agreed, total),
            kappa=(agreed * total - by_chance) / (total**2 - by_chance) if by_chance < total**2 else None,
            false_passes=share(classes[_PASS, _FAIL], people[_FAIL]),
            false_fails=share(classes[_FAIL, _PASS], people[_PASS]),
            disagreements=self._listed,
        )
        if leanings := self._leanings:
            flattery = result.flatters_candidate = share(leanings[_PASS], leanings[_PASS] + leanings[_FAIL])
            if not flattery.lower <= 0.5 <= flattery.upper:
                result.favours = "candidate" if flattery.lower > 0.5 else "baseline"
        return result
