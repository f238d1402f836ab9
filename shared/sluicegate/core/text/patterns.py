"""Regular expressions that others wrote, with bounds on what they may cost."""

import re
from functools import lru_cache

import regex

from sluicegate.core.errors import EpisodeError, InvalidInput

_MAX_LENGTH = 1_000
_MAX_UNROLLED_LENGTH = 50_000
_TIMEOUT_SECONDS = 1.0

_REPEAT = re.compile(r"(?<=(?P<after>.))(?:\+|\{(?P<least>\d+)[,}])", re.DOTALL)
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
    try:
        found = compile_pattern(pattern).findall(text, concurrent=True, timeout=_TIMEOUT_SECONDS)
    except (TimeoutError, MemoryError):
        raise EpisodeError(
            f"the regular expression {pattern[:80]!r} needs more than {_TIMEOUT_SECONDS:g} s; simplify it"
        ) from None
    for groups in reversed(found):
        if picked := groups if isinstance(groups, str) else next(filter(None, groups), ""):
            return picked
    return None
