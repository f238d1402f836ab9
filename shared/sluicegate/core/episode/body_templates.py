"""Templates of JSON bodies. A text that is one field becomes its value, of whatever type."""

import re
from collections.abc import Callable
from typing import Any

from sluicegate.core.episode.templates import FIELD, refuse_answers
from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.json_text import as_text

_DEEPEST = 32


def body_fields(template: Any) -> set[str]:
    """Raises `InvalidInput` if one of them is an answer."""
    fields: set[str] = set()
    render_body(template, fields.add)
    refuse_answers(fields, "can't", "app")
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
    if (whole := FIELD.fullmatch(template)) and not whole["escaped"]:
        return value_of(_name(whole))
    return FIELD.sub(lambda found: found["escaped"] or _text(value_of(_name(found))), template)


def _name(found: re.Match[str]) -> str:
    return (found["doubled"] or found["single"]).strip()


def _text(value: Any) -> str:
    return "" if value is None else as_text(value)
