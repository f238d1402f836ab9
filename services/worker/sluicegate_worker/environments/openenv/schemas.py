"""Rewrites a server's JSON Schema into the subset that hosted providers and llama.cpp all accept.

The result may allow more than the original. That is safe, since the server judges each action itself.
"""

import json
from typing import Any

from sluicegate.core.values import JsonObject

_KEPT = ("type", "enum", "minimum", "maximum")
_TOLD_IN_WORDS = (
    *("default", "pattern", "format", "minLength", "maxLength", "minItems", "maxItems"),
    *("exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)
"""Some model server refuses each of these, or refuses large values of it."""
_NOT_A_LIST = [{"type": kind} for kind in ("string", "number", "boolean", "object", "null")]
_ANYTHING = {"anyOf": [*_NOT_A_LIST, {"type": "array", "items": {"anyOf": _NOT_A_LIST}}]}
_MAX_REFERENCES = 500
_MAX_DEPTH = 30


def portable_schema(schema: JsonObject) -> JsonObject:
    """An object schema with no references, and no union at its top."""
    top = _Rewriter(schema).rewrite(schema, ())
    if variants := [variant for variant in top.pop("anyOf", ()) if "properties" in variant]:
        top = _intersection([_union_of_objects(variants), top])
    allowed = ("description", "properties", "required", "additionalProperties")
    return {"type": "object", "properties": {}, **{key: top[key] for key in top if key in allowed}}


class _Rewriter:
    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._references_left = _MAX_REFERENCES

    def rewrite(self, node: object, trail: tuple[object, ...]) -> JsonObject:
        """`trail` has an entry for each enclosing schema: its `$ref`, if it has one."""
        if not isinstance(node, dict) or len(trail) > _MAX_DEPTH:
            return dict(_ANYTHING)
        reference = node.get("$ref")
        inside = (*trail, reference)
        parts = [self.rewrite(part, inside) for part in _listed(node.get("allOf"))]
        if isinstance(reference, str):
            parts.append(self._follow(reference, trail))
        result = _intersection([*parts, _own_keywords(node), self._children(node, inside)])
        if result.get("type") == "array":
            result.setdefault("items", _ANYTHING)
        return result if result.keys() & {"type", "enum", "anyOf"} else result | _ANYTHING

    def _follow(self, reference: str, trail: tuple[object, ...]) -> JsonObject:
        target = self._look_up(reference)
        self._references_left -= 1
        endless = reference in trail or self._references_left < 0 or len(trail) > _MAX_DEPTH // 2
        if endless and isinstance(target, dict):
            target = (
                {"type": "object"} if "properties" in target else {k: target[k] for k in _KEPT if k in target}
            )
        return self.rewrite(target, (*trail, reference))

    def _children(self, node: JsonObject, trail: tuple[object, ...]) -> JsonObject:
        result: JsonObject = {}
        if variants := _listed(node.get("anyOf")) or _listed(node.get("oneOf")):
            result["anyOf"] = [self.rewrite(variant, trail) for variant in variants]
        if isinstance(properties := node.get("properties"), dict):
            result["type"] = node.get("type", "object")
            result["properties"] = {name: self.rewrite(value, trail) for name, value in properties.items()}
            result["required"] = [name for name in properties if name in _listed(node.get("required"))]
        if (extra := node.get("additionalProperties")) is not None:
            result["additionalProperties"] = extra if isinstance(extra, bool) else self.rewrite(extra, trail)
        items = node.get("prefixItems") or node.get("items")
        if items:
            members = items if isinstance(items, list) else [items]
            result["items"] = _either([self.rewrite(member, trail) for member in members])
        return result

    def _look_up(self, reference: str) -> object:
        """References to other documents are never fetched."""
        document, _, pointer = reference.partition("#")
        node: object = None if document else self._root
        for key in pointer.split("/")[1:]:
            node = node.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        return node


def _own_keywords(node: JsonObject) -> JsonObject:
    result = {key: node[key] for key in _KEPT if key in node}
    if "const" in node:
        result["enum"] = [node["const"]]
    notes = [f"({key}: {json.dumps(node[key])})" for key in _TOLD_IN_WORDS if node.get(key) is not None]
    if description := " ".join([str(node.get("description") or ""), *notes]).strip():
        result["description"] = description
    return result


def _intersection(parts: list[JsonObject]) -> JsonObject:
    result: JsonObject = {key: value for part in parts for key, value in part.items()}
    if "properties" in result:
        result["properties"] = {k: v for part in parts for k, v in part.get("properties", {}).items()}
        result["required"] = _distinct([name for part in parts for name in part.get("required", ())])
    if not result.get("required"):
        result.pop("required", None)
    return result


def _union_of_objects(variants: list[JsonObject]) -> JsonObject:
    choices: dict[str, list[JsonObject]] = {}
    for variant in variants:
        for name, schema in variant["properties"].items():
            choices.setdefault(name, []).append(schema)
    return {
        "properties": {name: _either(schemas) for name, schemas in choices.items()},
        "required": [name for name in choices if all(name in v.get("required", ()) for v in variants)],
    }


def _either(schemas: list[JsonObject]) -> JsonObject:
    distinct = _distinct(schemas)
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _distinct(values: list[Any]) -> list[Any]:
    return list({json.dumps(value): value for value in values}.values())


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
