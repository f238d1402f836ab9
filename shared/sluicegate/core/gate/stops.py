"""Episodes that something other than the agent's answer ended, and what the scores are without them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.gate.decision import AbnormalStops, UnaffectedMeans
from sluicegate.core.gate.measures import in_units
from sluicegate.core.gate.pairs import Pair
from sluicegate.core.gate.policy import Policy, Signal
from sluicegate.core.gate.tally import Tally, read_score, tidy
from sluicegate.core.text.wording import count

_WORDS_AND_REMEDY: dict[str, tuple[str, str]] = {
    StopReason.TRUNCATED: ("cut off", "raise params.max_tokens (--param max_tokens=N)"),
    StopReason.TURN_LIMIT: ("at the turn limit", "raise limits.max_turns (--max-turns)"),
    StopReason.CONTEXT_OVERFLOW: ("overflowed the context", "raise the server's context size"),
    StopReason.EMPTY_REPLY: ("empty", "check the chat template, or raise params.max_tokens if it reasons"),
    StopReason.REFUSAL: ("refused", "check the prompts that were refused"),
    StopReason.CONTENT_FILTER: ("filtered", "check the provider's content filter"),
    StopReason.APP_ERROR: ("failed in the app", "see its last output with `sluicegate episodes show`"),
}


def lacks_answer(stop_reason: str) -> bool:
    """An agent that used up its turns did answer, many times."""
    return stop_reason not in (StopReason.DONE, StopReason.TURN_LIMIT)


def list_stops(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[reason]:,} {_WORDS_AND_REMEDY[reason][0]}" for reason in _commonest(counts))


def remedies(counts: Mapping[str, int]) -> str:
    return "; ".join(_WORDS_AND_REMEDY[reason][1] for reason in _commonest(counts))


def _commonest(counts: Mapping[str, int]) -> list[str]:
    return sorted(counts, key=lambda reason: (-counts[reason], reason))


class StopCount:
    """Over the pairs read."""

    def __init__(self, deciding: Iterable[Signal]) -> None:
        self._sides = (Counter[str](), Counter[str]())
        self._cases: set[int] = set()
        self._unaffected = [(signal, Tally()) for signal in deciding]

    def add(self, position: int, pair: Pair, signals: Sequence[Signal]) -> None:
        """`signals` are those that cover the pair's case."""
        affected = False
        for counts, stops in zip(self._sides, (pair.baseline_stops, pair.candidate_stops), strict=True):
            for reason in stops:
                if reason != StopReason.DONE:
                    counts[reason] += 1
                    affected = True
        if affected:
            self._cases.add(position)
        for signal, tally in () if affected else self._unaffected:
            if signal in signals:
                tally.add(read_score(pair.baseline, signal.score), read_score(pair.candidate, signal.score))

    def result(self) -> AbnormalStops | None:
        if not self._cases:
            return None
        without = [
            UnaffectedMeans(
                signal=signal.label, baseline=tidy(tally.means[0]), candidate=tidy(tally.means[1])
            )
            for signal, tally in self._unaffected
            if tally.delta is not None
        ]
        baseline, candidate = self._sides
        return AbnormalStops(baseline=baseline, candidate=candidate, cases=len(self._cases), without=without)


def describe_stops(stops: AbnormalStops, policy: Policy) -> str:
    ratios = {signal.label: signal.score for signal in policy.signals or () if signal.scale == "ratio"}

    def spelt(label: str, mean: float | None) -> str:
        return in_units(ratios[label], mean or 0.0) if label in ratios else f"{mean:.3f}"

    figures = " and ".join(
        dict.fromkeys(
            f"{means.signal} is {spelt(means.signal, means.baseline)} for the baseline "
            f"and {spelt(means.signal, means.candidate)} for the candidate"
            for means in stops.without
        )
    )
    baseline, candidate = (list_stops(side) or "none" for side in (stops.baseline, stops.candidate))
    those = "pairs" if policy.rule == "rounds" else "cases"
    without = f"Without those {those}, {figures}." if figures else "No other case is left to compare."
    advice = remedies(Counter(stops.baseline) + Counter(stops.candidate))
    return (
        f"Episodes stopped abnormally in {count(stops.cases, 'case')} (baseline: {baseline}; "
        f"candidate: {candidate}). {without} If that wasn't meant to count, {advice}."
    )
