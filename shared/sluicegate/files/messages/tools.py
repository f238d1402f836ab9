"""Reads the tools that a request offers."""

from collections.abc import Iterator
from typing import Any

from sluicegate.core.values import JsonObject
from sluicegate.files.messages.values import MALFORMED, Unreadable, decoded, first_of
from sluicegate.files.records.source import shown

_SCHEMA_NAMES = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parametersJsonSchema",
    "parameters_json_schema",
)
_GROUP_NAMES = ("functionDeclarations", "function_declarations", "toolSpec")


def read_tools(value: Any) -> list[JsonObject]:
    """A provider's own tools, such as a web search, are left out: another model can't be offered them."""
    try:
        return [_tool(function) for function in _functions(value)] if value else []
    except MALFORMED:
        raise Unreadable(f"the tools {shown(value)} are in no shape that is known") from None


def is_wrapped(given: JsonObject) -> bool:
    """Whether an item of `tools` holds its functions as Gemini or Bedrock do."""
    return not given.keys().isdisjoint(_GROUP_NAMES)


def _functions(value: Any) -> Iterator[JsonObject]:
    given = decoded(value) or []
    if isinstance(given, list):
        for item in given:
            yield from _functions(item)
    elif group := first_of(given, *_GROUP_NAMES, "tools", "function"):
        yield from _functions(group)
    elif "name" in given and (given.get("type") or "function") in ("function", "custom"):
        yield given


def _tool(function: JsonObject) -> JsonObject:
    schema = decoded(first_of(function, *_SCHEMA_NAMES))
    if schema and schema.keys() == {"json"}:  # Bedrock
        schema = decoded(schema["json"])
    if schema and str(schema.get("type")).isupper():
        schema = _json_schema(schema)
    optional = {"description": function.get("description"), "parameters": schema}
    return {"name": function["name"]} | {key: value for key, value in optional.items() if value}


def _json_schema(geminis: JsonObject) -> JsonObject:
    """Gemini writes types in capitals, and its SDK writes `min_items` for `minItems`."""
    schema: JsonObject = {}
    for name, value in geminis.items():
        first, *others = name.split("_")
        key = first + "".join(map(str.title, others))
        if value is None or key == "propertyOrdering":
            continue
        if key == "type":
            schema[key] = value.lower()
        elif key == "properties":
            schema[key] = {each: _json_schema(inner) for each, inner in value.items()}
        elif key == "anyOf":
            schema[key] = list(map(_json_schema, value))
        else:
            schema[key] = _json_schema(value) if key == "items" else value
    return schema
