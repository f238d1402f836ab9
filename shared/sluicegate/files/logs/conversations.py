"""Finds the call that stands for each conversation.

The calls are noted in a temporary SQLite file, so that memory doesn't grow with the log.
"""

import hashlib
import re
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sluicegate.core.values import Message, clean_text
from sluicegate.files.logs.call import Call, Link
from sluicegate.files.messages import text_of

_MAX_ID_CHARS = 200
_SYSTEM_CHARS, _OPENING_CHARS = 64, 24
_NUMBER = re.compile(r"\d+")
_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE calls (
    entry, part, model, conversation, trace, parent, response, previous,
    time, length, position INTEGER PRIMARY KEY, request, exchange, system, opening
);
CREATE TABLE links (holder PRIMARY KEY, conversation) WITHOUT ROWID;
CREATE TABLE earlier (position, model, digest);
CREATE TABLE responses (id PRIMARY KEY, previous, entry, part) WITHOUT ROWID;
CREATE INDEX followers ON responses (previous);
"""
_DROP_ORPHANS = """
DELETE FROM calls WHERE previous IS NOT NULL AND previous NOT IN (
    WITH RECURSIVE whole AS (
        SELECT id FROM responses WHERE previous IS NULL
        UNION SELECT responses.id FROM whole JOIN responses ON responses.previous = whole.id
    ) SELECT id FROM whole
)
"""
# Under each id, the last call of each kind that no other goes on from. Calls are of different kinds when
# their system texts open differently. How the user's text opens counts too, among the calls of one trace or
# where calls under other ids open so as well, which is the mark of a template.
# Without a conversation's id, a call is also dropped if one under any id goes on from it, or asks the same.
_LAST_CALLS = """
WITH owned AS NOT MATERIALIZED (
    SELECT calls.*, coalesce(calls.conversation, of_parent.conversation, of_trace.conversation) AS own
    FROM calls LEFT JOIN links AS of_parent ON of_parent.holder = parent
        LEFT JOIN links AS of_trace ON of_trace.holder = trace
    WHERE (:model IS NULL OR model = :model)
), ends AS NOT MATERIALIZED (
    SELECT *, coalesce(own, trace) AS name FROM owned
    WHERE response IS NULL OR response NOT IN (SELECT previous FROM owned WHERE previous IS NOT NULL)
), named AS (
    SELECT * FROM ends WHERE name IS NOT NULL
), continued_within AS (
    SELECT name || ' ' || digest FROM earlier JOIN named USING (position)
), kinds AS (
    SELECT *, CASE
        WHEN opening IN (SELECT opening FROM named GROUP BY 1 HAVING count(DISTINCT name) > 1)
            OR trace IN (SELECT trace FROM named GROUP BY 1 HAVING count(*) > 1)
        THEN opening
    END AS kind FROM named
    WHERE request IS NULL
        OR name || ' ' || request NOT IN continued_within AND name || ' ' || exchange NOT IN continued_within
), placed AS (
    SELECT *, row_number() OVER (
        PARTITION BY name, system, kind ORDER BY time DESC, length DESC, position DESC
    ) AS place FROM kinds
), last AS (
    SELECT entry, part, own, request, exchange, name,
        row_number() OVER (PARTITION BY name ORDER BY length DESC, time, position) AS number
    FROM placed WHERE place = 1
    UNION ALL SELECT entry, part, own, request, exchange, name, 1 FROM ends WHERE name IS NULL
), continued AS (
    SELECT digest FROM earlier WHERE :model IS NULL OR model = :model
)
SELECT entry, part, name, number FROM last WHERE own IS NOT NULL OR request IS NULL
UNION ALL
SELECT max(entry), part, name, number FROM last
WHERE own IS NULL AND request IS NOT NULL AND request NOT IN continued AND exchange NOT IN continued
GROUP BY request
"""

Position = tuple[int, int]
"""Where a call is: the number of the log's entry, and the call's place within that."""


class Conversation(NamedTuple):
    position: Position
    name: str | None
    is_aside: bool
    """Whether another call under its id is a case too."""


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
        ids = [
            _id(each) for each in (call.conversation, call.trace, call.parent, call.response, call.previous)
        ]
        rest: tuple[float | None, ...]
        if not call.is_chat:
            # A lone message lacks what was said before it, so only a conversation's first can be asked again.
            rest = (-call.time, 0, -self._count, None, None, None, None)
        elif call.previous:
            # Its own messages are only the newest, and say nothing of which calls are the same.
            rest = (call.time, len(call.input), self._count, None, None, *_openings(call))
        else:
            request, exchange, earlier = _digests(call)
            rest = (call.time, len(call.input), self._count, request, exchange, *_openings(call))
            rows = [(self._count, model, digest) for digest in earlier]
            self._database.executemany("INSERT INTO earlier VALUES (?, ?, ?)", rows)
        self._database.execute(f"INSERT INTO calls VALUES (?{', ?' * 14})", (entry, part, model, *ids, *rest))
        if ids[-2]:
            self._database.execute(
                "INSERT OR IGNORE INTO responses VALUES (?, ?, ?, ?)", (*ids[-2:], entry, part)
            )

    def drop_orphans(self) -> int:
        """Forget the calls that go on from a response that isn't in the log. Returns how many."""
        return self._database.execute(_DROP_ORPHANS).rowcount

    def calls_by_model(self) -> dict[str, int]:
        """The most used model comes first."""
        return dict(self._database.execute("SELECT model, count(*) FROM calls GROUP BY 1 ORDER BY 2 DESC, 1"))

    def of(self, model: str | None) -> Iterator[Conversation]:
        for entry, part, name, number in self._database.execute(_LAST_CALLS, {"model": model}):
            yield Conversation((entry, part), name if number == 1 else f"{name}-call-{number}", number > 1)

    def parents_of(self, kept: Iterable[Conversation]) -> dict[Position, Position]:
        """Where the response is that each of these calls goes on from, and so on back to the first."""
        wanted = {each.position for each in kept}
        parents: dict[Position, Position] = {}
        chained = self._database.execute("SELECT entry, part, previous FROM calls WHERE previous IS NOT NULL")
        for entry, part, previous in (row for row in chained if row[:2] in wanted):
            position = (entry, part)
            while previous and position not in parents:
                found = self._database.execute(
                    "SELECT entry, part, previous FROM responses WHERE id = ?", [previous]
                )
                entry, part, previous = found.fetchone()
                parents[position] = (entry, part)
                position = (entry, part)
        return parents


def _openings(call: Call) -> tuple[int, int]:
    """Of the system text and the user's. Calls from one template begin alike, whatever is filled in later."""
    system = call.input[0]["content"] if call.input[0]["role"] in ("system", "developer") else None
    asked = next((each["content"] for each in call.input if each["role"] == "user"), None)
    # A system text may begin with the time.
    undated = _NUMBER.sub("", text_of(system)[: 2 * _SYSTEM_CHARS])
    return hash(undated[:_SYSTEM_CHARS]), hash(text_of(asked)[:_OPENING_CHARS])


def _digests(call: Call) -> tuple[int, int, list[int]]:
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
    """The same for a reply as for its copy in a later request, which may be spelled in another way."""
    content = text_of(message["content"]) if message["role"] == "assistant" else str(message["content"] or "")
    calls = [call["function"] for call in message.get("tool_calls", ())]
    return hash((message["role"], content, str(calls).replace(" ", "")))


def _id(given: str) -> str | None:
    if not given:
        return None
    name = clean_text(given).strip()
    return hashlib.sha256(name.encode()).hexdigest() if len(name) > _MAX_ID_CHARS else name or None
