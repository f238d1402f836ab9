"""Prompt templates. Values go in once and as they are, so braces in a case mean nothing."""

import re
from collections.abc import Collection
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.json_text import MISSING, as_text, value_at

FIELD = re.compile(
    r"""
    \\(?P<escaped>\{++)
    | \{\{ (?P<doubled> \s*+ [^\W\d] [^{}"\n]*+ ) \}\}
    | \{ (?P<single> [^\W\d] [\w.-]*+ ) \}
    """,
    re.VERBOSE,
)
_INPUT_COLUMNS = ("question", "prompt")


def refuse_answers(fields: Collection[str], cant: str, reader: str) -> None:
    if any(name.partition(".")[0].lower() == "target" for name in fields):
        raise InvalidInput(f"{cant} name the target: the {reader} would see the expected answer")
    if any(name.removeprefix("metadata.").partition(".")[0] == "logged" for name in fields):
        raise InvalidInput(f"{cant} name metadata.logged: the {reader} would see the logged reply")


def template_fields(template: str) -> list[str]:
    """The fields that a template names. Raises `InvalidInput` if there are none, or one is an answer."""
    named = (found["doubled"] or found["single"] for found in FIELD.finditer(template))
    fields = list(dict.fromkeys(name.strip() for name in named if name))
    refuse_answers(fields, "a template can't", "model")
    if not fields:
        raise InvalidInput(
            "the template names no field, so every case would get the same prompt; add {input}"
        )
    return fields


def field_value(case: Case, name: str) -> Any:
    """What a field stands for in this case, or `MISSING`."""
    first, *rest = path = name.split(".")
    if first == "input":
        return MISSING if case.input is None else value_at(case.input, rest)
    if first in ("metadata", "params") and rest:
        source = getattr(case, first)
        return source.get(".".join(rest), value_at(source, rest))
    for source, keys in ((case.input, path), (case.metadata, [name]), (case.metadata, path)):
        if (value := value_at(source, keys)) is not MISSING:
            return value
    # An imported column of these names has become the input.
    return field_value(case, "input") if name.lower() in _INPUT_COLUMNS else MISSING


def render(template: str, case: Case) -> str:
    """The template with the case's values in it."""

    def fill(found: re.Match[str]) -> str:
        if found["escaped"]:
            return found["escaped"]
        name = (found["doubled"] or found["single"]).strip()
        value = field_value(case, name)
        if value is MISSING:
            raise InvalidInput(f"the template names {{{name}}}, which case {case.id!r} lacks")
        return "" if value is None else as_text(value)

    return FIELD.sub(fill, template)
