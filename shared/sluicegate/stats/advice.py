"""What would settle a gate that lacks evidence, and what that costs. A wider margin is never offered:
chosen after the scores are known, it would approve whatever they show.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from math import ceil, isnan
from typing import NamedTuple

from sluicegate.core.text.wording import count, dollars, sentences
from sluicegate.stats.betting import BettingTest
from sluicegate.stats.decision import Remedy
from sluicegate.stats.policy import MOST_ROUNDS
from sluicegate.stats.reach import (
    BEYOND_REACH,
    cases_to_approve_equals,
    cases_to_reject,
    round_up,
    rounds_to_approve_equals,
)
from sluicegate.stats.reading import ReadingPlan, usual_rounds
from sluicegate.stats.rules import SequentialRule
from sluicegate.stats.track import Track


class Advice(NamedTuple):
    """A clause, and what it asks for."""

    words: str = ""
    remedies: Sequence[Remedy] = ()


def joined(clauses: Iterable[Advice]) -> Advice:
    """As sentences: each once, and without the empty ones."""
    distinct = {clause.words: clause.remedies for clause in clauses if clause.words}
    remedies: list[Remedy] = []
    for remedy in chain.from_iterable(distinct.values()):
        if remedy not in remedies:
            remedies.append(remedy)
    return Advice(sentences(distinct), remedies)


_PAIR_SEEDS = Advice(
    "set `paired_seeds`, which takes out sampling noise at no extra cost", [Remedy(action="paired_seeds")]
)
_MORE_REPEATS = Advice("raise `repeats`, if scores vary between tries", [Remedy(action="more_repeats")])


class ErrorOutlook(NamedTuple):
    """What a retry would do for the errored episodes that a gate has read."""

    lasting: str | None = None
    """What to do about those that would error again, as a clause."""
    some_may_pass: bool = True
    was_retried: bool = False

    def advice(self) -> Advice:
        retry = Advice("retry the errored episodes", [Remedy(action="retry")])
        mend = [Remedy(action="mend_errors")]
        if self.lasting:
            return joined([retry if self.some_may_pass else Advice(), Advice(self.lasting, mend)])
        if self.was_retried:
            return joined(
                [retry, Advice("if the same ones keep erroring, mend the cause and gate again", mend)]
            )
        return retry


class PairCost(NamedTuple):
    """What one episode of each side has used on average, and how often the gate plays a case."""

    tokens: float | None
    cost_usd: float | None
    repeats: int = 1
    can_replay: bool = True
    """Whether rounds would bring new replies."""
    takes_seeds: bool = True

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
    if not isinstance(replay, SequentialRule) or track.sides.delta is None:
        return True
    for gain in _likely_gains(track):
        replay.add(gain, gain)
    return replay.outcome is not None


def more_evidence(tracks: Sequence[Track], plan: ReadingPlan, cost: PairCost | None) -> Advice:
    """One set of figures for all the open `tracks`. `cost` is `None` where a side can't play more."""
    policy = tracks[0].policy
    options = [_more_rounds(plan, cost) if plan.replays else _more_cases(tracks, cost)]
    if policy.is_test and not plan.replays and (cost is None or cost.can_replay):
        options.append(_use_rounds(tracks, plan, cost))
    # These only remove noise, so they can't help where there is none, or too few cases even without any.
    is_noisy = policy.is_test and any(any(_likely_gains(track)) for track in tracks)
    if is_noisy and (plan.replays or all(_could_approve_equals(track) for track in tracks)):
        if cost and cost.takes_seeds and not policy.paired_seeds:
            options.append(_PAIR_SEEDS)
        if not plan.replays:
            options.append(_MORE_REPEATS)
    first, *others = [option for option in options if option.words]
    return joined([first, *(option._replace(words=f"or {option.words}") for option in others)])


def add_cases(needed: int, present: int, tag: str | None = None) -> str:
    tagged = "" if tag is None else f" with the tag {tag!r}"
    return f"add about {count(needed - present, 'more case')}{tagged} ({needed:,} in all)"


def _more_cases(tracks: Sequence[Track], cost: PairCost | None) -> Advice:
    needs: dict[tuple[str | None, int], int] = {}
    for track in tracks:
        cases = track.signal.tag, track.plan.cases
        needs[cases] = max(needs.get(cases, 0), _cases_needed(track), track.plan.cases + 1)
    most = max(needs.values())
    if most >= BEYOND_REACH:
        return Advice("add over a million cases")
    words = " and ".join(add_cases(needed, present, tag) for (tag, present), needed in needs.items())
    if cost:
        words += f". That needs at most {cost.of(most * cost.repeats)}"
    return Advice(words, [Remedy(action="more_cases", cases=most)])


def _use_rounds(tracks: Sequence[Track], plan: ReadingPlan, cost: PairCost | None) -> Advice:
    policy = tracks[0].policy
    most = usual_rounds(policy, plan.cases)
    fewest = max(rounds_to_approve_equals(policy, track.measure, track.plan) or most + 1 for track in tracks)
    if most == 1 or fewest > most:
        return Advice()
    words = f"use `rule: rounds` for a verdict on {these_cases(plan.cases)} alone"
    if cost is None:
        words += f", with {count(max(fewest, 2), 'result')} or more for each case"
    else:
        words += f". That needs at least {2 * fewest * plan.cases:,} and at most {cost.of(most * plan.cases)}"
    return Advice(words, [Remedy(action="use_rounds")])


def _more_rounds(plan: ReadingPlan, cost: PairCost | None) -> Advice:
    rounds = plan.pairs // plan.cases
    if cost is None:
        words = f"raise `max_rounds` above {rounds:,}, and give each side a result for every round"
        return Advice(words, [Remedy(action="more_rounds")])
    if (raised := min(max(2 * rounds, 10), MOST_ROUNDS)) == rounds:
        return Advice("add cases", [Remedy(action="more_cases")])
    further = cost.of((raised - rounds) * plan.cases)
    words = f"retry with `max_rounds: {raised}`. That needs at most a further {further}"
    return Advice(words, [Remedy(action="more_rounds", max_rounds=raised)])


def these_cases(cases: int) -> str:
    return "this 1 case" if cases == 1 else f"these {cases:,} cases"


def _could_approve_equals(track: Track) -> bool:
    return track.counted >= max(
        cases_to_approve_equals(track.measure.caught, track.policy.alpha), track.policy.min_cases
    )


def _likely_gains(track: Track) -> list[float]:
    """Each pair's gain; for an errored one, the possible value that is nearest the mean."""
    usual = track.usual_gain.value or 0.0
    return [
        min(max(usual, worst), -drop)
        for worst, drop in zip(track.worst_gains, track.worst_drops, strict=True)
        if not isnan(worst)
    ]


def _cases_needed(track: Track) -> int:
    """About how many cases like those read would bring the nearer of the two verdicts."""
    return ceil(_counted_cases_needed(track) * track.pairs / max(track.counted, 1))


def _counted_cases_needed(track: Track) -> int:
    rule, policy = track.rule, track.policy
    if rule.outcome or not isinstance(rule, SequentialRule):
        return policy.min_cases
    gains = _likely_gains(track)
    if not any(gains):
        return max(cases_to_approve_equals(track.measure.caught, policy.alpha), policy.min_cases)
    ways = rule.ways_to_decide(gains)
    steady = min(cases_to_reject(test, values) for test, values in ways if isinstance(test, BettingTest))
    # The steady bet is known only in hindsight, and the cases at hand weren't enough.
    return max(round_up(1.25 * max(steady, track.counted)), policy.min_cases)
