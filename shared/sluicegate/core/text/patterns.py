"""Regular expressions that others wrote, with bounds on what they may cost."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache

import regex

from sluicegate.core.errors import EpisodeError, InvalidInput

_MAX_LENGTH = 1_000
_MAX_UNROLLED_LENGTH = 50_000
_TIMEOUT_SECONDS = 1.0
# The engine has no limit on memory, and endless recursion takes hundreds of MB a second.
_RECURSIVE_TIMEOUT_SECONDS = 0.25
_ONE_RECURSIVE_SEARCH = threading.Lock()

_REPEAT = re.compile(r"(?<=(?P<after>.))(?:\+|\{(?P<least>\d+)[,}])", re.DOTALL)
_RECURSION = re.compile(r"\(\?(?:R|[-+]?[0-9]|&|P[>&])")
_VERBOSE_FLAG = re.compile(r"\(\?[A-Za-z01]*x")


@lru_cache(maxsize=64)
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    """Raises `InvalidInput` for a pattern that is malformed or too costly to compile."""
    if len(pattern) > _MAX_LENGTH:
        raise InvalidInput(f"a regular expression may have at most {_MAX_LENGTH:,} characters")
    if _VERBOSE_FLAG.search(pattern):  # spaces and comments would hide repeats from the estimate
        raise InvalidInput("the verbose flag (?x) isn't supported; write the expression on one line")
    if _unrolled_length(pattern) > _MAX_UNROLLED_LENGTH:
        raise InvalidInput(
            "the regular expression repeats too much; use smaller counts or fewer nested repeats"
        )
    try:
        return regex.compile(pattern, cache_pattern=False)
    except Exception as error:  # besides regex.error, the parser lets KeyError and others through
        raise InvalidInput(f"not a valid regular expression: {error}") from None


def _unrolled_length(pattern: str) -> int:
    """An upper bound. The compiler copies whatever must repeat, so nested repeats multiply."""
    of_groups = of_one_item = 1
    for repeat in _REPEAT.finditer(pattern):
        copies = int(repeat["least"] or 1) + 1
        if repeat["after"] in ")}":
            of_groups *= copies
        else:
            of_one_item = max(of_one_item, copies)
    return len(pattern) * of_groups * of_one_item


def last_match(pattern: str, text: str) -> str | None:
    """The last match that isn't empty: its first group with text, or all of it if there are no groups.

    Releases the GIL while it searches, so call it in a thread.
    """
    with _time_limit(pattern) as seconds:
        found = compile_pattern(pattern).findall(text, concurrent=True, timeout=seconds)
    for groups in reversed(found):
        if picked := groups if isinstance(groups, str) else next(filter(None, groups), ""):
            return picked
    return None


def first_match(pattern: str, text: str) -> str | None:
    """All of it, which may be empty. Call it in a thread too."""
    with _time_limit(pattern) as seconds:
        found = compile_pattern(pattern).search(text, concurrent=True, timeout=seconds)
    return None if found is None else found[0]


@contextmanager
def _time_limit(pattern: str) -> Iterator[float]:
    recurses = _RECURSION.search(pattern)
    seconds = _RECURSIVE_TIMEOUT_SECONDS if recurses else _TIMEOUT_SECONDS
    try:
        with _ONE_RECURSIVE_SEARCH if recurses else nullcontext():
            yield seconds
    except (TimeoutError, MemoryError):
        raise EpisodeError(
            f"the regular expression {pattern[:80]!r} needs more than {seconds:g} s; simplify it"
        ) from None
