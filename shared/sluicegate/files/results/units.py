"""Turns a results file's cells such as `1200 ms` into numbers."""

from sluicegate.core.errors import InvalidInput
from sluicegate.files.records.columns import plain
from sluicegate.files.records.quantities import UNITS, in_unit, unit_of
from sluicegate.files.records.source import at, shown
from sluicegate.files.records.tables import Record
from sluicegate.files.results.scores import as_number, is_blank, is_score


def settle_unit(name: str, rows: list[Record], column: str) -> str:
    """Rewrite the cells of the score `name` in one unit, and give the name that it then has.

    A name that states no unit gets one, so that it is never compared with the other side's bare numbers.
    """
    filled = [(place, record) for place, record in rows if not is_blank(record.get(column))]
    units = [unit for _, record in filled if (unit := unit_of(record[column]))]
    if not units or len(units) + sum(is_score(record[column]) for _, record in filled) < len(filled) / 2:
        return name
    base = UNITS[units[0]].base
    words = reversed(plain(name).split("_"))
    stated = next((word for word in words if word in UNITS and UNITS[word].base == base), None)
    for place, record in filled:
        with at(place):
            if (amount := in_unit(record[column], stated or base)) is not None:
                record[column] = amount
            elif not stated and as_number(record[column]):
                raise InvalidInput(
                    f"the score {shown(name)} is {shown(record[column])}, with no unit, though others have "
                    f"one; add it, or put it in the name, as in {name}_{base}"
                )
    return name if stated else f"{name}_{base}"
