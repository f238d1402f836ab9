"""Cases that are copies of one another. They are one case's repeats, and say no more than that one does."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

import orjson

from sluicegate.core.case import Case

_ROW = r"(?:row|line|record|entry|item|serial|seq|sequence|case|sample|example|test|question|copy)"
_NUMBER = r"(?:id|idx|index|n|no|nr|num|number|uid|uuid|guid)"
_TIME = r"(?:ts|time|date|datetime|timestamp|timeunixnano)"
_EVENT = r"(?:created|updated|modified|added|exported|imported|logged|recorded|inserted|start|end|event)"
_BOOKKEEPING = re.compile(
    rf"|row|line|seq|copy|unnamed\d*|indexlevel\d+|{_ROW}?{_NUMBER}|(?:request|trace|span|run|log|event)u?u?id"
    rf"|{_EVENT}(?:at|on)|{_EVENT}?{_TIME}(?:utc|ms)?|created|updated|modified"
)


def telling_columns(case: Case) -> list[str]:
    """For code that may read any column: all but those that, like the id, only number or date the row."""
    return [column for column in case.metadata if not _is_bookkeeping(column)]


def originals_of(
    cases: Sequence[Case], columns_read: Callable[[Case], Iterable[str]] = telling_columns
) -> dict[str, str]:
    """For each copy's id, that of the first case with the same input, target, params and columns read.

    A case with neither input nor params is no copy: its environment makes the problem, perhaps from the id.
    """
    alike: dict[bytes, list[Case]] = defaultdict(list)
    for case in cases:
        if case.input is not None or case.params:
            alike[_digest([case.input, case.target, case.params])].append(case)
    originals = {}
    for group in (group for group in alike.values() if len(group) > 1):
        first_with: dict[bytes, str] = {}
        for case in group:
            read = {column: case.metadata[column] for column in columns_read(case) if column in case.metadata}
            if (first := first_with.setdefault(_digest(read), case.id)) != case.id:
                originals[case.id] = first
    return originals


def copies_of(originals: Mapping[str, str]) -> dict[str, list[str]]:
    """For each case that has copies, their ids."""
    copies: dict[str, list[str]] = {}
    for copy, original in originals.items():
        copies.setdefault(original, []).append(copy)
    return copies


@lru_cache(maxsize=1024)
def _is_bookkeeping(column: str) -> bool:
    return _BOOKKEEPING.fullmatch(re.sub(r"[\W_]", "", column.casefold())) is not None


def _digest(content: object) -> bytes:
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).digest()
