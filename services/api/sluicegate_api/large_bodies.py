"""Checks a large JSON body piece by piece, so that a wrong one is refused before it is ever held whole.

Parsed at once, a body takes up to 25 times its size, and pydantic keeps a record of each of its mistakes.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import first_problem
from sluicegate.files.limits import MAX_CASES, MAX_NESTING, MAX_ROWS
from sluicegate.specs.requests import MAX_EPISODES

PIECE_BYTES = 65_536
TOO_DEEP = f"the body is nested more than {MAX_NESTING} deep"

_KEPT_MEMBERS = 100
"""More than any request's object has fields."""
_SHOWN_PROBLEMS = 3
_LONG_LISTS = {
    ("cases",): MAX_CASES,
    ("baseline", "results"): MAX_EPISODES,
    ("candidate", "results"): MAX_EPISODES,
}
_PARTIAL = ("missing", "value_error", "too_short", "union_tag_not_found")
"""What a part of a right object may be refused for."""
_CLOSERS = {b"[": b"]", b"{": b"}"}
_SPACE = re.compile(rb"[ \t\n\r]*")
_PART_OF_TEXT = re.compile(rb'(?:[^"\\]{1,4096}|\\.){0,1000}', re.DOTALL)
_WORD = re.compile(rb"[-+.\w]*")
_KEY = re.compile(r'\s*"(?:[^"\\]|\\.)*+"\s*:\s*')
_START = re.compile(r"\s*")
_END = re.compile(r"\s*([,\]}])")
_scan = json.JSONDecoder().raw_decode

_Path = tuple[str | int, ...]
_Problem = Mapping[str, Any]


def check_in_pieces(raw: bytearray, model: type[BaseModel], parse: Callable[[bytearray, int], Any]) -> None:
    """Raises `InvalidInput` only for what `model` would refuse. `parse` takes JSON and its depth."""
    if (encoding := json.detect_encoding(raw)) != "utf-8":
        raw = bytearray(raw.decode(encoding, "replace").encode())
    _Reader(raw, model, parse).check()


