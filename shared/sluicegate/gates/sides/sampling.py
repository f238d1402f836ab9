"""Whether a gate's sides give fresh samples: for its rounds, and with the seeds that they are sent."""

from collections.abc import Collection, Iterator, Sequence

from sluicegate.agents.traits import has_fixed_seed
from sluicegate.core.errors import InvalidInput
from sluicegate.gates.sides.protocol import GateSide
from sluicegate.specs.requests import MAX_EPISODES
from sluicegate.stats import reach_warning
from sluicegate.stats.policy import Policy
from sluicegate.stats.rounds import with_rounds


def plan_rounds(policy: Policy, sides: Sequence[GateSide], tags: Sequence[Collection[str]]) -> Policy:
    """The policy with `max_rounds` spelled out. Refuses a side that can't give what the rounds need."""
    if policy.rule == "rounds":
        for side in sides:
            if side.is_logged:
                raise InvalidInput(
                    "a log would give the same replies in every round; use more of it, or the model itself",
                    field=side.role,
                )
            if _has_fixed_seed(policy, side):
                remedy = "play it again" if side.run else "remove it, or set `paired_seeds`"
                raise InvalidInput(
                    f"a fixed params.seed would give the same replies in every round; {remedy}",
                    field=f"{side.role}.run" if side.run else f"{side.role}.params.seed",
                )
    policy = with_rounds(policy, tags, {s.role: s.results.fewest_repeats for s in sides if s.results})
    check_size_of_rounds(policy.max_rounds or 1, len(tags), "policy.max_rounds")
    return policy


def out_of_reach(policy: Policy, sides: Sequence[GateSide], tags: Sequence[Collection[str]]) -> str | None:
    """A warning if even an equal candidate couldn't be approved. It names rounds only where they work."""
    if reach_warning(policy, tags) is None:
        return None
    try:
        in_rounds = plan_rounds(policy.model_copy(update={"rule": "rounds"}), sides, tags)
    except InvalidInput:
        return reach_warning(policy, tags, can_replay=False)
    return reach_warning(policy, tags, can_replay=reach_warning(in_rounds, tags) is None)


def check_size_of_rounds(rounds: int, cases: int, field: str) -> None:
    if rounds * cases > MAX_EPISODES:
        raise InvalidInput(f"makes {rounds * cases:,} episodes; a run may have {MAX_EPISODES:,}", field=field)


def seed_warnings(policy: Policy, sides: Sequence[GateSide], repeats: int) -> Iterator[str]:
    """`repeats` is for the sides that have yet to play."""
    for side in sides:
        if _has_fixed_seed(policy, side) and (side.run.record.repeats if side.run else repeats) > 1:
            yield (
                f"The {side.role} has a fixed params.seed, so its repeats are likely to be copies of one "
                "another. Remove it, or set `paired_seeds`, which gives each its own."
            )
        if policy.paired_seeds and _paired_seed(policy, side) != policy.seed:
            is_app = side.traits.can_play_again and not side.traits.takes_seed
            why = "is an app, which isn't sent" if is_app else "wasn't played with"
            yield f"The {side.role} {why} these paired seeds, so they take out no noise here."


def paired_seed_of(policy: Policy) -> int | None:
    return policy.seed if policy.paired_seeds else None


def _paired_seed(policy: Policy, side: GateSide) -> int | None:
    """The number from which each of the side's calls gets its seed."""
    if not side.traits.takes_seed:
        return None
    return side.run.record.paired_seed if side.run else paired_seed_of(policy)


def _has_fixed_seed(policy: Policy, side: GateSide) -> bool:
    return has_fixed_seed(side.agent, _paired_seed(policy, side))
