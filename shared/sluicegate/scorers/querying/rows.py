"""Compares the rows of two queries."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sluicegate.core.text.wording import count
from sluicegate.matching.matches import quoted
from sluicegate.scorers.querying.running import Result, Row


def difference(given: Result, wanted: Result) -> str | None:
    """Whatever their order. A row counts as often as it comes."""
    if given.columns != wanted.columns:
        return f"the query gives {count(given.columns, 'column')}, and the target {wanted.columns}"
    ours, theirs = Counter(_keys(given.rows)), Counter(_keys(wanted.rows))
    if ours == theirs:
        return None
    examples = [
        f"{quoted(next(iter(rows)))} is {what}"
        for rows, what in ((theirs - ours, "missing"), (ours - theirs, "extra"))
        if rows
    ]
    counts = f"the query gives {count(len(given.rows), 'row')}, and the target {len(wanted.rows):,}"
    return f"{counts}; {' and '.join(examples)}"


def same_order(given: Result, wanted: Result) -> bool:
    return _keys(given.rows) == _keys(wanted.rows)


def same_but_for_ties(given: Result, wanted: Result, rising: Result, falling: Result) -> bool:
    """`rising` and `falling` are the target with its ties broken each way."""
    if rising.error or falling.error:
        return False
    return set(_agreeing_lengths(rising, falling)) <= set(_agreeing_lengths(given, wanted))


def _agreeing_lengths(one: Result, other: Result) -> Iterator[int]:
    """Each number of first rows that are the same in both, in any order."""
    surplus: Counter[Row] = Counter()
    for length, pair in enumerate(zip(_keys(one.rows), _keys(other.rows), strict=False), 1):
        for row, change in zip(pair, (1, -1), strict=True):
            surplus[row] += change
            if not surplus[row]:
                del surplus[row]
        if not surplus:
            yield length


def _keys(rows: Sequence[Row]) -> list[Row]:
    """Sums of fractions differ in their last digits with the order of adding."""
    return [
        tuple(
            float(f"{cell:.12g}") if isinstance(cell, float) and not cell.is_integer() else cell
            for cell in row
        )
        for row in rows
    ]
