"""Reads promptfoo's tests: `vars` and `assert`, or an `__expected` cell such as `contains: Nairobi`."""

import re
from collections import Counter
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.cases.roles import root_of
from sluicegate.files.options import ImportOptions
from sluicegate.files.records.columns import INPUT_NAMES, flat, plain
from sluicegate.files.records.json_text import checked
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


def read_tests(records: Records, options: ImportOptions) -> None:
    """If the records are such tests, make columns of their variables, and `__expected` of their assertion."""
    has_vars = any(isinstance(record.get("vars"), dict) for _, record in records.rows)
    if not has_vars or any(plain(column) in flat(INPUT_NAMES) for column in records.columns):
        return
    with at("defaultTest"):
        default = _checked_test(checked(records.document.get("defaultTest") or {}))
    named = {
        root_of(name) for name in (options.input_column, options.target_column, options.id_column) if name
    }
    names: dict[str, None] = {}
    for place, record in records.rows:
        with at(place):
            test = _checked_test(record)
            variables = default["vars"] | test["vars"]
            if not options.target_column:
                record["__expected"] = _only_assertion([default, test])
            for key in {"vars", "options", *(() if options.target_column else ("assert",))} - named:
                record.pop(key, None)
            record |= variables
            names |= dict.fromkeys(variables)
    inputs = [name for name in names if plain(name) in flat(INPUT_NAMES)]
    if len(names) == 1 and not (inputs or options.input_column):
        [only] = names
        for _, record in records.rows:
            record["input"] = record.pop(only, None)
    elif len(names) > 1:
        records.report.warnings.append(
            f"The tests have the variables {listed(list(names))}, of which one is the input. "
            "To send the others, name them in a template."
        )
    if records.document.get("prompts"):
        records.report.warnings.append(
            "The file's `prompts` aren't read. Give the one to test as a template or a system prompt."
        )


def _checked_test(test: Any) -> JsonObject:
    if not isinstance(test, dict):
        raise InvalidInput(f"write the test itself, not {shown(test)}")
    variables, assertions = test.get("vars") or {}, test.get("assert") or []
    if not isinstance(variables, dict):
        raise InvalidInput(f"vars must be an object of names and values, not {shown(variables)}")
    if not (isinstance(assertions, list) and all(isinstance(each, dict) for each in assertions)):
        raise InvalidInput(
            f"assert must be a list of objects with a type and a value, not {shown(assertions)}"
        )
    for name, value in variables.items():
        if isinstance(value, str) and value.startswith("file://"):
            raise InvalidInput(f"the variable {shown(name)} refers to a file; write its text")
        if isinstance(value, list) and value and isinstance(value[0], str):
            raise InvalidInput(f"promptfoo makes a test of each value of {shown(name)}; write them out")
    return test | {"vars": variables, "assert": assertions}


def _only_assertion(tests: list[JsonObject]) -> JsonObject | None:
    assertions: list[JsonObject] = [each for test in tests for each in test["assert"]]
    if len(assertions) > 1:
        kinds = [str(each.get("type")) for each in assertions]
        raise InvalidInput(f"a case has one target, but this test asserts {listed(kinds)}")
    settings = [*assertions, *(test.get("options") for test in tests)]
    if assertions and any(isinstance(each, dict) and each.get("transform") for each in settings):
        raise InvalidInput("a `transform` can't be run; pick the answer out with `extract` or `field`")
    return assertions[0] if assertions else None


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
        if isinstance(cell := record.get(column), str | dict) and cell:
            with at(place):
                name, value = _split(cell) if isinstance(cell, str) else (cell.get("type"), cell.get("value"))
                match, record[column] = _comparison(str(name), value)
            record["expected_match"] = match
            counts[match] += 1
    if counts:
        asked = " and ".join(f"`{match}` (cases: {count:,})" for match, count in counts.items())
        records.report.warnings.append(
            f"The file's comparisons are scored as {asked}. "
            "Unlike promptfoo's, these ignore letter case, and `contains` looks for whole words."
        )
    return True


def _split(cell: str) -> tuple[str, str | None]:
    """The comparison that a cell names, and its value."""
    parts = _CELL.fullmatch(cell)
    name, threshold, value = parts.groups() if parts else ("", None, None)
    kind = name.lower()
    if value is None and not threshold:
        is_other = bool(_WITHOUT_VALUE.fullmatch(name))
    else:
        is_other = kind not in _MATCHES and (kind in _OTHERS or ("-" in name and name.islower()))
    if is_other or (value is not None and kind in _MATCHES):
        return name, value
    return "equals", cell


def _comparison(name: str, value: Any) -> tuple[str, Any]:
    """The match that a comparison asks for, and its target."""
    kind = name.lower()
    if kind not in _MATCHES:
        raise InvalidInput(
            f"the comparison {shown(name)} can't be made a target; use {', '.join(_MATCHES)}, or a scorer"
        )
    if value is None or (isinstance(value, list) and not kind.endswith("-any")):
        raise InvalidInput(f"the comparison {shown(name)} needs one value, not {shown(value)}")
    for text in map(str, value if isinstance(value, list) else [value]):
        if text.strip().startswith("file://") or ("{{" in text and "}}" in text):
            raise InvalidInput(
                f"{shown(text)} refers to a file or a variable; write the expected answer itself"
            )
    if not isinstance(value, str):
        return _MATCHES[kind], value
    if not kind.endswith("-any"):
        return _MATCHES[kind], value.strip()
    if '"' in value:
        raise InvalidInput(f"the values of {shown(name)} are split at commas, and can't hold quotes")
    return _MATCHES[kind], [item.strip() for item in value.split(",") if item.strip()]
