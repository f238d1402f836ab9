"""Parses JSON and JSON Lines, and holds any value to the limits."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject, clean_json
from sluicegate.files.limits import MAX_CELL_CHARS, MAX_NESTING
from sluicegate.files.records.source import shown

TOO_DEEP = f"values are nested more than {MAX_NESTING} deep"

# Between values: comment lines, stray commas, and the byte order marks of files that were joined.
_GAP = re.compile(r"(?:[\s,\ufeff]+|(?://|#).*)*+")
_JSON_START = re.compile(r"""[\[\s]*+(?:\{\s*+(?:["'}/“]|\Z)|(?<=[\[\s])["\]]|(?<=\[)\Z)""")


def looks_like_json(text: str) -> bool:
    """False for YAML's flow style, whose keys have no quotes."""
    start = _skip_gap(text, 0)
    return text.startswith(("{", "["), start) and _JSON_START.match(text, start) is not None


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line, whether there is one to a line or not. Not yet `checked`."""
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line, counted, end = 1, 0, 0
    while (start := _skip_gap(text, end)) < len(text):
        line += text.count("\n", counted, start)
        counted = start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            began = f", in the value that begins on line {line}" if error.lineno != line else ""
            found = shown(text[error.pos : error.pos + 20]) if error.pos < len(text) else "the file's end"
            problem = error.msg.removesuffix(" at")
            raise InvalidInput(
                f"line {error.lineno}, column {error.colno}: not valid JSON: {problem} at {found}{began}"
            ) from None
        except RecursionError:
            raise InvalidInput(f"line {line}: {TOO_DEEP}") from None
        except InvalidInput as error:
            raise InvalidInput(f"line {line}: {error}") from None
        except ValueError:
            raise InvalidInput(f"line {line}: a number has too many digits; put it in quotes") from None
        yield line, value


def json_or_text(cell: str) -> Any:
    """What a cell holds as JSON, or else the cell itself: `3` is a number, and `007` text."""
    try:
        value = json.loads(cell, parse_constant=str)
    except (ValueError, RecursionError):
        return cell
    return checked(value)


def checked(value: Any) -> Any:
    """A clean copy of a value that is within the limits on nesting and on the length of a text."""
    level = [value]
    for _ in range(MAX_NESTING + 1):
        below: list[Any] = []
        for item in level:
            if isinstance(item, str):
                if len(item) > MAX_CELL_CHARS and not item.startswith("data:image/"):  # It has its own limit.
                    raise InvalidInput(f"a value is longer than the limit of {MAX_CELL_CHARS:,} characters")
            elif isinstance(item, dict):
                below.extend(item.values())
            elif isinstance(item, list):
                below.extend(item)
        if not below:
            return clean_json(value)
        level = below
    raise InvalidInput(TOO_DEEP)


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _object(pairs: list[tuple[str, Any]]) -> JsonObject:
    result = dict(pairs)
    if len(result) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidInput(f"an object has the key {shown(key)} twice")
    return result
