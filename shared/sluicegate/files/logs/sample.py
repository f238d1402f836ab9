"""Samples a log's conversations. The log is read twice: to note its calls, then to fetch the sampled ones."""

import hashlib
import heapq
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files import limits
from sluicegate.files.logs.call import NO_HISTORY, NO_REPLY, NO_SURE_REPLY, UNREADABLE, Call, Link, Reader
from sluicegate.files.logs.conventions import HOW_TO_RECORD, NO_CONTENT
from sluicegate.files.logs.conversations import Conversation, Conversations, Position
from sluicegate.files.options import ImportOptions, ImportReport
from sluicegate.files.records.choices import Chooser
from sluicegate.files.records.lines import parse_entry
from sluicegate.files.records.source import shown
from sluicegate.files.sampling import NOT_SAMPLED

_ADVICE = {
    NO_CONTENT: HOW_TO_RECORD,
    NO_REPLY: "if replies have a column of their own, set `logged_column`",
    NO_SURE_REPLY: "name the reply's field with `logged_column`",
    NO_HISTORY: "a call with previous_response_id needs the calls before it in the same file",
    UNREADABLE: "if a reply is inside an object, give its path with `logged_column`",
}

Entries = Callable[[], Iterable[tuple[str, str | JsonObject]]]
"""Goes through the log from its start, giving each entry's place, and its text or its fields."""


class Sampled(NamedTuple):
    place: str
    name: str
    """The id of its conversation, or else its position."""
    entry: JsonObject
    call: Call


def sample_log(
    entries: Entries, read: Reader, options: ImportOptions, chooser: Chooser, report: ImportReport
) -> list[Sampled]:
    try:
        with closing(Conversations()) as conversations:
            _note(entries, read, conversations, report)
            kept = _choose(conversations, options, chooser, report)
            parents = conversations.parents_of(kept)
    except sqlite3.OperationalError as error:
        raise InvalidInput(f"the log can't be indexed in the temporary folder (TMPDIR): {error}") from None
    return list(_with_history(_fetch(entries, read, kept, parents), kept, parents))


def _note(entries: Entries, read: Reader, conversations: Conversations, report: ImportReport) -> None:
    unread: JsonObject = {}
    problem = ""
    for number, (place, text) in enumerate(entries(), 1):
        if (entry := parse_entry(text)) is None:
            report.skip("unreadable lines")
            continue
        for part, found in enumerate(read(entry)):
            if isinstance(found, Call):
                conversations.add(found, number, part)
                unread |= found.unread
            elif isinstance(found, Link):
                conversations.link(found)
            else:
                report.skip(str(found))
                if found.problem and not problem:
                    problem = f"Some calls are skipped, starting at {place}: {found.problem}."
    report.skip(NO_HISTORY, conversations.drop_orphans())
    report.warnings += [problem] if problem else []
    report.warnings += [
        f"Values of {name} such as {shown(value)} can't be read, and aren't used. "
        "Write a number without thousands separators, a duration with its unit, "
        "and a time as 2026-02-13 10:00:00."
        for name, value in unread.items()
    ]


def _choose(
    conversations: Conversations, options: ImportOptions, chooser: Chooser, report: ImportReport
) -> list[Conversation]:
    calls = conversations.calls_by_model()
    if not calls:
        skipped = ", ".join(f"{cause}: {count:,}" for cause, count in report.skipped.items())
        advice = "".join(f"; {text}" for cause, text in _ADVICE.items() if cause in report.skipped)
        problem = f"the log has no call to make a case of; skipped {skipped or 'nothing'}{advice}"
        raise InvalidInput(". ".join([problem, *report.warnings]))
    model = chooser.one("model", [name for name in calls if name], "the log has replies of the models")
    usable = sum(calls.values()) if model is None else calls[model]
    report.skip("calls of other models", sum(calls.values()) - usable)
    count = asides = 0

    def rank(conversation: Conversation) -> bytes:
        nonlocal count, asides
        count += 1
        asides += conversation.is_aside
        drawn = f"{options.seed} {conversation.name or conversation.position}"
        return hashlib.blake2b(drawn.encode(), digest_size=8).digest()

    kept = heapq.nsmallest(options.max_cases or limits.MAX_CASES, conversations.of(model), key=rank)
    if count > len(kept) and not options.max_cases:
        raise InvalidInput(
            f"the log has {count:,} conversations, above the limit of {limits.MAX_CASES:,}; set `max_cases`"
        )
    report.skip("other calls of the same conversations", usable - count)
    report.skip(NOT_SAMPLED, count - len(kept))
    if asides:
        report.warnings.append(
            f"Calls with a prompt of their own beside their conversation's, as for a title: {asides:,}. "
            "Each is a case too. If they shouldn't count, leave them out of the log."
        )
    return kept


def _fetch(
    entries: Entries, read: Reader, kept: list[Conversation], parents: dict[Position, Position]
) -> dict[Position, Sampled]:
    """The calls that were kept, and those that they go on from, in the log's order."""
    wanted = {each.position for each in kept} | set(parents.values())
    numbers = {number for number, _ in wanted}
    fetched: dict[Position, Sampled] = {}
    size = 0
    for number, (place, text) in enumerate(entries(), 1):
        if number not in numbers:
            continue
        entry = parse_entry(text) or {}
        for part, found in enumerate(read(entry)):
            if (number, part) in wanted and isinstance(found, Call):
                size = _add_size(size, [found.input, found.reply, found.tools])
                name = f"entry-{number}.{part}" if part else f"entry-{number}"
                fetched[number, part] = Sampled(place, name, entry, found)
        if len(fetched) == len(wanted):
            return fetched
    raise InvalidInput("the log was replaced while it was being read; import a copy")


def _with_history(
    fetched: dict[Position, Sampled], kept: list[Conversation], parents: dict[Position, Position]
) -> Iterator[Sampled]:
    """The kept calls, each with the messages that its provider remembered for it."""
    size = 0
    for position, name, _ in sorted(kept):
        sampled, call = fetched[position], fetched[position].call
        turns = []
        while position in parents:
            position = parents[position]
            earlier = fetched[position].call
            turns.append([*earlier.input[earlier.instructions :], earlier.reply])
        if turns:
            history = [message for turn in reversed(turns) for message in turn]
            size = _add_size(size, history)
            own = call.instructions
            call = replace(call, input=[*call.input[:own], *history, *call.input[own:]])
        yield sampled._replace(name=name or sampled.name, call=call)


def _add_size(size: int, value: object) -> int:
    size += len(json.dumps(value, ensure_ascii=False))
    if size > limits.MAX_UPLOAD_BYTES:
        raise InvalidInput(
            f"its cases are larger than the limit of {limits.MAX_UPLOAD_BYTES // limits.MIB} MiB; "
            "take fewer with `max_cases`"
        )
    return size
