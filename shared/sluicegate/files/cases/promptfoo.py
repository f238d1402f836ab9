"""Reads promptfoo's `__expected` columns, whose cells name a comparison: `contains: Nairobi`."""

import re
from collections import Counter
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.files.records.reader import Records
from sluicegate.files.records.source import at, listed, shown

_COLUMN = re.compile(r"__expected\d*", re.IGNORECASE)
_CELL = re.compile(r"([A-Za-z][\w-]*+)(\([\d.]++\))?\s*+(?::(.*))?", re.DOTALL)
_MATCHES = {
    "equals": "exact",
    **dict.fromkeys(("contains", "icontains", "contains-any", "icontains-any"), "contains"),
}
# Any other word before a colon is the start of a plain answer, unless it has a hyphen.
_OTHERS = {
    *("bleu", "classifier", "cost", "eval", "factuality", "file", "fn", "gleu", "grade", "guardrails"),
    *("javascript", "latency", "levenshtein", "meteor", "moderation", "package", "perplexity", "pi"),
    *("python", "regex", "ruby", "similar", "webhook"),
}
_WITHOUT_VALUE = re.compile(
    r"(?:not-)?(?:(?:is|contains)-(?:json|xml|sql|html|refusal|valid-[\w-]+)|answer-relevance|context-[a-z]+"
    r"|conversation-relevance|perplexity-score|moderation|guardrails)"
)


def join_columns(records: Records) -> None:
    """Leave one column where there are `__expected1`, `__expected2` and so on."""
    columns = [column for column in records.columns if _COLUMN.fullmatch(column)]
    if len(columns) == 1 and not columns[0][-1].isdigit():
        return
    for place, record in records.rows if columns else ():
        cells = [cell for column in columns if (cell := record.pop(column, None)) not in (None, "")]
        if len(cells) > 1:
            raise InvalidInput(f"{place}: a case has one target, but this row expects {listed(cells)}")
        record["__expected"] = cells[0] if cells else ""


def read_comparisons(records: Records) -> bool:
    """If the target's column is promptfoo's, leave the values in it, and note each row's match."""
    column = records.report.columns.get("target", "")
    if not _COLUMN.fullmatch(column):
        return False
    counts: Counter[str] = Counter()
    for place, record in records.rows:
        if isinstance(cell := record.get(column), str) and cell:
            with at(place):
                match, record[column] = _comparison(cell)
            record["expected_match"] = match
            counts[match] += 1
    if counts:
        asked = " and ".join(f"`{match}` (cases: {count:,})" for match, count in counts.items())
        records.report.warnings.append(
            f"The comparisons in {shown(column)} are scored as {asked}. "
            "Unlike promptfoo's, these ignore letter case, and `contains` looks for whole words."
        )
    return True


def _comparison(cell: str) -> tuple[str, Any]:
    """The match that the cell asks for, and its target."""
    parts = _CELL.fullmatch(cell)
    name, threshold, value = parts.groups() if parts else ("", None, None)
    kind = name.lower()
    if value is None and not threshold:
        is_other = bool(_WITHOUT_VALUE.fullmatch(name))
    else:
        is_other = kind not in _MATCHES and (kind in _OTHERS or ("-" in name and name.islower()))
    if is_other:
        raise InvalidInput(
            f"the comparison {shown(name)} can't be made a target; use {', '.join(_MATCHES)}, or a scorer"
        )
    if value is None or kind not in _MATCHES:
        kind, value = "equals", cell
    value = value.strip()
    if value.startswith("file://") or ("{{" in value and "}}" in value):
        raise InvalidInput(f"{shown(value)} refers to a file or a variable; write the expected answer itself")
    if not kind.endswith("-any"):
        return _MATCHES[kind], value
    if '"' in value:
        raise InvalidInput(f"the values of {shown(name)} are split at commas, and can't hold quotes")
    return _MATCHES[kind], [item.strip() for item in value.split(",") if item.strip()]
