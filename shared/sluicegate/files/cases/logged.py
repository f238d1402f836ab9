"""Recognises a log of model calls, and turns its conversations into the rows of a case file."""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import NamedTuple

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.cases.roles import choose_columns, no_input, root_of
from sluicegate.files.logs.call import Reader, attempt
from sluicegate.files.logs.entries import chat_call, exchange_call, is_exchange, row_call
from sluicegate.files.logs.sample import Sampled
from sluicegate.files.logs.spans import holds_spans, read_spans
from sluicegate.files.messages import is_chat
from sluicegate.files.messages.chats import role_of
from sluicegate.files.messages.values import by_plain_name, decoded
from sluicegate.files.options import ImportOptions, ImportReport
from sluicegate.files.records.columns import INPUT_NAMES, TARGET_NAMES, flat, plain, split_prefix
from sluicegate.files.records.json_text import checked
from sluicegate.files.records.lines import RECOGNISED_WITHIN_LINES, parse_entry
from sluicegate.files.records.reader import Records
from sluicegate.files.records.source import at, listed, shown

_CHAT_NAMES = ("messages", "conversations", "conversation", "contents", "input")
_INPUT_NAMES = flat(INPUT_NAMES)


class Log(NamedTuple):
    read: Reader
    columns: dict[str, str]
    """Where its inputs and replies are, for the report."""
    replies_are_targets: bool = False


def recognise_log(entries: Iterable[str | JsonObject], options: ImportOptions) -> Log | None:
    if options.logged_column or not (options.logged or options.format == "auto"):
        return None
    parsed = map(parse_entry, islice(entries, RECOGNISED_WITHIN_LINES))
    return next((log for entry in parsed if entry and (log := _log_of(entry, options))), None)


def _log_of(entry: JsonObject, options: ImportOptions) -> Log | None:
    fields = by_plain_name(entry)
    is_case = fields.keys() & _INPUT_NAMES or any(split_prefix(key)[0] == "params" for key in entry)
    if _has_logged(fields) or ((is_case or options.input_column) and not options.logged):
        return None
    if holds_spans(entry):
        return Log(read_spans, {})
    if is_exchange(entry):
        _refuse_target_in(("response", "response_body"), options)
        return Log(lambda each: [attempt(exchange_call, each)], {})
    names = [plain(options.input_column)] if options.input_column else _CHAT_NAMES
    if column := next((name for name in names if is_chat(fields.get(name))), None):
        if not options.logged and _asks_beside_its_target(fields, column):
            return None
        _refuse_target_in((column,) if options.logged else (), options)
        target = root_of(options.target_column or "")
        read = partial(chat_call, column=column, target=target, logged=options.logged)
        return Log(lambda each: [attempt(read, each)], {"input": column}, not options.logged)
    return None


def _asks_beside_its_target(fields: JsonObject, column: str) -> bool:
    """Such a chat is a case's input. As a log, it would be cut back to an earlier reply."""
    has_target = not fields.keys().isdisjoint(flat(TARGET_NAMES))
    return has_target and role_of(decoded(fields[column])[-1]) != "assistant"


def _refuse_target_in(columns: tuple[str, ...], options: ImportOptions) -> None:
    if options.target_column and root_of(options.target_column) in columns:
        raise InvalidInput(f"{shown(options.target_column)} can't be both the logged reply and the target")


def _has_logged(fields: JsonObject) -> bool:
    metadata = fields.get("metadata")
    return bool(fields.keys() & {"logged", "metadata_logged"}) or (
        isinstance(metadata, dict) and "logged" in metadata
    )


def table_log(records: Records, options: ImportOptions) -> Log | None:
    """For rows that have the system's reply in a column. None if they are cases as they stand."""
    own = next((column for column in records.columns if plain(column) == "logged"), None)
    if not (options.logged_column or (options.logged and own)):
        return None
    options = options.model_copy(update={"logged_column": options.logged_column or own})
    chosen = choose_columns(Records(records.rows, ImportReport(format=records.report.format)), options)
    if "input" not in chosen:
        raise no_input(records, options)
    asked, said = chosen["input"], chosen["logged"]
    for role in ("input", "target"):
        if chosen.get(role) == said:
            raise InvalidInput(f"{shown(said)} can't be both the logged reply and the {role}")
    return Log(lambda row: [attempt(row_call, row, asked, said)], {"input": asked, "logged": said})


def as_rows(sampled: list[Sampled], log: Log, options: ImportOptions, report: ImportReport) -> Records:
    named = {root_of(name) for name in (options.id_column, options.target_column) if name}
    # Where the reply was found by a path, its object would show it to a template.
    dropped = {"id", root_of(log.columns.get("logged", ""))}
    rows = []
    for place, name, entry, call in sampled:
        row = {key: value for key, value in call.others.items() if plain(key) not in dropped}
        row |= {key: value for key, value in entry.items() if plain(key) in named}
        row = {f"metadata.{key}" if plain(key) == "input" else key: value for key, value in row.items()}
        row["input"] = [*call.input, call.reply] if log.replies_are_targets else call.input
        if not options.id_column:
            row["id"] = name
        if call.tools:
            row["tools"] = call.tools
        if not log.replies_are_targets:
            row["metadata.logged"] = call.logged()
        with at(place):
            rows.append((place, checked(row)))
    return Records(rows, report)


def check_logged(cases: list[Case], records: Records, options: ImportOptions) -> None:
    replies = [
        each.get("reply") if isinstance(each := case.metadata.get("logged"), dict) else None for case in cases
    ]
    if options.logged and None in replies:
        raise InvalidInput(
            f"case {shown(cases[replies.index(None)].id)} has no logged reply; "
            f"name the column that holds it with `logged_column`, among {listed(records.columns)}"
        )
    if all(
        isinstance(reply, str) and reply == case.target for reply, case in zip(replies, cases, strict=True)
    ):
        records.report.warnings.append(
            "Every target is the same as its logged reply, so the logged side can't get a case wrong. "
            "If the targets are copies of the replies, delete them."
        )
