"""How many cases a verdict takes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import repeat
from math import ceil, fsum, log1p

from sluicegate.core.text.wording import count
from sluicegate.stats.betting import BettingTest, RoundsTest
from sluicegate.stats.measures import Measure, measure_of
from sluicegate.stats.policy import Policy
from sluicegate.stats.reading import ReadingPlan, reading_plan
from sluicegate.stats.signals import planned_cases

BEYOND_REACH = 1_000_000
_EXACT_UP_TO = 2_000
_MOST_PAIRS_TRIED = 50_000


def reach_warning(policy: Policy, tags: Sequence[Collection[str]], can_replay: bool = True) -> str | None:
    """A sentence if even a candidate that matches the baseline on every case couldn't be approved."""
    tested = [
        (measure_of(signal), reading_plan(policy, len(tags), planned))
        for signal, planned in planned_cases(policy, tags)
        if not (signal.advisory or signal.counts)
    ]
    shortfall = _too_few_rounds if policy.replays else _too_few_cases
    shortfalls = [text for measure, plan in tested if (text := shortfall(policy, measure, plan))]
    if not shortfalls:
        return None
    warning = f"Approval is out of reach even if the two sides never differ: {'; '.join(shortfalls)}."
    if policy.replays:
        return f"{warning} Raise `max_rounds`."
    if not policy.is_test:
        return warning
    or_rounds = ", or use `rule: rounds`, which replays these until it has a verdict on them"
    return f"{warning} Add cases{or_rounds if can_replay else ''}."


def _too_few_cases(policy: Policy, measure: Measure, plan: ReadingPlan) -> str | None:
    has = f"{measure.signal.label} has {count(plan.cases, 'case')}"
    if not policy.is_test or _approves_equals(measure.caught, policy.alpha, plan.cases):
        return f"{has} and min_cases is {policy.min_cases:,}" if plan.cases < policy.min_cases else None
    needed = max(cases_to_approve_equals(measure.caught, policy.alpha), policy.min_cases)
    return f"{has} and needs {f'{needed:,}' if needed < BEYOND_REACH else 'over a million'}"


def _too_few_rounds(policy: Policy, measure: Measure, plan: ReadingPlan) -> str | None:
    needed, allowed = rounds_to_approve_equals(policy, measure, plan), plan.pairs // plan.cases
    if needed is not None and needed <= allowed:
        return None
    return (
        f"{measure.signal.label} has {count(allowed, 'round')} of {count(plan.cases, 'case')} "
        f"and needs {'far more' if needed is None else f'{needed:,}'}"
    )


def rounds_to_approve_equals(policy: Policy, measure: Measure, plan: ReadingPlan) -> int | None:
    """How many rule out the margin when no pair differs. `None` if it is far more than the plan has."""
    test = RoundsTest(-measure.caught, policy.alpha, plan.cases, measure.caught - measure.accepted)
    if not test.rejects(repeat(0.0, max(plan.pairs, _MOST_PAIRS_TRIED))):
        return None
    return ceil(max(test.seen, policy.min_cases) / plan.cases)


def cases_to_approve_equals(gap: float, alpha: float) -> int:
    """The smallest suite that rules out a drop of `gap` when no pair differs."""
    at_best = cases_to_reject(BettingTest(-gap, alpha, 1), [0.0])
    if at_best > _EXACT_UP_TO:
        return round_up(at_best * 1.05)  # the first bets are cautious
    sizes = range(at_best, 2 * at_best + 10)
    return at_best + bisect_left(sizes, True, key=lambda size: _approves_equals(gap, alpha, size))


def cases_to_reject(test: BettingTest, sample: Sequence[float]) -> int:
    """About how many values like `sample` the test needs with a steady bet; at most `BEYOND_REACH`."""
    shares = [(value - test.null_mean, times / len(sample)) for value, times in Counter(sample).items()]
    mean = fsum(excess * share for excess, share in shares)
    square = fsum(excess * excess * share for excess, share in shares)
    if mean <= 0 or not square:
        return BEYOND_REACH
    bet = min(mean / square, test.largest_bet)
    growth = fsum(log1p(bet * excess) * share for excess, share in shares)
    return ceil(test.threshold / growth) if growth > test.threshold / BEYOND_REACH else BEYOND_REACH


def _approves_equals(gap: float, alpha: float, cases: int) -> bool:
    return BettingTest(-gap, alpha, cases).rejects(repeat(0.0, cases))


def round_up(estimate: float) -> int:
    """To two significant figures."""
    unit: int = 10 ** max(len(str(ceil(estimate))) - 2, 0)
    return ceil(estimate / unit) * unit
