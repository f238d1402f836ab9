"""A multiple-choice case's options, and which of them its target names."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS
from typing import Any

from sluicegate.core.text.json_text import MISSING, as_text, whole_json
from sluicegate.core.text.list_text import spelled_list
from sluicegate.core.text.plain_text import folded, undecorated

_LIST_COLUMNS = ("choices", "options")
_LETTER_COLUMN = re.compile(r"(?:(?:option|choice|answer)[ _-]?)?([a-z])")
_LETTER = re.compile(r"(?:option )?\(?([a-z])[).]?")
_INDEX = re.compile(r"(\d{1,2})(?:\.0)?")
_LABELLED = re.compile(r"\(?([A-Za-z])[).:]\s+(.+)", re.DOTALL)
_MAX_CELL_LENGTH = 100_000


@dataclass(frozen=True, slots=True)
class Choices:
    """A case's options in order. There are none if it has none, or they can't be read."""

    texts: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    """The keys of the metadata that hold them."""
    labels: tuple[str, ...] = ()
    """The file's own names for them, if it has any."""

    def lettered(self) -> str:
        return "\n".join(
            f"{letter}. {text}" for letter, text in zip(LETTERS, self.texts, strict=False) if text
        )

    def named_by(self, target: Any) -> int | None:
        """The position of the option that a target means."""
        position = self.by_position(target)
        return self.by_text(target) if position is None else position

    def by_position(self, target: Any) -> int | None:
        """With the target as a label, a letter or an index. Without options, it can be any letter."""
        name = folded(as_text(target))
        if name in self.labels:
            position = self.labels.index(name)
        elif letter := _LETTER.fullmatch(name):
            position = LETTERS.index(letter[1].upper())
        elif (index := self.index_in(target)) is not None:
            position = index
        else:
            return None
        return position if not self.texts or any(self.texts[position : position + 1]) else None

    def index_in(self, target: Any) -> int | None:
        """The target as an index, if it could be one of these options'."""
        index = None if self.labels else _INDEX.fullmatch(folded(as_text(target)))
        return int(index[1]) if index and int(index[1]) < len(self.texts) else None

    def by_text(self, target: Any) -> int | None:
        """With the target as an option's text, with or without its letter."""
        text = as_text(target).strip()
        if text in self.texts:  # options may differ in letter case alone
            return self.texts.index(text)
        wanted = undecorated(text)
        for position, (letter, option) in enumerate(zip(LETTERS, self.texts, strict=False)):
            if option and wanted in (
                undecorated(f"{lead}{option}") for lead in ("", f"{letter}. ", f"{letter}) ")
            ):
                return position
        return None


_NO_CHOICES = Choices()


def choices_in(metadata: Mapping[str, Any]) -> Choices:
    """From a `choices` or `options` column, or else from columns A, B, C…"""
    if not metadata:
        return _NO_CHOICES
    names = {key.strip().casefold(): key for key in metadata}
    listed = next((names[name] for name in _LIST_COLUMNS if name in names and metadata[names[name]]), None)
    if listed is not None:
        texts, labels = _listed(metadata[listed])
        return Choices(texts if 2 <= len(texts) <= len(LETTERS) else (), (listed,), labels)
    by_letter = {found[1]: key for name, key in names.items() if (found := _LETTER_COLUMN.fullmatch(name))}
    if "a" not in by_letter or "b" not in by_letter:
        return _NO_CHOICES
    # A file may leave out a row's empty cells, so a gap doesn't end the options at once.
    letters = LETTERS.lower()
    count = next(
        (n for n in range(len(letters)) if not by_letter.keys() & set(letters[n : n + 2])), len(letters)
    )
    texts = tuple(
        _text(metadata[by_letter[letter]]) if letter in by_letter else "" for letter in letters[:count]
    )
    columns = tuple(by_letter[letter] for letter, text in zip(letters, texts, strict=False) if text)
    return Choices(texts, columns) if len(columns) > 1 else _NO_CHOICES


def _listed(value: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
    if isinstance(value, str):
        value = _parsed(value)
    labels: Any = ()
    if isinstance(value, dict) and "text" in value:
        labels, value = value.get("label"), value["text"]
    elif isinstance(value, dict):
        labels = sorted(value, key=lambda label: (len(str(label)), str(label)))
        value = [value[label] for label in labels]
    if not isinstance(value, list | tuple):
        return (), ()
    if all(isinstance(item, dict) and "text" in item for item in value):
        labels, value = [item["label"] for item in value if "label" in item], [item["text"] for item in value]
    texts = tuple(map(_text, value))
    own = [_LABELLED.fullmatch(text) for text in texts]
    if all(found and found[1].upper() == letter for found, letter in zip(own, LETTERS, strict=False)):
        texts = tuple(found[2] if found else text for found, text in zip(own, texts, strict=True))
    has_labels = isinstance(labels, list) and len(labels) == len(texts)
    return texts, tuple(folded(_text(label)) for label in labels) if has_labels else ()


def _parsed(cell: str) -> Any:
    """JSON, a flat list in any spelling, or another Python literal, such as a dict of labels and texts."""
    if (value := whole_json(cell)) is not MISSING or len(cell) > _MAX_CELL_LENGTH:
        return value
    try:
        return spelled_list(cell) or ast.literal_eval(cell.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None


def _text(option: Any) -> str:
    return "" if option is None else as_text(option).strip()
