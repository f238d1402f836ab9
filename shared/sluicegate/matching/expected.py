"""What a target asks of an answer."""

from typing import Any

from sluicegate.core.text.json_text import MISSING, parse_path, value_at, whole_json


def alternatives(target: Any) -> list[Any]:
    return target if isinstance(target, list) else [target]


def as_json(target: Any) -> Any:
    """With an object or array that is spelled as text, as a spreadsheet must, read."""
    if isinstance(target, str) and target.lstrip().startswith(("{", "[", "```")):
        value = whole_json(target)
        return value if isinstance(value, dict | list) else target
    return target


def at_field(target: Any, field: str | None) -> Any:
    """The target's own value at `field`, or `MISSING` unless it is an object that has one."""
    whole = as_json(target) if field else None
    return value_at(whole, parse_path(field)) if field and isinstance(whole, dict) else MISSING


def expected(target: Any, field: str | None) -> Any:
    """What an answer that was picked out with `field` is compared with."""
    part = at_field(target, field)
    return target if part is MISSING else part
