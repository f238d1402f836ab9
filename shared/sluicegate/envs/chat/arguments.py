"""Compares a call's arguments with expected ones, in which `$` words stand for sets of values."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sluicegate.core.errors import unknown_name
from sluicegate.core.text.json_text import MISSING, same_json
from sluicegate.core.text.replies import MAX_DEPTH
from sluicegate.matching.matches import quoted

_WORDS = ("$any_of", "$optional", "$contains", "$any", "$exact", "$any_order")
_MOST_IN_ANY_ORDER = 200

Path = tuple[str | int, ...]


class Difference(NamedTuple):
    path: Path
    expected: Any
    actual: Any
    """Either may be `MISSING`."""

    @property
    def argument(self) -> str | None:
        return str(self.path[0]) if self.path else None

    def __str__(self) -> str:
        place = _dotted(self.path)[:100] or "the arguments"
        actual = "left out" if self.actual is MISSING else quoted(self.actual)
        return f"{place} was {actual}, expected {_in_words(self.expected)}"


def matches(expected: Any, actual: Any, *, exact: bool = False) -> bool:
    return next(differences(expected, actual, exact=exact), None) is None


def differences(expected: Any, actual: Any, path: Path = (), *, exact: bool = False) -> Iterator[Difference]:
    """With `exact`, the case of text and its outer spaces count."""
    match expected, actual:
        case {"$optional": inner}, _:
            if actual is not MISSING:
                yield from differences(inner, actual, path, exact=exact)
        case {"$exact": inner}, _:
            yield from differences(inner, actual, path, exact=True)
        case dict(), dict() if _word_of(expected) is None:
            for key in expected | actual:
                wanted, given = expected.get(key, MISSING), actual.get(key, MISSING)
                yield from differences(wanted, given, (*path, key), exact=exact)
        case list(), list() if len(expected) == len(actual):
            for index, item in enumerate(expected):
                yield from differences(item, actual[index], (*path, index), exact=exact)
        case _ if not _fits_as_a_whole(expected, actual, exact):
            yield Difference(path, expected, actual)


def _fits_as_a_whole(expected: Any, actual: Any, exact: bool) -> bool:
    match expected, actual:
        case {"$any_of": choices}, _:
            return any(matches(choice, actual, exact=exact) for choice in choices)
        case {"$any_order": items}, list() if len(items) == len(actual):
            fitting = [
                [n for n, one in enumerate(actual) if matches(item, one, exact=exact)] for item in items
            ]
            return len(largest_matching(fitting)) == len(items)
        case {"$contains": part}, str():
            return part in actual if exact else part.casefold() in actual.casefold()
        case {"$any": _}, _:
            return actual is not MISSING
        case str(), str() if not exact:
            return bool(expected.strip().casefold() == actual.strip().casefold())
    return _word_of(expected) is None and same_json(expected, actual)


def largest_matching(fitting: Sequence[Sequence[int]]) -> dict[int, int]:
    """`fitting[n]` lists the positions that fit the nth. It takes another's if that one can move."""
    holders: dict[int, int] = {}

    def place(index: int, tried: set[int]) -> bool:
        for position in sorted(fitting[index], key=holders.__contains__):
            if position not in tried:
                tried.add(position)
                if position not in holders or place(holders[position], tried):
                    holders[position] = index
                    return True
        return False

    for index in range(len(fitting)):
        place(index, set())
    return {index: position for position, index in holders.items()}


def check_words(expected: Any, path: Path = (), depth: int = 0, *, may_be_left_out: bool = False) -> None:
    """Raises `ValueError` for a `$` word that is unknown or misused."""
    if depth > 2 * MAX_DEPTH:
        raise ValueError(f"are nested more than {2 * MAX_DEPTH} deep")
    if isinstance(expected, list):
        for index, item in enumerate(expected):
            check_words(item, (*path, index), depth + 1)
    elif (word := _word_of(expected)) is not None:
        if problem := _misuse(word, expected, may_be_left_out):
            raise ValueError(f"{_dotted(path)}: {problem}" if path else problem)
        for inner in expected[word] if word == "$any_of" else [expected[word]]:
            check_words(inner, path, depth + 1, may_be_left_out=may_be_left_out)
    elif isinstance(expected, dict):
        for key, item in expected.items():
            check_words(item, (*path, key), depth + 1, may_be_left_out=True)


def has_words(expected: Any) -> bool:
    if isinstance(expected, dict):
        return _word_of(expected) is not None or any(map(has_words, expected.values()))
    return isinstance(expected, list) and any(map(has_words, expected))


def _word_of(expected: Any) -> str | None:
    keys = expected if isinstance(expected, dict) else ()
    return next((key for key in keys if str(key).startswith("$")), None)


def _misuse(word: str, holder: dict[str, Any], may_be_left_out: bool) -> str | None:
    value = holder[word]
    if word not in _WORDS:
        return unknown_name("word", word, _WORDS)
    if len(holder) > 1:
        return f"{word} must be the only key of its object"
    if word == "$any_of" and not (isinstance(value, list) and value):
        return "$any_of takes a list of one or more values"
    if word == "$any_order" and not (isinstance(value, list) and len(value) <= _MOST_IN_ANY_ORDER):
        return f"$any_order takes a list of up to {_MOST_IN_ANY_ORDER} values"
    if word == "$contains" and not (isinstance(value, str) and value.strip()):
        return "$contains takes some text"
    if word == "$any" and value is not True:
        return "$any takes true"
    if word == "$optional" and not may_be_left_out:
        return "$optional can only be the value of a key"
    return None


def _in_words(expected: Any) -> str:
    match expected:
        case {"$any_of": choices}:
            more = f" or one of {len(choices) - 5:,} more" if len(choices) > 5 else ""
            return " or ".join(map(_in_words, choices[:5])) + more
        case {"$contains": part}:
            return f"text that contains {quoted(part)}"
        case {"$any": _}:
            return "any value"
        case {"$any_order": items}:
            return f"{quoted(items)} in any order"
        case {"$exact": inner}:
            return f"exactly {_in_words(inner)}"
    return "none" if expected is MISSING else quoted(expected)


def _dotted(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
