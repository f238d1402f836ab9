"""Whether an action is known and fits its schema."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import orjson
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from sluicegate.core.episode.environment import Action, ActionSpec
from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.text.patterns import compile_pattern

_MAX_CACHED_BYTES = 8_192
_MAX_MESSAGE_LENGTH = 300
_PATTERN_TIMEOUT_SECONDS = 0.05


def canonical(value: Any) -> bytes:
    """JSON that is the same whatever the order of keys."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except TypeError:  # huge integers, deep nesting, keys that aren't text
        return json.dumps(value, default=repr).encode()


def action_problem(action: Action, actions: Sequence[ActionSpec]) -> str | None:
    """Why the action is unknown or doesn't fit its schema.

    A broken schema isn't the agent's fault, so whatever can't be checked counts as fitting.
    """
    for spec in actions:
        if spec.name == action.name:
            schema, arguments = canonical(spec.parameters), canonical(action.arguments)
            small = len(schema) + len(arguments) <= _MAX_CACHED_BYTES
            misfit = (_cached_misfit if small else _misfit)(schema, arguments)
            return misfit and f"invalid arguments for {action.name}: {misfit}"
    return unknown_name("action", action.name[:100], (spec.name for spec in actions))


def _misfit(schema: bytes, arguments: bytes) -> str | None:
    try:
        validator = _validator(schema)
        error = next(validator.iter_errors(json.loads(arguments)), None) if validator else None
    except Exception:  # a schema can pass its own check and still fail here, by referring to itself
        return None
    if error is None:
        return None
    message = error.message
    if len(message) > _MAX_MESSAGE_LENGTH:  # it starts with the value and ends with the cause
        message = f"{message[: _MAX_MESSAGE_LENGTH // 2]}…{message[-_MAX_MESSAGE_LENGTH // 2 :]}"
    where = ".".join(map(str, error.absolute_path))
    return f"{where}: {message}" if where else message


_cached_misfit = lru_cache(maxsize=2_048)(_misfit)


@lru_cache(maxsize=256)
def _validator(schema_json: bytes) -> Validator | None:
    draft: Any = validators.validator_for(json.loads(schema_json), default=Draft202012Validator)
    schema = json.loads(schema_json, object_hook=_without_draft)
    if not draft(draft.META_SCHEMA, registry=Registry()).is_valid(schema):
        return None
    keywords: dict[str, Any] = {
        "$ref": partial(_local_ref, draft.VALIDATORS["$ref"]),
        "pattern": _bounded_pattern,
    }
    if b'"patternProperties"' in schema_json:  # jsonschema matches them with no limit, in all three.
        keywords |= {
            "patternProperties": _bounded_pattern_properties,
            "additionalProperties": partial(_bounded_additional, draft.VALIDATORS["additionalProperties"]),
            "unevaluatedProperties": lambda *_: (),
        }
    # Without a registry of its own, jsonschema downloads remote references.
    validator: Validator = validators.extend(draft, keywords)(schema, registry=Registry())  # type: ignore[no-untyped-call]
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
