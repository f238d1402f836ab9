"""Finds the query in a reply, and tells how a query sorts."""

import re
from collections.abc import Iterator

from sluicegate.core.text.fences import fenced_blocks

_DIALECTS = ("sql", "sqlite", "sqlite3", "postgresql", "postgres", "mysql")
_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?|(?P<word>\w+|[();])""", re.DOTALL
)
_BEGINS = r"(?:select\b|with\s+(?:recursive\s+)?\S{1,100}?\s*(?:\(|as\s*\()|values\s*\()"
_INLINE = re.compile(rf"`(?:sql\s+)?({_BEGINS}[^`]*)`", re.IGNORECASE)
_STARTS = (
    re.compile(rf"^[ \t]*(?={_BEGINS})", re.IGNORECASE | re.MULTILINE),
    re.compile(rf"[:>] ?(?={_BEGINS})", re.IGNORECASE),
)
_END = re.compile(r"</\w+>|\n```")


def query_in(reply: str) -> str:
    """The last fenced query, or the one that the text holds. Failing that, the text."""
    if blocks := fenced_blocks(reply, _DIALECTS):
        queries = [block for block in blocks if _opens_a_query(block)]
        return (queries or blocks)[-1]
    if next(_outer_words(reply), ("", 0))[0] in ("insert", "update", "delete", "drop", "create"):
        return reply
    if not _opens_a_query(reply):
        if inline := _INLINE.findall(reply):
            return str(inline[-1])
        start = min((found.end() for each in _STARTS if (found := each.search(reply))), default=0)
        reply = _END.split(reply[start:])[0]
    end = next((at for word, at in _outer_words(reply) if word == ";"), len(reply))
    # Sentences may follow the query. A second statement stays, for SQLite to refuse.
    return reply if _is_statement(reply[end + 1 :]) else reply[:end]


def sorts(query: str) -> bool:
    """An ORDER BY in a subquery or a window says nothing about the rows' order."""
    return any(word == "order" for word, _ in _outer_words(query))


def with_ties_broken(query: str, columns: int, direction: str) -> str:
    """A query that sorts, sorted further by each of its columns."""
    end = next((at for word, at in _outer_words(query) if word in ("limit", ";")), len(query))
    further = "".join(f", {column} {direction}" for column in range(1, columns + 1))
    return f"{query[:end]}\n{further} {query[end:]}"


def _opens_a_query(text: str) -> bool:
    _, start = next(_outer_words(text), ("", 0))
    return "`" not in text[:start] and re.match(_BEGINS, text[start:], re.IGNORECASE) is not None


def _is_statement(text: str) -> bool:
    first, _ = next(_outer_words(text), ("", 0))
    return first in ("select", "insert", "update", "delete", "drop", "create", "alter")


def _outer_words(query: str) -> Iterator[tuple[str, int]]:
    """Each with where it starts. Those in brackets, quotes and comments are left out."""
    depth = 0
    for token in _TOKEN.finditer(query):
        word = token["word"]
        if word in ("(", ")"):
            depth += 1 if word == "(" else -1
        elif word and depth == 0:
            yield word.lower(), token.start()
