"""Episodes that something other than the agent's answer ended, and what the scores are without them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.text.wording import count
from sluicegate.stats.decision import AbnormalStops, UnaffectedMeans
from sluicegate.stats.means import SideMeans, read_score, tidy
from sluicegate.stats.pairs import Pair, lacks_answer
from sluicegate.stats.policy import Policy, Signal
from sluicegate.stats.units import both_in_units, both_shares

_WORDS_AND_REMEDY: dict[str, tuple[str, str]] = {
    StopReason.TRUNCATED: (
        "cut off",
        "raise `params.max_tokens`, or the limit on tokens that you set in its place",
    ),
    StopReason.TURN_LIMIT: ("at the turn limit", "raise `limits.max_turns`"),
    StopReason.CONTEXT_OVERFLOW: ("overflowed the context", "raise the server's context size"),
    StopReason.EMPTY_REPLY: ("empty", "check the chat template, or raise `params.max_tokens` if it reasons"),
    StopReason.REFUSAL: ("refused", "check the prompts that were refused"),
    StopReason.CONTENT_FILTER: ("filtered", "check the provider's content filter"),
    StopReason.APP_ERROR: (
        "failed in the app",
        "mend the app, or what its model gave it (`sluicegate episodes show` has both)",
    ),
}


def list_stops(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[reason]:,} {_WORDS_AND_REMEDY[reason][0]}" for reason in _commonest(counts))


def remedies(counts: Mapping[str, int]) -> str:
    return "; ".join(_WORDS_AND_REMEDY[reason][1] for reason in _commonest(counts))


def _commonest(counts: Mapping[str, int]) -> list[str]:
    return sorted(counts, key=lambda reason: (-counts[reason], reason))


class Answers:
    """How many of one side's episodes gave none."""

    def __init__(self) -> None:
        self.episodes = 0
        self.missing = Counter[str]()
        """By stop reason."""
        self.share_missing = 0.0

    def add(self, stops: Sequence[str | None]) -> float:
        """Returns the share of these episodes that answered."""
        if not (known := [*filter(None, stops)]):
            return 1.0
        if silent := [*filter(lacks_answer, known)]:
            self.missing.update(silent)
        self.episodes += len(known)
        self.share_missing = self.missing.total() / self.episodes
        return 1 - len(silent) / len(known)

    def describe(self, side: str) -> str:
        return (
            f"the {side} gave no answer in {self.missing.total():,} of {self.episodes:,} episodes "
            f"({list_stops(self.missing)})"
        )


class StopCount:
    """Over the pairs read."""

    def __init__(self, deciding: Iterable[Signal]) -> None:
        self._sides = (Counter[str](), Counter[str]())
        self._cases: set[int] = set()
        self._unaffected = [(signal, SideMeans()) for signal in deciding]

    def add(self, position: int, pair: Pair, signals: Sequence[Signal]) -> None:
        """`signals` are those that cover the pair's case."""
        affected = False
        for counts, stops in zip(self._sides, (pair.baseline_stops, pair.candidate_stops), strict=True):
            for reason in stops:
                if reason and reason != StopReason.DONE:
                    counts[reason] += 1
                    affected = True
        if affected:
            self._cases.add(position)
        for signal, sides in () if affected else self._unaffected:
            if signal in signals:
                sides.add(read_score(pair.baseline, signal.score), read_score(pair.candidate, signal.score))

    def result(self) -> AbnormalStops | None:
        if not self._cases:
            return None
        without = [
            UnaffectedMeans(
                signal=signal.label, baseline=tidy(sides.means[0]), candidate=tidy(sides.means[1])
            )
            for signal, sides in self._unaffected
            if sides.delta is not None
        ]
        baseline, candidate = self._sides
        return AbnormalStops(baseline=baseline, candidate=candidate, cases=len(self._cases), without=without)


def describe_stops(stops: AbnormalStops, policy: Policy) -> str:
    ratios = {signal.label: signal.score for signal in policy.signals or () if signal.scale == "ratio"}

    def told(means: UnaffectedMeans) -> str:
        values = means.baseline or 0.0, means.candidate or 0.0
        score = ratios.get(means.signal)
        old, new = both_in_units(score, *values) if score else both_shares(*values)
        return f"{means.signal} is {old} for the baseline and {new} for the candidate"

    figures = " and ".join(dict.fromkeys(map(told, stops.without)))
    baseline, candidate = (list_stops(side) or "none" for side in (stops.baseline, stops.candidate))
    those = "pairs" if policy.replays else "cases"
    without = f"Without those {those}, {figures}." if figures else "No other case is left to compare."
    advice = remedies(Counter(stops.baseline) + Counter(stops.candidate))
    return (
        f"In {count(stops.cases, 'case')}, an episode didn't finish normally (baseline: {baseline}; "
        f"candidate: {candidate}). {without} If that wasn't meant to count, {advice}."
    )
