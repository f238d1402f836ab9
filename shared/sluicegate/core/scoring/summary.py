"""A run's scores in a few figures: means with intervals, pass rates over repeats, and histograms."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from math import comb, fsum, sqrt
from statistics import NormalDist

from sluicegate.core.case import tag_key
from sluicegate.core.described import Described

_MOST_TAGS = 50
_WORST_TAGS = 10
_BINS = 10
_Z_SQUARED = NormalDist().inv_cdf(0.975) ** 2
_LARGEST = 1e100  # beyond this, sums of squares could overflow
_UNBOUNDED = frozenset({"loops", "path_distance", "path_efficiency"})
"""Scores that have no upper limit, even in a run where none is above 1."""
_LOWER_IS_BETTER = frozenset({"loops", "path_distance", "repeated_actions"})

NOISE = 1e-9
"""By this share of itself, a score may miss a bound and still be on it: 0.7 + 0.1 belongs with 0.8."""

Episodes = Iterable[tuple[str, Collection[str], Mapping[str, float]]]
"""The (case id, tags, scores) of every episode of a run, errored ones included."""


class ScoreSummary(Described):
    """One score over a run's episodes, or over those with one tag."""

    mean: float
    """The mean of the cases' means, so that a case with more scored repeats weighs no more."""
    count: int
    """How many episodes have the score."""
    missing: int
    """How many episodes lack it. They aren't in the mean."""
    lower: float | None = None
    """The lower end of a 95% interval for the mean, which treats a case's repeats as one unit."""
    upper: float | None = None
    """The upper end of that interval."""
    pass_at_k: dict[int, float] | None = None
    """For each k, an unbiased estimate of the chance that at least one of k tries at a case scores 1. It
    needs repeats."""
    pass_hat_k: dict[int, float] | None = None
    """The same for the chance that all k tries score 1."""
    histogram: list[int] | None = None
    """How many episodes fall in each tenth of the range from 0 to 1. Null for scores outside that range."""


class Summary(Described):
    """Each score overall, and for the 50 tags with the most cases and the 10 with the worst `task`."""

    scores: dict[str, ScoreSummary]
    by_tag: dict[str, dict[str, ScoreSummary]]


class RunScores:
    """A run's scores, arranged by case."""

    def __init__(self, episodes: Episodes) -> None:
        numbers: dict[str, int] = {}  # looking cases up by number is much quicker than by id
        spellings: dict[str, str] = {}
        self._tries: Counter[int] = Counter()
        self._tagged: defaultdict[str, set[int]] = defaultdict(set)
        self._columns: defaultdict[str, dict[int, tuple[float, ...]]] = defaultdict(dict)
        for case_id, tags, scores in episodes:
            case = numbers.setdefault(case_id, len(numbers))
            self._tries[case] += 1
            for tag in tags:
                self._tagged[spellings.setdefault(tag_key(tag), tag)].add(case)
            for name, value in scores.items():
                if -_LARGEST < value < _LARGEST:
                    column = self._columns[name]
                    column[case] = (*column[case], value) if case in column else (value,)
        self._bounded = {
            name
            for name, column in self._columns.items()
            if name not in _UNBOUNDED and all(0 <= v <= 1 for v in chain.from_iterable(set(column.values())))
        }

    def summary(self) -> Summary:
        commonest = sorted(self._tagged, key=lambda tag: (-len(self._tagged[tag]), tag))[:_MOST_TAGS]
        kept = sorted({*commonest, *islice(self.ranked("task"), _WORST_TAGS)})
        summary, all_tries = Summary(scores={}, by_tag={tag: {} for tag in kept}), self._tries.total()
        for name, column in sorted(self._columns.items()):
            summary.scores[name] = _summarize_score(
                Counter(column.values()), all_tries, name in self._bounded
            )
            for tag, figures in self._by_tag(name, kept):
                summary.by_tag[tag][name] = figures
        return summary

    def ranked(self, name: str) -> dict[str, ScoreSummary]:
        """Every tag that has the score, the worst mean first, and of equal ones the largest."""
        sign = -1 if name in _LOWER_IS_BETTER else 1
        found = self._by_tag(name, self._tagged)
        return dict(sorted(found, key=lambda each: (sign * each[1].mean, -each[1].count, each[0])))

    def _by_tag(self, name: str, tags: Iterable[str]) -> Iterator[tuple[str, ScoreSummary]]:
        column = self._columns.get(name, {})
        for tag in tags:
            if cases := Counter(filter(None, map(column.get, self._tagged[tag]))):
                tries = sum(map(self._tries.__getitem__, self._tagged[tag]))
                yield tag, _summarize_score(cases, tries, name in self._bounded)


