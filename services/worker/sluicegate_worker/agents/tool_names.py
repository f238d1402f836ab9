"""Tools' names as providers take them: `math.sum` goes out as `math_sum`."""

import re
from collections.abc import Collection, Mapping

from sluicegate.core.values import Message

_REFUSED = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST = 64


def wire_names(names: Collection[str]) -> dict[str, str]:
    """For each name that providers refuse, one that no other tool has."""
    taken, renamed = set(names), {}
    for name in names:
        wire = stem = _REFUSED.sub("_", name)[:_LONGEST]
        if wire == name:
            continue
        copies = 1
        while wire in taken:
            copies += 1
            wire = f"{stem[: _LONGEST - 8]}_{copies}"
        taken.add(wire)
        renamed[name] = wire
    return renamed


def with_wire_names(message: Message, renamed: Mapping[str, str]) -> Message:
    """A message from a case, whose earlier calls name tools as the case does."""
    if not (renamed and isinstance(message.get("tool_calls"), list)):
        return message
    calls = []
    for call in message["tool_calls"]:
        match call:
            case {"function": {"name": str(name)} as function} if name in renamed:
                calls.append({**call, "function": {**function, "name": renamed[name]}})
            case _:
                calls.append(call)
    return {**message, "tool_calls": calls}
