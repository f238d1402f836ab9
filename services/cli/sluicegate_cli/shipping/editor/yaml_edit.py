"""Changes one value in YAML text and leaves every other character where it is.

Loading and dumping would not do: even a round-trip library changes indentation, quotes and line ends.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from sluicegate.core.errors import InvalidInput, unknown_name

_NULLS = ("", "~", "null", "Null", "NULL")
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z_/][\w./@+=:,-]*(?<!:)", re.ASCII)
_TEXT_TAGS = (None, "!", "tag:yaml.org,2002:str")
_PROPERTIES = re.compile(r"(?:[&!]\S*(?:\s+#[^\r\n]*)*\s*)*")  # the anchor and tag before a value
_LINE_END = re.compile(r"\r\n|\r|\n")
_MAX_DEPTH = 100


@dataclass
class _Node:
    kind: str
    start: int
    end: int
    value: str | None = None
    tag: str | None = None
    flow: bool = False
    entries: list[tuple["_Node", "_Node"]] = field(default_factory=list)

    def content(self, without: "_Node | None") -> object:
        entries = [(key.value, item.content(without)) for key, item in self.entries if item is not without]
        return (self.kind == "list", self.tag, None if self.kind == "alias" else self.value, entries)


class YamlValue:
    """The value at a dotted key of a YAML text. The last part of the key may be absent."""

    def __init__(self, text: str, key: str) -> None:
        self.text = text
        self._key = key
        self._root = _parse(text)
        self._parent, self._name, self._entry = _locate(self._root, key)
        if self._entry:
            node = self._entry[1]
            if node.kind not in ("scalar", "alias"):
                raise InvalidInput(f"{key} holds a {node.kind}, not one value; name a key inside it")
            if node.tag not in _TEXT_TAGS:
                raise InvalidInput(f"{key} has the tag {node.tag}, so its value is not plain text")
            if re.match(r"[|>][^\r\n]*#", self.spelling or ""):
                raise InvalidInput(f"{key} has a comment inside its block value; put the value on one line")

    @property
    def value(self) -> str | None:
        """`None` when the key is absent or null."""
        return self._entry[1].value if self._entry else None

    @property
    def spelling(self) -> str | None:
        """The value as it stands in the text, with its quotes."""
        return self.text[self._entry[1].start : self._entry[1].end] if self._entry else None

    def set_to(self, value: str) -> "YamlValue":
        spelling = self.spelling or ""
        if spelling.startswith("'") and value.isascii() and value.isprintable():
            return self._checked(self._spelled("'" + value.replace("'", "''") + "'"), value)
        was_plain = self.value is not None and not spelling.startswith('"')
        plain = (was_plain and "," not in value) if self._parent.flow else not spelling.startswith('"')
        return self._checked(self._spelled(_scalar(value, plain=plain)), value)

    def set_like(self, other: "YamlValue") -> "YamlValue":
        """Take the other text's value, spelled as it is there if that means the same here."""
        try:
            text = self._removed() if other.spelling is None else self._spelled(other.spelling)
            return self._checked(text, other.value)
        except InvalidInput:
            if other.value is None:
                raise
            return self.set_to(other.value)

    def _checked(self, text: str, value: str | None) -> "YamlValue":
        try:
            changed = YamlValue(text, self._key)
        except InvalidInput:
            changed = None
        if changed is None or changed.value != value or changed._rest() != self._rest():
            raise InvalidInput(f"{self._key} can't be changed alone; give it a line of its own, with a value")
        return changed

    def _rest(self) -> object:
        return self._root.content(without=self._entry[1] if self._entry else None)

    def _spelled(self, spelling: str) -> str:
        if not self._entry:
            return self._added(spelling)
        node = self._entry[1]
        before = self.text[: node.start]
        if not spelling:
            before = before.removesuffix(" ") if node.start < node.end else before
        elif node.start == node.end:
            before += " "
        return before + spelling + self.text[node.end :]

    def _added(self, spelling: str) -> str:
        parent, text = self._parent, self.text
        entry = f"{_scalar(self._name, plain=not parent.flow)}: {spelling}"
        if parent.flow:
            at = parent.start + 1
            return text[:at] + entry + (", " if parent.entries else "") + text[at:]
        newline = found.group() if (found := _LINE_END.search(text)) else "\n"
        if not parent.entries:
            return text + (newline if text and text[-1] not in "\r\n" else "") + entry + newline
        first_key = parent.entries[0][0].start
        indent = " " * (first_key - _line_start(text, first_key))
        at = _line_end(text, parent.end)
        return text[:at] + newline + indent + entry + text[at:]

    def _removed(self) -> str:
        if not self._entry:
            return self.text
        start, end, text = self._entry[0].start, self._entry[1].end, self.text
        if self._parent.flow:
            return text[:start] + re.sub(r"\A\s*, ?", "", text[end:])
        if text[end : _line_end(text, end)].strip():  # someone's comment
            return text[:start] + text[end:].lstrip(" \t")
        before, after = text[: _line_start(text, start)], text[_line_end(text, end) :]
        if before:
            return before.removesuffix("\n").removesuffix("\r") + after
        return _LINE_END.sub("", after, count=1)


