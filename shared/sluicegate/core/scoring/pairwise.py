"""What a pairwise judge's two answers amount to, and what its controls demand of it."""

from collections.abc import Mapping
from math import ceil
from statistics import fmean
from typing import Literal, get_args

PAIRWISE_VERSION = "1"
PAIRWISE_MARGIN = 0.1
CONTROL_POOL = 32
"""Controls are made from the baseline's replies to the gate's first cases, this many."""

Winner = Literal["baseline", "candidate", "tie"]
Order = Literal["baseline_first", "candidate_first"]
ORDERS: tuple[Order, ...] = get_args(Order)
LONGER_WON = "longer_won"

SHARES: dict[Winner, float] = {"baseline": 0.0, "tie": 0.5, "candidate": 1.0}
"""The candidate's share of an answer. The baseline has the rest, so their difference is -1, 0 or 1."""

_SHARE_OF_CONTROLS = 0.8


def winner_in(order: Order, answer: str) -> Winner:
    """From the judge's `first`, `second` or `tie`."""
    if answer == "tie":
        return "tie"
    return "baseline" if (answer == "first") == (order == "baseline_first") else "candidate"


def candidate_share(winners: Mapping[Order, Winner]) -> float:
    """A judge that follows position gives each side half."""
    return fmean(SHARES[winner] for winner in winners.values())


def controls_needed(controls: int) -> int:
    return ceil(round(_SHARE_OF_CONTROLS * controls, 9))
