"""Finds the one call that stands for each conversation.

The calls are noted in a temporary SQLite file, so that memory doesn't grow with the log.
"""

import hashlib
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from sluicegate.core.values import Message, clean_text
from sluicegate.files.logs.call import Call, Link

_MAX_ID_CHARS = 200
_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE calls (entry, part, model, conversation, trace, time, length, position, request, exchange);
CREATE TABLE links (trace PRIMARY KEY, conversation) WITHOUT ROWID;
CREATE TABLE earlier (model, digest);
"""
# The last call under each id. Without a conversation's id, a call is also dropped if another goes on from
# it, or asks the same.
_LAST_CALLS = """
WITH named AS (
    SELECT calls.*, coalesce(calls.conversation, links.conversation) AS own
    FROM calls LEFT JOIN links USING (trace) WHERE :model IS NULL OR model = :model
), last AS (
    SELECT entry, part, own, request, exchange, coalesce(own, trace) AS name, row_number() OVER (
        PARTITION BY coalesce(own, trace, entry || ' ' || part) ORDER BY time DESC, length DESC, position DESC
    ) AS place FROM named
), continued AS (
    SELECT digest FROM earlier WHERE :model IS NULL OR model = :model
)
SELECT entry, part, name FROM last WHERE place = 1 AND (own IS NOT NULL OR request IS NULL)
UNION ALL
SELECT max(entry), part, name FROM last
WHERE place = 1 AND own IS NULL AND request IS NOT NULL
    AND request NOT IN continued AND exchange NOT IN continued
GROUP BY request
"""


class Conversation(NamedTuple):
    entry: int
    part: int
    """Where its call is: the number of the log's entry, and the call's place within that."""
    name: str | None


class Conversations:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)
        self._count = 0

    def close(self) -> None:
        self._database.close()

    def link(self, link: Link) -> None:
        self._database.execute("INSERT OR IGNORE INTO links VALUES (?, ?)", [_id(each) for each in link])

    def add(self, call: Call, entry: int, part: int) -> None:
        self._count += 1
        model = clean_text(call.model)
        if call.is_chat:
            request, exchange, earlier = _digests(call)
            rest = (call.time, len(call.input), self._count, request, exchange)
            self._database.executemany("INSERT INTO earlier VALUES (?, ?)", [(model, d) for d in earlier])
        else:
            # A lone message lacks what was said before it, so only a conversation's first can be asked again.
            rest = (-call.time, 0, -self._count, None, None)
        self._database.execute(
            "INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (entry, part, model, _id(call.conversation), _id(call.trace), *rest),
        )

    def calls_by_model(self) -> dict[str, int]:
        """The most used model comes first."""
        return dict(self._database.execute("SELECT model, count(*) FROM calls GROUP BY 1 ORDER BY 2 DESC, 1"))

    def of(self, model: str | None) -> Iterator[Conversation]:
        return map(Conversation._make, self._database.execute(_LAST_CALLS, {"model": model}))


def _digests(call: Call) -> tuple[int | None, int | None, list[int]]:
    """Of the request, of the exchange, and of both for each earlier reply in the request.

    An exchange has its reply and no system message, since apps rewrite that from one call to the next.
    """
    request, exchange, earlier = 0, 1, []
    for each in call.input:
        said = _digest(each)
        if each["role"] not in ("system", "developer"):
            exchange = hash((exchange, said))
        if each["role"] == "assistant":
            earlier += [request, exchange]
        request = hash((request, said))
    return request, hash((exchange, _digest(call.reply))), earlier


def _digest(message: Message) -> int:
    return hash((message["role"], str(message["content"] or ""), str(message.get("tool_calls"))))


def _id(given: str) -> str | None:
    name = clean_text(given).strip()
    return hashlib.sha256(name.encode()).hexdigest() if len(name) > _MAX_ID_CHARS else name or None