def summarize(episodes: Episodes) -> Summary:
    return RunScores(episodes).summary()


def _summarize_score(cases: Mapping[tuple[float, ...], int], episodes: int, bounded: bool) -> ScoreSummary:
    """`cases` counts the cases by their repeats' scores: most runs have only a few distinct ones."""
    case_means: list[float] = []
    for repeats, alike in cases.items():
        case_means += [fsum(repeats) / len(repeats)] * alike
    count = sum(len(repeats) * alike for repeats, alike in cases.items())
    summary = ScoreSummary(mean=fsum(case_means) / len(case_means), count=count, missing=episodes - count)
    if bounded:
        summary.lower, summary.upper = _interval(case_means, summary.mean, 0.0, 1.0)
        summary.histogram = _histogram(cases)
        summary.pass_at_k, summary.pass_hat_k = _pass_rates(cases)
    elif len(case_means) > 1:
        # With no known limits, allow for values beyond any seen: the fewer the cases, the further.
        least, most = min(case_means), max(case_means)
        beyond = 1 + 10 / len(case_means)
        floor = 0.0 if least >= 0 else least - beyond * max(summary.mean - least, 1)
        ceiling = most + beyond * max(most - summary.mean, 1)
        summary.lower, summary.upper = _interval(case_means, summary.mean, floor, ceiling)
    return summary


def _interval(values: Sequence[float], mean: float, floor: float, ceiling: float) -> tuple[float, float]:
    """Wilson's score interval, extended from passes and failures to any values between two limits.

    Each end is tested with the variance that the sample would have if enough of it moved to that limit
    to put the mean there. So the interval keeps its width when every value is the same.
    """
    variance = fsum([(value - mean) ** 2 for value in values]) / len(values)
    weight = _Z_SQUARED / len(values)

    def reach(room: float) -> float:
        """Solves d² = weight × (1 − d/room) × (variance + d × room) for d."""
        if room <= 0:
            return 0.0
        half = weight * (room - variance / room) / 2
        return (half + sqrt(half * half + (1 + weight) * weight * variance)) / (1 + weight)

    return max(mean - reach(mean - floor), floor), min(mean + reach(ceiling - mean), ceiling)


def _histogram(cases: Mapping[tuple[float, ...], int]) -> list[int]:
    bins = [0] * _BINS
    for repeats, alike in cases.items():
        for value in repeats:
            bins[min(int(value * _BINS * (1 + NOISE)), _BINS - 1)] += alike
    return bins


def _pass_rates(
    cases: Mapping[tuple[float, ...], int],
) -> tuple[dict[int, float], dict[int, float]] | tuple[None, None]:
    """Unbiased estimates of pass@k and pass^k, up to the number of scored repeats that every case has."""
    most = min(map(len, cases))
    if most < 2:
        return None, None
    outcomes: Counter[tuple[int, int]] = Counter()
    for repeats, alike in cases.items():
        outcomes[len(repeats), repeats.count(1.0)] += alike

    def chance_that_all(k: int, *, passed: bool) -> float:
        chances = (
            comb(passes if passed else tries - passes, k) / comb(tries, k) * alike
            for (tries, passes), alike in outcomes.items()
        )
        return fsum(chances) / outcomes.total()

    ks = [k for k in range(1, most + 1) if k <= 10 or k in (16, 20, 32, 50, 64, 100, most)]
    return (
        {k: 1 - chance_that_all(k, passed=False) for k in ks},
        {k: chance_that_all(k, passed=True) for k in ks},
    )
