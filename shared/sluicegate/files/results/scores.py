"""Reads a score in the spellings that tools and spreadsheets give it."""

import math
import re
import unicodedata

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.records.quantities import unit_of
from sluicegate.files.records.source import shown

_BLANKS = {"", "-", "nan", "na", "n/a", "#n/a", "null", "none"}
_WORDS = {
    **dict.fromkeys(("true", "yes", "pass", "passed", "correct", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "failed", "incorrect", "falsch", "faux", "falso"), 0.0),
}
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}  # Inspect AI's
_NUMBER = re.compile(r"([-+]?(?:[0-9]+(?:[.,][0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)\s?(%?)")
_EITHER = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")  # a little over one, or over a thousand
_GROUPED = {
    decimal: re.compile(rf"-?[1-9][0-9]{{0,2}}(?:[{group}'\s][0-9]{{3}})+(?:[{decimal}][0-9]+)?")
    for decimal, group in (".,", ",.")
}


def as_scores(values: JsonObject) -> dict[str, float]:
    """The values as numbers, without the blank ones."""
    scores = {}
    for name, given in values.items():
        # Inspect AI and promptfoo wrap a score with its explanation.
        value = given.get("value", given.get("score", given)) if isinstance(given, dict) else given
        if is_blank(value):
            continue
        number = _GRADES.get(value, as_number(value)) if isinstance(value, str) else as_number(value)
        if number is None or (isinstance(value, str) and "," in value and _EITHER.fullmatch(value)):
            raise InvalidInput(
                f"the score {shown(name)} is {shown(value)}; write true, false, nothing, "
                "or a number with a decimal point and no thousands separator"
            )
        scores[name] = number
    return scores


def settle_separators(records: list[JsonObject], columns: list[str]) -> None:
    """Rewrite cells such as `1,000` by the decimal mark that the table's other numbers show."""
    cells = [(record, column) for record in records for column in columns if column in record]
    spellings = {_without_unit(record[column]) for record, column in cells}
    clear = [text for text in spellings if _NUMBER.fullmatch(text) and not _EITHER.fullmatch(text)]
    marks = [mark for mark in ".," if any(mark in text for text in clear)]
    if len(marks) != 1:
        return
    for record, column in cells:
        text = _without_unit(record[column])
        unit = record[column][len(text) :]
        if _GROUPED[marks[0]].fullmatch(text):
            text = re.sub(rf"[^-0-9{marks[0]}]", "", text)
        if _NUMBER.fullmatch(text):
            record[column] = text.replace(",", ".") + unit


def _without_unit(cell: str) -> str:
    return re.sub(r"[^0-9]+$", "", cell) if unit_of(cell) else cell


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _BLANKS)


def is_score(value: object) -> bool:
    return as_number(value) is not None


def as_number(value: object) -> float | None:
    if not isinstance(value, str):
        return float(value) if isinstance(value, int | float) else None
    text = unicodedata.normalize("NFKC", value).strip().lower().replace("−", "-")
    match = _NUMBER.fullmatch(text)
    if match is None:
        return _WORDS.get(text)
    number = float(match[1].replace(",", ".")) / (100 if match[2] else 1)
    return number if math.isfinite(number) else None
