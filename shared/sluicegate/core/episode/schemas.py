"""Checks values against JSON Schemas that others wrote, with bounds on the cost and with no download."""

import json
from collections.abc import Iterator, Set
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.patterns import compile_pattern
from sluicegate.core.values import JsonObject

_MAX_MESSAGE_LENGTH = 300
_MAX_SCHEMA_LENGTH = 200_000
_PATTERN_TIMEOUT_SECONDS = 0.05
# Those that need no further package, so that a score doesn't depend on what is installed.
_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")
_NOTES = {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "definitions"}
_READ_BY_OTHERS = {"then", "else", "minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum", "id"}
_ABOUT_CONTENT = {"contentEncoding", "contentMediaType", "contentSchema", "discriminator", "example"}


def misfit(schema: JsonObject, value: Any, *, checks_formats: bool = False) -> str | None:
    """Where and why the value doesn't fit. It passes over whatever `schema_fault` would find."""
    validator = _validator(json.dumps(schema), checks_formats)
    error = next(validator.iter_errors(value), None) if validator else None
    if error is None:
        return None
    message = error.message
    if len(message) > _MAX_MESSAGE_LENGTH:  # it starts with the value and ends with the cause
        message = f"{message[: _MAX_MESSAGE_LENGTH // 2]}…{message[-_MAX_MESSAGE_LENGTH // 2 :]}"
    where = ".".join(map(str, error.absolute_path))
    return f"{where}: {message}" if where else message


def schema_fault(schema: JsonObject) -> str | None:
    """Why a part of it would go unchecked, so that wrong values would fit."""
    if not schema:
        return "an empty schema would let any JSON pass; give at least a `type`"
    if not isinstance(schema.get("$schema", ""), str):
        return "$schema must be text"
    draft: Any = validators.validator_for(schema, default=Draft202012Validator)
    try:
        text = json.dumps(schema)
        if len(text) > _MAX_SCHEMA_LENGTH:
            return f"a schema may have at most {_MAX_SCHEMA_LENGTH:,} characters"
        if '"patternProperties"' in text and '"unevaluatedProperties"' in text:
            return "unevaluatedProperties can't be checked beside patternProperties; use additionalProperties"
        draft.check_schema(schema, format_checker=None)
        root = Resource.from_contents(schema, default_specification=DRAFT202012)
        _check_part(root, Registry().resolver_with_root(root), draft.VALIDATORS.keys())
    except SchemaError as error:
        return f"not a JSON Schema: {error.json_path}: {error.message[:_MAX_MESSAGE_LENGTH]}"
    except RecursionError:
        return "the schema is nested too deeply"
    except InvalidInput as fault:
        return str(fault)
    return None


def _check_part(part: Resource[Any], resolver: Any, keywords: Set[str]) -> None:
    contents = part.contents if isinstance(part.contents, dict) else {}
    for key in sorted(contents.keys() - keywords - _NOTES - _READ_BY_OTHERS - _ABOUT_CONTENT):
        if not key.startswith(("$", "x-")):
            raise InvalidInput(f"{key!r} is no keyword of JSON Schema, so nothing would check it")
    for pattern in filter(None, [contents.get("pattern"), *contents.get("patternProperties", ())]):
        compile_pattern(pattern)
    for reference in filter(None, map(contents.get, ("$ref", "$dynamicRef"))):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise InvalidInput(f"the reference {reference!r} leads to no part of the schema") from None
    for inner in part.subresources():
        _check_part(inner, resolver.in_subresource(inner), keywords)


@lru_cache(maxsize=256)
def _validator(schema_json: str, checks_formats: bool) -> Validator | None:
    draft: Any = validators.validator_for(json.loads(schema_json), default=Draft202012Validator)
    schema = json.loads(schema_json, object_hook=_without_draft)
    if not draft(draft.META_SCHEMA, registry=Registry()).is_valid(schema):
        return None
    keywords: dict[str, Any] = {
        "$ref": partial(_local_ref, draft.VALIDATORS["$ref"]),
        "pattern": _bounded_pattern,
    }
    if '"patternProperties"' in schema_json:  # jsonschema matches them with no limit, in all three.
        keywords |= {
            "patternProperties": _bounded_pattern_properties,
            "additionalProperties": partial(_bounded_additional, draft.VALIDATORS["additionalProperties"]),
            "unevaluatedProperties": lambda *_: (),
        }
    formats = FormatChecker(_FORMATS) if checks_formats else None
    # Without a registry of its own, jsonschema downloads remote references.
    bounded = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    validator: Validator = bounded(schema, registry=Registry(), format_checker=formats)
    return validator


def _without_draft(part: dict[str, Any]) -> dict[str, Any]:
    """Wherever a schema names its draft, jsonschema goes back to that draft's own, unbounded keywords."""
    if isinstance(part.get("$schema"), str):
        del part["$schema"]
    return part


def _local_ref(follow: Any, *arguments: Any) -> Iterator[ValidationError]:
    with suppress(Unresolvable):
        yield from follow(*arguments)


def _bounded_pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
    with suppress(InvalidInput):
        if isinstance(value, str) and not _matches(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")


def _bounded_pattern_properties(
    validator: Any, schemas: dict[str, Any], value: Any, _schema: Any
) -> Iterator[ValidationError]:
    for name in value if isinstance(value, dict) else ():
        for pattern, schema in schemas.items():
            if _matches(pattern, name):
                yield from validator.descend(value[name], schema, path=name, schema_path=pattern)


def _bounded_additional(
    check: Any, validator: Any, allowed: Any, value: Any, schema: dict[str, Any]
) -> Iterator[ValidationError]:
    if isinstance(value, dict):
        patterns = schema.get("patternProperties", ())
        matched = [name for name in value if any(_matches(pattern, name) for pattern in patterns)]
        named = dict.fromkeys([*schema.get("properties", ()), *matched], True)
        yield from check(validator, allowed, value, {"properties": named})


def _matches(pattern: str, text: str) -> bool:
    """Its `TimeoutError` ends the whole check, so that many values can't each take the time."""
    return compile_pattern(pattern).search(text, timeout=_PATTERN_TIMEOUT_SECONDS) is not None