class _Reader:
    def __init__(
        self, raw: bytearray, model: type[BaseModel], parse: Callable[[bytearray, int], Any]
    ) -> None:
        self._raw, self._model, self._parse = raw, model, parse
        self._at = 0
        self._lacks_context = False
        """Whether something was left out that a rule across fields might have needed."""

    def check(self) -> None:
        abridged = self._value(())
        if self._next():
            raise self._malformed("nothing more")
        found = self._problems(abridged)
        self._refuse([each for each in found if not (self._lacks_context and each["type"] == "value_error")])

    def _value(self, path: _Path) -> Any:
        """The value that comes next. Of a long list or object, only the first members."""
        opener = self._next()
        if opener not in _CLOSERS:
            return self._scalar()
        if len(path) >= MAX_NESTING:
            raise InvalidInput(TOO_DEEP)
        self._at += 1
        kept: Any = [] if opener == b"[" else {}
        count, most = 0, _LONG_LISTS.get(path, MAX_ROWS)  # type: ignore[arg-type]
        if self._next() == _CLOSERS[opener]:
            self._at += 1
            return kept
        while True:
            piece = self._small_members(opener, len(path)) or self._large_member(opener, path, count)
            if opener == b"[" or count + len(piece) > _KEPT_MEMBERS:
                self._check_piece(path, count, piece)
            if count < _KEPT_MEMBERS:
                kept = kept + piece if opener == b"[" else kept | piece
            elif path not in _LONG_LISTS:
                self._lacks_context = True
            if (count := count + len(piece)) > most:
                field = ".".join(map(str, path)) or "body"
                raise InvalidInput(f"may have at most {most:,} items", field=field)
            if self._take(b",", _CLOSERS[opener]) != b",":
                return kept

    def _small_members(self, opener: bytes, depth: int) -> Any:
        """As many whole members as fit in a piece, if any."""
        # In Latin-1 a character is a byte, so the scanner's positions are the body's.
        window = self._raw[self._at : self._at + PIECE_BYTES].decode("latin-1")
        start, position, end = _START if opener == b"[" else _KEY, 0, 0
        try:
            while (before := start.match(window, position)) and (
                after := _END.match(window, _scan(window, before.end())[1])
            ):
                end, position = after.start(1), after.end()
                if after[1] != ",":
                    break
        except (ValueError, RecursionError):
            pass  # It is cut off by the window, or `_large_member` says what is wrong with it.
        members = self._raw[self._at : self._at + end]
        self._at += end
        return self._parse(bytearray(opener) + members + _CLOSERS[opener], depth) if end else None

    def _large_member(self, opener: bytes, path: _Path, index: int) -> Any:
        if opener == b"[":
            return [self._value((*path, index))]
        if self._next() != b'"':
            raise self._malformed("a name in double quotes")
        key = self._scalar()
        self._take(b":")
        return {key: self._value((*path, key))}

    def _scalar(self) -> Any:
        start = self._at
        if self._raw.startswith(b'"', start):
            self._at += 1
            while self._skip(_PART_OF_TEXT):
                pass
            self._take(b'"')
        elif not self._skip(_WORD):
            raise self._malformed("a value")
        try:
            return self._parse(self._raw[start : self._at], 0)
        except InvalidInput as error:
            raise InvalidInput(f"{error} of the value at byte {start:,}") from None

    def _skip(self, pattern: re.Pattern[bytes]) -> bool:
        start, found = self._at, pattern.match(self._raw, self._at)
        self._at = found.end() if found else start
        return self._at > start

    def _next(self) -> bytes:
        self._skip(_SPACE)
        return bytes(self._raw[self._at : self._at + 1])

    def _take(self, *expected: bytes) -> bytes:
        if (found := self._next()) not in expected:
            raise self._malformed(" or ".join(repr(each.decode()) for each in expected))
        self._at += 1
        return found

    def _malformed(self, expected: str) -> InvalidInput:
        return InvalidInput(f"the body isn't valid JSON: expected {expected} at byte {self._at:,}")

    def _check_piece(self, path: _Path, first_index: int, piece: Any) -> None:
        """It is validated as the only thing in a request, whose other complaints don't count."""
        if len(path) > 1 and path[:1] not in _LONG_LISTS and path[:2] not in _LONG_LISTS:
            return  # What it must be like may depend on a field beside it, such as `type`.
        body = piece
        for step in reversed(path):
            body = {step: body} if isinstance(step, str) else [body]
        steps = (*path, first_index) if isinstance(piece, list) else path
        certain = []
        for problem in self._problems(body):
            location, followed = _locate(problem["loc"], steps)
            is_inside = followed == len(steps) and (
                isinstance(piece, list) or problem["type"] not in _PARTIAL
            )
            is_misplaced = len(location) <= 1 and problem["type"].endswith("_type")
            if is_inside or is_misplaced or problem["type"] == "extra_forbidden":
                certain.append({**problem, "loc": location})
        self._refuse(certain)

    def _problems(self, body: Any) -> Sequence[_Problem]:
        try:
            self._model.model_validate(body)
        except ValidationError as error:
            return error.errors(include_input=False, include_url=False, include_context=False)
        return []

    def _refuse(self, problems: Sequence[_Problem]) -> None:
        if not problems:
            return
        shown = sorted(problems, key=lambda each: each["type"] != "extra_forbidden")[:_SHOWN_PROBLEMS]
        first, *others = (first_problem([each], under=None, model=self._model) for each in shown)
        more = "".join(f"; also {other}" for other in others)
        place = "" if first.field else "body: "
        raise InvalidInput(f"{place}{first.message}{more}", field=first.field)


def _locate(location: _Path, steps: _Path) -> tuple[_Path, int]:
    """The location with the body's own indexes, and how many of `steps` it follows."""
    located: list[str | int] = []
    followed = 0
    for part in location:  # It also holds the labels of union members.
        step = steps[followed] if followed < len(steps) else None
        if isinstance(step, int) and isinstance(part, int):
            located.append(step + part)
            followed += 1
        else:
            located.append(part)
            followed += part == step
    return tuple(located), followed
