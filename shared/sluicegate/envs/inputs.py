"""A case's input, as text or as a chat."""

from sluicegate.core.case import Case
from sluicegate.core.scoring.matching.matches import is_blank
from sluicegate.core.values import Message

_ROLES = ("system", "developer", "user", "assistant", "tool")


def messages_in(case: Case) -> list[Message]:
    """The input's chat messages, or none if it is something else."""
    items = case.input
    if isinstance(items, dict) and items.keys() == {"messages"}:
        items = items["messages"]
    return items if isinstance(items, list) and all(map(_is_message, items)) else []


def _is_message(item: object) -> bool:
    return (
        isinstance(item, dict) and item.get("role") in _ROLES and ("content" in item or "tool_calls" in item)
    )


def lacks_input(case: Case) -> bool:
    return is_blank(case.input) or case.input in ([], {}, {"messages": []})
