"""A baseline that meets another prompt, other tools or another user than the candidate does.

The cases and all that scores them stay the same for both sides.
"""

from collections.abc import Mapping

from sluicegate.core.values import JsonObject
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.envs.chat.profile import FROM_SERVERS

_MET_BY_THE_AGENT = ("template", "send_columns", "tools", "mcp", "user")


def side_options(environment: str) -> list[str]:
    """The options that can differ by side. A plugin has none, as any of its options may change its scores."""
    fields = BUILT_IN[environment].environment.Options.model_fields if environment in BUILT_IN else ()
    return [name for name in _MET_BY_THE_AGENT if name in fields]


def without_side_options(sources: Mapping[str, JsonObject]) -> dict[str, JsonObject]:
    """How each score is made, apart from what the agent met."""
    met = {"template", FROM_SERVERS, *(f"environment.{name}" for name in _MET_BY_THE_AGENT)}
    return {
        score: source | {"settings": {k: v for k, v in source["settings"].items() if k not in met}}
        for score, source in sources.items()
    }
