"""Finds the expected answer in the shapes that datasets give it, and warns of doubtful ones."""

import re
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.text.list_text import spelled_list
from sluicegate.files.cases.roles import nested_example
from sluicegate.files.records.columns import key_of, plain
from sluicegate.files.records.json_text import checked
from sluicegate.files.records.reader import Records
from sluicegate.files.records.source import listed, shown

_RUN_AGAINST = {"test", "tests", "test_list", "sql", "gold_sql", "db_id"}  # by the scorers `tests` and `sql`
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|[\d.]*\d,(?:\d\d?|\d{4,}))")
_COMPARISON = re.compile(r"(?:not-)?(?:equals|i?contains(?:-a\w\w)?|starts-with|regex|llm-rubric):")
_SPAN_KEYS = {"text", "answer_start", "answer_end"}
_START_KEY = r"""["']answer_start["']:\s*+(?:array\()?\[[-\d,\s]*+\](?:,\s*+dtype=\w++\))?"""
# SQuAD's answers in a cell, as JSON or as pandas writes them.
_SPANS_CELL = re.compile(
    rf"""\{{\s*+(?:{_START_KEY},\s*+)?["']text["']:\s*+(?:array\()?(\[.*?\])(?:,\s*+dtype=\w++\))?"""
    rf"(?:,\s*+{_START_KEY})?\s*+\}}",
    re.DOTALL,
)


def as_target(value: Any, *, is_cell: bool) -> Any:
    """The target that a value stands for. A list is its alternatives."""
    if is_cell and isinstance(value, str):
        spans = _SPANS_CELL.fullmatch(value) if "answer_start" in value else None
        items = spelled_list(spans[1] if spans else value)
        if spans and items is not None:
            return _distinct(checked(items))
        # Numbers alone may as well be an interval or a sorted list, of which one item is no right answer.
        return checked(items) if items and any(isinstance(item, str) for item in items) else value
    if _is_span(value):
        return _distinct(value["text"]) if isinstance(value["text"], list) else value["text"]
    if isinstance(value, list) and value and all(map(_is_span, value)):
        return _distinct([span["text"] for span in value])
    return value


def _is_span(value: Any) -> bool:
    return isinstance(value, dict) and {"text", "answer_start"} <= value.keys() <= _SPAN_KEYS


def _distinct(texts: list[Any]) -> list[Any] | None:
    return list({str(text): text for text in texts}.values()) or None


def take_last_replies(records: Records) -> None:
    """Make the target of the assistant's message that ends a chat, so that the model isn't sent it."""
    report = records.report
    column = report.columns["input"]
    target, taken = f"{column}[-1].content", 0
    for _, record in records.rows:
        value = record.get(key_of(record, column))
        chat = value["messages"] if isinstance(value, dict) and value.keys() == {"messages"} else value
        if (
            isinstance(chat, list)
            and chat
            and isinstance(chat[-1], dict)
            and plain(str(chat[-1].get("role"))) == "assistant"
        ):
            reply = chat.pop()
            record[target] = None if reply.get("tool_calls") else _text(reply.get("content"))
            taken += 1
    if taken:
        report.columns["target"] = target
        report.warnings.append(
            f"Chats whose last assistant message is the target, and isn't sent: {taken:,}."
        )


def _text(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))


def _needs_no_target(case: Case) -> bool:
    is_run = not _RUN_AGAINST.isdisjoint(map(plain, case.metadata))
    return is_run or "logged" in case.metadata or "expected_calls" in case.params


def warn_of_targets(cases: list[Case], places: dict[str, str], records: Records) -> None:
    report = records.report
    if "target" not in report.columns:
        if "input" in report.columns and not any(map(_needs_no_target, cases)):
            report.warnings.append(
                f"No target column among {listed(records.columns)}. "
                f"If there is one, set `target_column`{nested_example(records, 'target')}."
            )
        return
    blank = [case for case in cases if case.target in (None, "") and case.input is not None]
    blank = [case for case in blank if "expected_calls" not in case.params]
    if blank:
        report.warnings.append(f"Cases with no target: {len(blank):,}, starting at {places[blank[0].id]}.")
    texts = [case for case in cases if isinstance(case.target, str)]
    if comma := next((case for case in texts if _DECIMAL_COMMA.fullmatch(case.target)), None):
        report.warnings.append(
            f"The target {shown(comma.target)} ({places[comma.id]}) is kept as typed. "
            "If it is a number, write it with a decimal point."
        )
    if named := next((case for case in texts if _COMPARISON.match(case.target)), None):
        report.warnings.append(
            f"The target {shown(named.target)} ({places[named.id]}) is kept as typed. "
            "If it is a comparison of promptfoo's, name the column __expected."
        )
    if not records.from_table:
        return
    if lists := [case for case in cases if isinstance(case.target, list)]:
        report.warnings.append(
            f"Targets read as alternatives: {len(lists):,}, starting at {places[lists[0].id]}. "
            "If the whole list is the answer, set `match: json`."
        )
    if whole := next((case for case in texts if spelled_list(case.target)), None):
        report.warnings.append(
            f"The target {shown(whole.target)} ({places[whole.id]}) is kept as one answer. "
            "If it lists alternatives, put each in quotes."
        )
