"""How many cases a verdict takes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import repeat
from math import ceil, fsum, log1p

from sluicegate.core.gate.betting import BettingTest, LowerBound
from sluicegate.core.gate.policy import Policy, Signal
from sluicegate.core.gate.signals import planned_cases
from sluicegate.core.text.wording import count

BEYOND_REACH = 1_000_000
_EXACT_UP_TO = 2_000


def reach_warning(policy: Policy, tags: Sequence[Collection[str]]) -> str | None:
    """A sentence if even a candidate that matches the baseline on every case couldn't be approved."""
    shortfalls = []
    for signal, planned in planned_cases(policy, tags):
        if not signal.advisory and (shortfall := _shortfall(policy, signal, planned)):
            shortfalls.append(shortfall)
    if not shortfalls:
        return None
    return f"Approval is out of reach even if the two sides never differ: {'; '.join(shortfalls)}."


def _shortfall(policy: Policy, signal: Signal, planned: int) -> str | None:
    has = f"{signal.label} has {count(planned, 'case')}"
    gap = signal.tolerance + signal.margin
    if policy.rule == "threshold" or _approves_equals(gap, policy.alpha, planned):
        return f"{has} and min_cases is {policy.min_cases:,}" if planned < policy.min_cases else None
    needed = max(cases_to_approve_equals(gap, policy.alpha), policy.min_cases)
    needs = f"{has} and needs {f'{needed:,}' if needed < BEYOND_REACH else 'over a million'}"
    if planned < policy.min_cases:
        return needs
    margin = supported_margin(signal, LowerBound(policy.alpha, planned).given([0.0] * planned))
    return f"{needs}, or a margin of {margin:g} in place of {signal.margin:g}" if margin else needs


def supported_margin(signal: Signal, least_gain: float) -> float | None:
    """The wider margin at which the rule approves, given the lower bound on the delta."""
    margin = round(-least_gain - signal.tolerance, 9)
    return margin if least_gain > -1 and margin > signal.margin else None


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
