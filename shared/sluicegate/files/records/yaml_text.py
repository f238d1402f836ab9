"""Parses YAML into JSON values.

Values are built here from the parser's events, since PyYAML's own loader follows YAML 1.1 (`no` is
false, `1:30` is 90), lets a second key replace the first, and bounds neither nesting nor aliases.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.limits import MAX_ALIAS_BYTES, MAX_NESTING, MIB
from sluicegate.files.records.json_text import TOO_DEEP
from sluicegate.files.records.source import shown

_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*|(?=[eE]))|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
# Under these keys, `3.10` and `12e4` are names or answers, whose spelling a number would lose.
_SPELLING_MATTERS = {"id", "case_id", "input", "question", "prompt", "target", "answer", "expected", "model"}
_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_TAG + name for name in ("int", "float", "bool", "null", "map", "seq")}
_TEXT_TAGS = {"!", _TAG + "str", _TAG + "timestamp"}
_BYTES_PER_VALUE = 64


def yaml_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each document that isn't empty, with its line. Not yet `checked`."""
    builder = _Builder(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    try:
        yield from builder.documents()
    except InvalidInput as error:
        raise InvalidInput(f"line {builder.line}: {error}") from None
    except yaml.MarkedYAMLError as error:
        raise InvalidInput(_explain(error, text)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InvalidInput(f"line {line}: not valid YAML: {error.reason}") from None


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    # An unclosed quote or a missing colon shows only later than where it was typed.
    scanning = isinstance(error, yaml.scanner.ScannerError) and "tab" not in str(error.problem)
    mark = (scanning and error.context_mark) or error.problem_mark
    line = mark.line if mark else 0
    nearby = "\n".join(text.split("\n", line + 1)[max(line - 1, 0) : line + 1])
    hint = ""
    if re.search(r"^ *\t", nearby, re.MULTILINE):
        hint = "; indent with spaces, not tabs"
    elif "\xa0" in nearby:
        hint = "; replace the no-break space with a plain one"
    return f"line {line + 1}: not valid YAML: {error.problem} {error.context or ''}".rstrip() + hint


@dataclass
class _Anchored:
    value: Any
    size: int


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.line = 1
        self._events = events
        self._anchors: dict[str, _Anchored] = {}
        self._size = 0
        self._aliased = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                line = self._note_line(event)
                if (value := self._value(event, 0)) is not None:
                    yield line, value

    def _note_line(self, event: Any) -> int:
        self.line = int(event.start_mark.line) + 1
        return self.line

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            self._note_line(event)
            yield event

    def _value(self, event: Any, depth: int, key: str = "") -> Any:
        if depth > MAX_NESTING:
            raise InvalidInput(TOO_DEEP)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor))
        if event.tag and event.tag not in _TYPED_TAGS and event.tag not in _TEXT_TAGS:
            raise InvalidInput(f"the tag {shown(event.tag)} isn't supported; if it is text, put it in quotes")
        size_before = self._size
        self._size += _BYTES_PER_VALUE
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = _scalar(event, key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until_end()]
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, self._size - size_before)
        return value

    def _alias(self, name: str) -> Any:
        anchored = self._anchors.get(name)
        if anchored is None:
            raise InvalidInput(
                f"no anchor {shown(name)} ends before this alias; if it is text, put it in quotes"
            )
        self._size += anchored.size
        self._aliased += anchored.size
        if self._aliased > MAX_ALIAS_BYTES:
            raise InvalidInput(f"aliases expand to more than the limit of {MAX_ALIAS_BYTES // MIB} MiB")
        return anchored.value

    def _mapping(self, depth: int) -> JsonObject:
        own: JsonObject = {}
        merged: JsonObject = {}
        for event in self._until_end():
            if not isinstance(event, yaml.ScalarEvent):
                raise InvalidInput("a key must be text; put a value that begins with { or [ in quotes")
            self._value(event, depth)
            key = event.value
            if key in own:
                raise InvalidInput(f"the key {shown(key)} appears twice")
            value = self._value(next(self._events), depth + 1, key)
            if key != "<<" or event.style:
                own[key] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise InvalidInput("<< merges mappings only")
                merged.update({name: item for name, item in base.items() if name not in merged})
        return merged | own


def _scalar(event: yaml.ScalarEvent, key: str) -> Any:
    text = event.value
    if event.tag in _TEXT_TAGS or (event.style and not event.tag):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text) and math.isfinite(number := float(text)):
        return text if key.lower() in _SPELLING_MATTERS and repr(number) != text else number
    if "\xa0" in text and re.match(r"\xa0|-\xa0|[\w.-]+:\xa0", text):
        raise InvalidInput(f"replace the no-break space in {shown(text)} with a plain one")
    return text
