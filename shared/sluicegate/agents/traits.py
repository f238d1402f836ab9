"""What a side of a gate can do, by what gives its replies. Code asks this, and not which kind it has."""

from dataclasses import dataclass

from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import Agent


@dataclass(frozen=True, slots=True, kw_only=True)
class Traits:
    can_play_again: bool
    """Another try at a case gives a fresh reply."""
    takes_seed: bool
    """Its calls can be sent paired seeds."""
    can_ship: bool
    """A deployment can name it."""
    is_paid_for: bool
    """An episode makes calls, and so measures cost and latency as they are now."""


RECORDED = Traits(can_play_again=False, takes_seed=False, can_ship=False, is_paid_for=False)

_BY_AGENT_KIND = {
    "model": Traits(can_play_again=True, takes_seed=True, can_ship=True, is_paid_for=True),
    "app": Traits(can_play_again=True, takes_seed=False, can_ship=True, is_paid_for=True),
    "logged": RECORDED,
}


def traits_of(agent: JsonObject | None) -> Traits:
    """`agent` is as it is stored, and `None` for a side that has only scores."""
    return RECORDED if agent is None else _BY_AGENT_KIND[Agent.model_construct(**agent).kind]


def has_fixed_seed(agent: JsonObject | None, paired_seed: int | None) -> bool:
    """Then every try gives the same reply. A paired seed replaces it, and -1 asks for a random one."""
    if agent is None or (paired_seed is not None and traits_of(agent).takes_seed):
        return False
    return agent.get("params", {}).get("seed") not in (None, -1)