def _scalar(value: str, *, plain: bool) -> str:
    if plain and _PLAIN.fullmatch(value):
        return value
    # Escapes are safe in every encoding. JSON's serve, except for its surrogate pairs.
    escaped = (json.dumps(char)[1:-1] if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}" for char in value)
    return f'"{"".join(escaped)}"'


def _line_start(text: str, at: int) -> int:
    return max(text.rfind("\n", 0, at), text.rfind("\r", 0, at)) + 1


def _line_end(text: str, at: int) -> int:
    return found.start() if (found := _LINE_END.search(text, at)) else len(text)


def _locate(node: _Node, key: str) -> tuple[_Node, str, tuple[_Node, _Node] | None]:
    """The parent of the key's last part, that part, and its entry. A key in the file may hold dots."""
    rest, where = key, "the file"
    while True:
        if node.kind not in ("mapping", "list"):
            raise InvalidInput(f"{where} holds {'an alias' if node.kind == 'alias' else 'a value'}, not keys")
        names = [name.value or "" for name, _ in node.entries]
        matches = [index for index, name in enumerate(names) if f"{rest}.".startswith(f"{name}.")]
        if len(matches) > 1:
            raise InvalidInput(f"{key} is ambiguous: {where} has {' and '.join(names[i] for i in matches)}")
        if not matches:
            misspelled = _folded(rest) in map(_folded, names)
            if "." in rest or misspelled or node.kind == "list":
                raise InvalidInput(f"in {where}: {unknown_name('key', rest.partition('.')[0], names)}")
            return node, rest, None
        if names[matches[0]] == rest:
            return node, rest, node.entries[matches[0]]
        node, rest = node.entries[matches[0]][1], rest[len(names[matches[0]]) + 1 :]
        where = key[: -len(rest) - 1]


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _parse(text: str) -> _Node:
    # Same-length stand-ins for what PyYAML refuses: bytes of a legacy encoding, and tabs after indentation.
    text = re.sub("[\udc80-\udcff]", "\ufffd", text)
    text = re.sub(r"\S[^\r\n]*", lambda line: line.group().replace("\t", " "), text)
    anchors: dict[str | None, str | None] = {}
    try:
        events = yaml.parse(text, Loader=yaml.SafeLoader)
        documents = [
            _node(next(events), events, text, anchors, _MAX_DEPTH)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; the file holds no-break spaces, which YAML takes for text" if "\xa0" in text else ""
        raise InvalidInput(f"invalid YAML{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InvalidInput(f"invalid YAML: {str(error).splitlines()[0]}") from None
    documents = [document for document in documents if document.start < document.end]
    if len(documents) > 1:
        raise InvalidInput(f"the file holds {len(documents)} YAML documents, not one")
    return documents[0] if documents else _Node("mapping", 0, 0)


def _node(
    event: yaml.Event,
    events: Iterator[yaml.Event],
    text: str,
    anchors: dict[str | None, str | None],
    depth: int,
) -> _Node:
    assert event.start_mark and event.end_mark and isinstance(event, yaml.NodeEvent)
    if not depth:
        raise InvalidInput(f"the file is nested more than {_MAX_DEPTH} deep")
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise InvalidInput(f"invalid YAML: the alias *{event.anchor} has no anchor")
        return _Node("alias", start, end, anchors[event.anchor])
    if properties := _PROPERTIES.match(text, start, end):
        start = properties.end()
    if isinstance(event, yaml.ScalarEvent):
        value = None if not event.style and event.value in _NULLS else event.value
        anchors[event.anchor] = value
        return _Node("scalar", start, start + len(text[start:end].rstrip(" \r\n")), value, event.tag)
    assert isinstance(event, yaml.CollectionStartEvent)
    anchors[event.anchor] = None
    kind = "list" if isinstance(event, yaml.SequenceStartEvent) else "mapping"
    node = _Node(kind, start, end, flow=bool(event.flow_style))
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        item = _node(event, events, text, anchors, depth - 1)
        if kind == "list":
            name = _Node("scalar", item.start, item.start, str(len(node.entries)))
        else:
            name, item = item, _node(next(events), events, text, anchors, depth - 1)
        node.entries.append((name, item))
        node.end = item.end
    if node.flow and event.end_mark:
        node.end = event.end_mark.index
    return node
