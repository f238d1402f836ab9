"""Settles how many rounds a gate may read."""

from collections.abc import Collection, Mapping, Sequence

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.wording import count
from sluicegate.stats.policy import Policy
from sluicegate.stats.reach import reach_warning
from sluicegate.stats.reading import usual_rounds


def with_rounds(policy: Policy, tags: Sequence[Collection[str]], stored: Mapping[str, int]) -> Policy:
    """The policy with `max_rounds` spelled out, under the rule `rounds`.

    `stored` has, for each side that can't be played again, the fewest repeats that it has of any case.
    """
    if not policy.replays:
        return policy.model_copy(update={"max_rounds": None})  # A part may have inherited it.
    rounds = policy.max_rounds or min([usual_rounds(policy, len(tags)), *stored.values()])
    settled = policy.model_copy(update={"max_rounds": rounds})
    for side, repeats in stored.items():
        lacks = None
        if repeats < rounds:
            lacks = f"max_rounds is {rounds:,}"
        elif repeats == rounds and reach_warning(settled, tags):
            lacks = f"{count(rounds, 'round')} couldn't approve even an equal candidate"
        if lacks:
            raise InvalidInput(
                f"each round needs a fresh result for every case, but the {side} has "
                f"{count(repeats, 'result')} for some and can't be played again, and {lacks}; "
                "give it more repeats, or use another rule",
                field=side,
            )
    return settled
