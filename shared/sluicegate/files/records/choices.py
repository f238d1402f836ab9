"""Picks one model, filter or metric from a file that has several: `FILE#filter=strict-match`."""

import os.path
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from sluicegate.core.errors import InvalidInput
from sluicegate.files.records.columns import plain
from sluicegate.files.records.source import listed, shown
from sluicegate.files.records.tables import Record

_FIRST = re.compile(r"#(?=\w+=)")
_NEXT = re.compile(r"[#&](?=\w+=)")
# Rows that differ in one of these come from different systems or scorers, so they aren't repeats.
_COLUMNS = {
    "model": ("model", "model_name"),
    "agent": ("agent",),
    "provider": ("provider",),
    "filter": ("filter",),
}
_MOST_SHOWN = 10


def split_choices(text: str, folder: Path = Path()) -> tuple[str, dict[str, str]]:
    """The file's name and the choices after it. A name that exists under `folder` keeps its own `#`."""
    cuts = [match.start() for match in _FIRST.finditer(text)]
    # Unlike Path.exists, this is false for a name that is too long.
    existing = (cut for cut in (len(text), *reversed(cuts)) if os.path.exists(folder / text[:cut]))  # noqa: PTH110
    cut = next(existing, cuts[0] if cuts else len(text))
    choices: dict[str, str] = {}
    for part in _NEXT.split(text[cut:])[1:]:
        name, _, value = part.partition("=")
        if choices.setdefault(name, value) != value:
            raise InvalidInput(f"{text[:cut]}: {name} is chosen twice; keep one")
    return text[:cut], choices


class Chooser:
    """Applies a file's choices one at a time, so that each refusal can spell out the next to make."""

    def __init__(self, path: Path | None, choices: Mapping[str, str]) -> None:
        """With no `path`, as for an upload, a choice is spelled as an option."""
        self._spelling = f"{path}#" if path else ""
        self._left = {plain(name): value for name, value in choices.items()}
        if unknown := [name for name in self._left if name not in (*_COLUMNS, "prompt", "metric")]:
            raise InvalidInput(
                f"can't choose by {listed(unknown)}; use {', '.join(_COLUMNS)}, prompt or metric"
            )

    def rows(self, rows: list[Record], columns: list[str], id_column: str) -> list[Record]:
        """The rows of the one model, provider and filter that the file has, or that was chosen."""
        for name, spellings in _COLUMNS.items():
            for column in (column for column in columns if plain(column) in spellings):
                values = [str(record.get(column) or "") for _, record in rows]
                found = [value for value in dict.fromkeys(values) if value]
                ids = [str(record.get(id_column)) for _, record in rows]
                # One system may well send each case to another provider.
                needed = name in ("model", "agent") or len(set(zip(ids, values, strict=True))) > len(set(ids))
                chosen = self.one(name, found, f"the column {shown(column)} names", needed=needed)
                if chosen and len(found) > 1:
                    if "" in values:
                        raise InvalidInput(f"{rows[values.index('')][0]}: the {name} is blank")
                    rows = [row for row, value in zip(rows, values, strict=True) if value == chosen]
        return rows

    def one(self, name: str, found: list[str], holder: str, *, needed: bool = True) -> str | None:
        """The chosen one of `found`. None if there was no choice, and none is needed."""
        chosen = self._left.pop(name, None) if found else None
        if chosen is None and (len(found) < 2 or not needed):
            return None
        if chosen in found:
            self._spelling += f"{name}={chosen}#"
            return chosen
        ways = (shlex.quote(f"{self._spelling}{name}={value}") for value in found[:_MOST_SHOWN])
        problem = f"{holder} {listed(found)}" if chosen is None else f"there is no {name} {shown(chosen)}"
        raise InvalidInput(f"{problem}; choose one: {' or '.join(ways)}".replace("\n", " "))

    def refuse_unused(self) -> None:
        for name, value in self._left.items():
            raise InvalidInput(f"the file names no {name}; leave out {shown(f'#{name}={value}')}")
