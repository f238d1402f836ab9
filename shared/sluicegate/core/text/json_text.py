"""Finds JSON in text, and values in JSON."""

import json
import re
from contextlib import suppress
from typing import Any, Final

from sluicegate.core.errors import InvalidInput

MISSING: Final = object()
"""No value at all, which `None` can't say because null is a value."""

_MAX_FALSE_STARTS = 200
_DECODER = json.JSONDecoder()
_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_OPENING = re.compile(r'\{\s*["}]|\[')
_PATH_PART = re.compile(r"""\.([^.\[\]*]+)|\[(-?\d{1,9})\]|\["([^"]+)"\]|\['([^']+)'\]""")
_INDEX = re.compile(r"-?\d{1,9}")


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
    position = false_starts = 0
    while opening := _OPENING.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            # Going on from the fault keeps the earlier parts of a broken object from passing for the whole.
            position = max(error.pos, opening.start() + 1)
            false_starts += 1
            if false_starts > _MAX_FALSE_STARTS:
                return MISSING
        except (ValueError, RecursionError):
            return MISSING
        else:
            if isinstance(value, dict) or not isinstance(
                found, dict
            ):  # a footnote [1] doesn't displace an object
                found = value
    return found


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
