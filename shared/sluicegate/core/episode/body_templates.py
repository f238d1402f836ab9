"""Templates of JSON bodies. A text that is one field becomes its value, of whatever type."""

import re
from collections.abc import Callable
from typing import Any

from sluicegate.core.episode.templates import _FIELD
from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.json_text import as_text

_DEEPEST = 32


def body_fields(template: Any) -> set[str]:
    """Raises `InvalidInput` if the target is one of them."""
    fields: set[str] = set()
    render_body(template, fields.add)
    if any(name.partition(".")[0].lower() == "target" for name in fields):
        raise InvalidInput("can't name the target: the app would see the expected answer")
    return fields


def render_body(template: Any, value_of: Callable[[str], Any], depth: int = 0) -> Any:
    if depth > _DEEPEST:
        raise InvalidInput(f"can't be nested more than {_DEEPEST} deep")
    if isinstance(template, dict):
        return {key: render_body(item, value_of, depth + 1) for key, item in template.items()}
    if isinstance(template, list):
        return [render_body(item, value_of, depth + 1) for item in template]
    if not isinstance(template, str):
        return template
    if (whole := _FIELD.fullmatch(template)) and not whole["escaped"]:
        return value_of(_name(whole))
    return _FIELD.sub(lambda found: found["escaped"] or _text(value_of(_name(found))), template)


def _name(found: re.Match[str]) -> str:
    return (found["doubled"] or found["single"]).strip()


def _text(value: Any) -> str:
    return "" if value is None else as_text(value)
