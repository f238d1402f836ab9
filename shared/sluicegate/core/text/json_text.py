"""Finds JSON in text, and values in JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Final, NamedTuple

from sluicegate.core.errors import InvalidInput

MISSING: Final = object()
"""No value at all, which `None` can't say because null is a value."""

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*+["}]')
_ANY_START = re.compile(rf"{_OBJECT_START.pattern}|\[")
# Whatever JSON may hold up to and including its next bracket, in any order: the parser checks the order.
_UP_TO_BRACKET = re.compile(
    r'(?:(?P<string>"(?:[^"\\]++|\\.)*+")|[\s,:]++|-?\d[\d.eE+-]*+|true|false|null|NaN|-?Infinity)*'
    r"(?P<bracket>[{}\[\]])?",
    re.DOTALL,
)
_PATH_PART = re.compile(r"""\.([^.\[\]*]+)|\[(-?\d{1,9})\]|\["([^"]+)"\]|\['([^']+)'\]""")
_INDEX = re.compile(r"-?\d{1,9}")


class Stretch(NamedTuple):
    start: int
    end: int
    """Where it was closed, or else stopped being JSON."""
    depth: int
    closed: bool


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def without_fence(text: str) -> str:
    """The text without a code fence that surrounds all of it."""
    fenced = _FENCE.fullmatch(text.strip())
    return (fenced[1] if fenced else text).strip()


def whole_json(text: str) -> Any:
    """The value that all of the text spells, or `MISSING`."""
    with suppress(ValueError, RecursionError):
        return json.loads(without_fence(text))
    return MISSING


def find_json(text: str) -> Any:
    """All of the text as JSON, else its last object or array, else `MISSING`.

    Stored `json` scores rest on this reading, so it can't take on the leniency of `replies.find_action`.
    """
    found = whole_json(text)
    if found is not MISSING:
        return found
    for start, end, _, closed in json_stretches(text, arrays=True):
        value = whole_json(text[start:end]) if closed else MISSING
        # A footnote [1] doesn't displace an object.
        if isinstance(value, dict) or (value is not MISSING and not isinstance(found, dict)):
            found = value
    return found


def json_stretches(text: str, *, arrays: bool = False) -> Iterator[Stretch]:
    """The outermost stretches that start like an object, or an array, in linear time."""
    position = 0
    while opening := (_ANY_START if arrays else _OBJECT_START).search(text, position):
        stretch = _scan(text, opening.start())
        position = stretch.end
        yield stretch


def _scan(text: str, start: int) -> Stretch:
    position, depth, deepest = start, 0, 0
    while (run := _UP_TO_BRACKET.match(text, position)) and run["bracket"]:
        position = run.end()
        depth += 1 if run["bracket"] in "{[" else -1
        deepest = max(deepest, depth)
        if depth == 0:
            return Stretch(start, position, deepest, True)
    assert run is not None  # the pattern also matches nothing
    # A stray quote in prose makes a string that swallows the brace of the next, real object.
    before_quote = (run["string"] or "")[:-1].rstrip()
    if before_quote.endswith("{"):
        return Stretch(start, run.start("string") + len(before_quote) - 1, deepest, False)
    return Stretch(start, run.end(), deepest, False)


def parse_path(path: str) -> list[str]:
    """The keys and indexes of a path such as `$.items[0].name` or `items.0.name`."""
    rest = path[1:] if path.startswith(("$.", "$[")) else path
    rest = rest if rest.startswith((".", "[")) else f".{rest}"
    if _PATH_PART.sub("", rest):
        raise InvalidInput(f"{path!r} is not a path to one value, such as verdict or items[0].name")
    return ["".join(groups) for groups in _PATH_PART.findall(rest)]


def value_at(value: Any, path: list[str]) -> Any:
    """The value that the path leads to, or `MISSING`."""
    for part in path:
        if isinstance(value, dict):
            value = value.get(part, MISSING)
        elif isinstance(value, list) and _INDEX.fullmatch(part) and -len(value) <= int(part) < len(value):
            value = value[int(part)]
        else:
            return MISSING
    return value


def same_json(left: Any, right: Any) -> bool:
    """Equality as JSON sees it: 1 is 1.0, but not true."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(item, right[key]) for key, item in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)
