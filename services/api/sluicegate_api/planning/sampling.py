"""Whether a gate's sides give fresh samples: for its rounds, and with the seeds that they are sent."""

from collections.abc import Collection, Iterator, Sequence

from sluicegate.core.errors import InvalidInput
from sluicegate.core.gate.policy import Policy
from sluicegate.core.gate.rounds import with_rounds
from sluicegate.specs.requests import MAX_EPISODES
from sluicegate_api.planning.validating import GateSide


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
                remedy = "play it again" if side.run else "remove it, or set `paired_seeds` (--paired-seeds)"
                raise InvalidInput(
                    f"a fixed params.seed would give the same replies in every round; {remedy}",
                    field=f"{side.role}.run" if side.run else f"{side.role}.params.seed",
                )
    policy = with_rounds(policy, tags, {s.role: s.results.fewest_repeats for s in sides if s.results})
    check_size_of_rounds(policy.max_rounds or 1, len(tags), "policy.max_rounds")
    return policy


def check_size_of_rounds(rounds: int, cases: int, field: str) -> None:
    if rounds * cases > MAX_EPISODES:
        raise InvalidInput(f"makes {rounds * cases:,} episodes; a run may have {MAX_EPISODES:,}", field=field)


def seed_warnings(policy: Policy, sides: Sequence[GateSide], repeats: int) -> Iterator[str]:
    """`repeats` is for the sides that have yet to play."""
    for side in sides:
        if _has_fixed_seed(policy, side) and (side.run.spec["repeats"] if side.run else repeats) > 1:
            yield (
                f"The {side.role} has a fixed params.seed, so its repeats are likely to be copies of one "
                "another. Remove it, or set `paired_seeds` (--paired-seeds), which gives each its own."
            )
        if policy.paired_seeds and _paired_seed(policy, side) != policy.seed:
            why = "is an app, which isn't sent" if _is_app(side) else "wasn't played with"
            yield f"The {side.role} {why} these paired seeds, so they take out no noise here."


def _is_app(side: GateSide) -> bool:
    return "app" in (side.agent or {})


def _paired_seed(policy: Policy, side: GateSide) -> int | None:
    """The number from which each of the side's calls gets its seed."""
    if _is_app(side) or side.is_logged or side.results:
        return None
    return side.run.spec.get("paired_seed") if side.run else policy.seed if policy.paired_seeds else None


def _has_fixed_seed(policy: Policy, side: GateSide) -> bool:
    """Servers take -1 for a random one."""
    given = (side.agent or {}).get("params", {}).get("seed")
    return given not in (None, -1) and _paired_seed(policy, side) is None
