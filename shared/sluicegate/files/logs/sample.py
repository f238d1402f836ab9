"""Samples a log's conversations. The log is read twice: to note its calls, then to fetch the sampled ones."""

import hashlib
import heapq
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files import limits
from sluicegate.files.logs.call import NO_REPLY, Call, Link, Reader
from sluicegate.files.logs.conventions import HOW_TO_RECORD, NO_CONTENT
from sluicegate.files.logs.conversations import Conversation, Conversations
from sluicegate.files.options import ImportOptions, ImportReport
from sluicegate.files.records.choices import Chooser
from sluicegate.files.records.lines import parse_entry
from sluicegate.files.records.source import shown
from sluicegate.files.sampling import NOT_SAMPLED

_ADVICE = {NO_CONTENT: HOW_TO_RECORD, NO_REPLY: "if replies have a column of their own, set --logged-column"}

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
    except sqlite3.OperationalError as error:
        raise InvalidInput(f"the log can't be indexed in the temporary folder (TMPDIR): {error}") from None
    return list(_fetch(entries, read, kept))


def _note(entries: Entries, read: Reader, conversations: Conversations, report: ImportReport) -> None:
    unread: JsonObject = {}
    for number, (_, text) in enumerate(entries(), 1):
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
    report.warnings += [
        f"Values of {name} such as {shown(value)} can't be read, and aren't used. "
        "Write a number without units or thousands separators, and a time as 2026-02-13 10:00:00."
        for name, value in unread.items()
    ]


def _choose(
    conversations: Conversations, options: ImportOptions, chooser: Chooser, report: ImportReport
) -> list[Conversation]:
    calls = conversations.calls_by_model()
    if not calls:
        skipped = ", ".join(f"{cause}: {count:,}" for cause, count in report.skipped.items())
        advice = "".join(f"; {text}" for cause, text in _ADVICE.items() if cause in report.skipped)
        raise InvalidInput(f"the log has no call to make a case of; skipped {skipped or 'nothing'}{advice}")
    model = chooser.one("model", [name for name in calls if name], "the log has replies of the models")
    usable = sum(calls.values()) if model is None else calls[model]
    report.skip("calls of other models", sum(calls.values()) - usable)
    count = 0

    def rank(conversation: Conversation) -> bytes:
        nonlocal count
        count += 1
        drawn = f"{options.seed} {conversation.name or conversation[:2]}"
        return hashlib.blake2b(drawn.encode(), digest_size=8).digest()

    kept = heapq.nsmallest(options.max_cases or limits.MAX_CASES, conversations.of(model), key=rank)
    if count > len(kept) and not options.max_cases:
        raise InvalidInput(
            f"the log has {count:,} conversations, above the limit of {limits.MAX_CASES:,}; set --max-cases"
        )
    report.skip("other calls of the same conversations", usable - count)
    report.skip(NOT_SAMPLED, count - len(kept))
    return kept


def _fetch(entries: Entries, read: Reader, kept: list[Conversation]) -> Iterator[Sampled]:
    wanted: dict[int, dict[int, str | None]] = {}
    for entry_number, part, name in kept:
        wanted.setdefault(entry_number, {})[part] = name
    size = 0
    for number, (place, text) in enumerate(entries(), 1):
        if not (names := wanted.get(number)):
            continue
        entry = parse_entry(text) or {}
        for part, found in enumerate(read(entry)):
            if part in names and isinstance(found, Call):
                size += len(json.dumps([found.input, found.reply, found.tools], ensure_ascii=False))
                position = f"{number}.{part}" if part else str(number)
                yield Sampled(place, names.pop(part) or f"entry-{position}", entry, found)
        if size > limits.MAX_UPLOAD_BYTES:
            raise InvalidInput(
                f"its cases are larger than the limit of {limits.MAX_UPLOAD_BYTES // limits.MIB} MiB; "
                "take fewer with --max-cases"
            )
        if not names:
            del wanted[number]
        if not wanted:
            return
    raise InvalidInput("the log was replaced while it was being read; import a copy")
