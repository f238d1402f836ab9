"""Which of a case's repeats show its change best."""

from collections.abc import Sequence
from math import inf

from sluicegate.resources import Change
from sluicegate.stats.measures import Repeats
from sluicegate.stats.pairs import Pair, lacks_answer
from sluicegate.stats.policy import Signal


def telling_repeats(
    pair: Pair, change: Change, signal: Signal | None, deciding: Sequence[Signal]
) -> tuple[int, int]:
    """Each side's, as a position: the loser's worst and the winner's best, and else the worst of both.

    `signal` is the one that changed. A repeat that errored is the worst of all.
    """
    if signal:
        pair = pair.as_seen_by(signal.score)

    def pick(repeats: Repeats, stops: Sequence[str | None], *, has_won: bool) -> int:
        def merit(place: int) -> tuple[bool, float]:
            scores = repeats[place]
            if any(each.score not in scores for each in deciding):
                return False, 0.0
            if signal is None:
                return True, 0.0
            if stops and lacks_answer(stops[place]) and not signal.is_usage:
                return True, -inf
            return True, -scores[signal.score] if signal.better == "lower" else scores[signal.score]

        return (max if has_won else min)(range(len(repeats)), key=merit, default=0)

    return (
        pick(pair.baseline, pair.baseline_stops, has_won=change == "worse"),
        pick(pair.candidate, pair.candidate_stops, has_won=change == "better"),
    )
