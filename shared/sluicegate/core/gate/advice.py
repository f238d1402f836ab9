"""What would settle a gate that lacks evidence, and what that costs. A wider margin is never offered:
chosen after the scores are known, it would approve whatever they show.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sluicegate.core.gate.betting import BettingTest
from sluicegate.core.gate.policy import MOST_ROUNDS
from sluicegate.core.gate.reach import (
    BEYOND_REACH,
    cases_to_approve_equals,
    cases_to_reject,
    round_up,
    rounds_to_approve_equals,
)
from sluicegate.core.gate.reading import ReadingPlan, usual_rounds
from sluicegate.core.gate.rules import SequentialRule
from sluicegate.core.gate.track import Track
from sluicegate.core.text.wording import count, dollars


class PairCost(NamedTuple):
    """What one episode of each side has used on average, and how often the gate plays a case."""

    tokens: float | None
    cost_usd: float | None
    repeats: int = 1
    has_logged_side: bool = False
    """A log has one reply for a case, which neither rounds nor seeds change."""

    def of(self, pairs: int) -> str:
        episodes = count(2 * pairs, "episode")
        if self.cost_usd:
            return f"{episodes}, about {dollars(self.cost_usd * pairs)}"
        return f"{episodes}, about {round_up(self.tokens * pairs):,} tokens" if self.tokens else episodes


def errors_are_why(track: Track) -> bool:
    """Whether there would be a verdict had the errored pairs come out like the others."""
    if not track.errored:
        return False
    replay = track.new_rule()
    if not isinstance(replay, SequentialRule) or track.tally.delta is None:
        return True
    for gain in _likely_gains(track):
        replay.add(gain, gain)
    return replay.outcome is not None


def still_possible(tracks: Sequence[Track]) -> str:
    losses = " and ".join(
        f"a {track.measure.loss} of up to {track.measure.amount(round(-track.least_gain(), 3))} "
        f"in {track.signal.label}"
        for track in tracks
    )
    return f"{losses} {'is' if len(tracks) == 1 else 'are'} still possible"


def more_evidence(tracks: Sequence[Track], plan: ReadingPlan, cost: PairCost | None) -> str:
    """One set of figures for all the open `tracks`. `cost` is `None` where a side can't play more."""
    policy = tracks[0].policy
    options = [_more_rounds(plan, cost)] if plan.replays else _more_cases(tracks, cost)
    is_logged = cost is not None and cost.has_logged_side
    if policy.rule == "sequential" and not is_logged and (rounds := _use_rounds(tracks, plan, cost)):
        options.append(rounds)
    # These only remove noise, so they can't help where there is none, or too few cases even without any.
    is_noisy = policy.rule != "threshold" and any(any(_likely_gains(track)) for track in tracks)
    if is_noisy and (plan.replays or all(_could_approve_equals(track) for track in tracks)):
        if cost and not (policy.paired_seeds or is_logged):
            options.append("add --paired-seeds, which takes out sampling noise at no extra cost")
        if not plan.replays:
            options.append("raise repeats if scores vary between tries")
    return "; or ".join(options)


def add_cases(needed: int, present: int, tag: str | None = None) -> str:
    tagged = "" if tag is None else f" with the tag {tag!r}"
    return f"add about {count(needed - present, 'more case')}{tagged} ({needed:,} in all)"


def _more_cases(tracks: Sequence[Track], cost: PairCost | None) -> list[str]:
    needs: dict[tuple[str | None, int], int] = {}
    for track in tracks:
        cases = track.signal.tag, track.plan.cases
        needs[cases] = max(needs.get(cases, 0), _cases_needed(track), track.plan.cases + 1)
    if max(needs.values()) >= BEYOND_REACH:
        return ["add over a million cases"]
    added = " and ".join(add_cases(needed, present, tag) for (tag, present), needed in needs.items())
    return [f"{added}, for up to {cost.of(max(needs.values()) * cost.repeats)}" if cost else added]


def _use_rounds(tracks: Sequence[Track], plan: ReadingPlan, cost: PairCost | None) -> str | None:
    policy = tracks[0].policy
    most = usual_rounds(policy, plan.cases)
    fewest = max(rounds_to_approve_equals(policy, track.measure, track.plan) or most + 1 for track in tracks)
    if most == 1 or fewest > most:
        return None
    how = f"use --rule rounds for a verdict on {these_cases(plan.cases)} alone"
    if cost is None:
        return f"{how}, with {count(max(fewest, 2), 'result')} or more for each case"
    return f"{how}, for at least {2 * fewest * plan.cases:,} and at most {cost.of(most * plan.cases)}"


def _more_rounds(plan: ReadingPlan, cost: PairCost | None) -> str:
    rounds = plan.pairs // plan.cases
    if cost is None:
        return f"allow more than {count(rounds, 'round')} (max_rounds), with a result of each side for each"
    if (raised := min(max(2 * rounds, 10), MOST_ROUNDS)) == rounds:
        return "add cases"
    return f"retry with --max-rounds {raised}, for up to a further {cost.of((raised - rounds) * plan.cases)}"


def these_cases(cases: int) -> str:
    return "this 1 case" if cases == 1 else f"these {cases:,} cases"


def _could_approve_equals(track: Track) -> bool:
    return track.pairs >= max(
        cases_to_approve_equals(track.measure.caught, track.policy.alpha), track.policy.min_cases
    )


def _likely_gains(track: Track) -> list[float]:
    """Each pair's gain; for an errored one, the possible value that is nearest the mean."""
    usual = track.usual_gain.value or 0.0
    return [
        min(max(usual, worst), -drop)
        for worst, drop in zip(track.worst_gains, track.worst_drops, strict=True)
    ]


def _cases_needed(track: Track) -> int:
    """About how many cases like those read would bring the nearer of the two verdicts."""
    rule, policy = track.rule, track.policy
    if rule.outcome or not isinstance(rule, SequentialRule):
        return policy.min_cases
    assert isinstance(rule.approve, BettingTest) and isinstance(rule.block, BettingTest)
    gains = _likely_gains(track)
    if not any(gains):
        return max(cases_to_approve_equals(track.measure.caught, policy.alpha), policy.min_cases)
    steady = min(cases_to_reject(rule.approve, gains), cases_to_reject(rule.block, [-gain for gain in gains]))
    # The steady bet is known only in hindsight, and the cases at hand weren't enough.
    return max(round_up(1.25 * max(steady, track.pairs)), policy.min_cases)
