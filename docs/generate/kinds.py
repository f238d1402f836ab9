"""Says in words what a JSON Schema allows."""

import json

from sluicegate.core.values import JsonObject

_NOUNS = {
    "string": ("text", "texts"),
    "integer": ("whole number", "whole numbers"),
    "number": ("number", "numbers"),
    "boolean": ("true or false", "true or false"),
    "object": ("object", "objects"),
    "array": ("list", "lists"),
    None: ("any value", "values"),
}
_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "under",
}
_BEYOND_USE = 10**9  # A larger bound only keeps a number storable.


def kind_of(schema: JsonObject, definitions: JsonObject) -> str:
    kinds = dict.fromkeys(_alternatives(schema, definitions, plural=False))
    *others, last = sorted(kinds, key=lambda kind: kind.startswith("list"))  # A list has an "or" of its own.
    return f"{', '.join(others)} or {last}" if others else last


def literal(value: object) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}`"


def _alternatives(schema: JsonObject, definitions: JsonObject, *, plural: bool) -> list[str]:
    if reference := schema.get("$ref"):
        schema = definitions[reference.rpartition("/")[2]]
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return [kind for member in members for kind in _alternatives(member, definitions, plural=plural)]
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return [literal(choice) for choice in choices]
    kind = schema.get("type")
    if kind == "null":
        return []
    noun = _NOUNS[kind][plural]
    if plural:
        return [noun]
    if items := schema.get("items"):
        kinds = dict.fromkeys(_alternatives(items, definitions, plural=True))
        return [f"list of {(', ' if len(kinds) > 2 else ' or ').join(kinds)}"]
    return [noun + _bounds(schema)]


def _bounds(schema: JsonObject) -> str:
    bounds = {
        word: f"{schema[key]:,.12g}"
        for key, word in _BOUNDS.items()
        if abs(schema.get(key, _BEYOND_USE)) < _BEYOND_USE
    }
    if bounds.keys() == {"at least", "at most"}:
        return " from {} to {}".format(*bounds.values())
    return f" ({', '.join(f'{word} {bound}' for word, bound in bounds.items())})" if bounds else ""
