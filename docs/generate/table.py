"""A table of the manual, and its Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


class BadBlock(Exception):
    """A block asks for something that the code doesn't have."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    covers: frozenset[str] = frozenset()
    """The fields that it documents, as `Field.key` names them."""

    def markdown(self) -> str:
        """Without the columns that no row fills."""
        if not self.rows:
            raise BadBlock("the table has no rows")
        filled = [index for index in range(len(self.header)) if any(row[index] for row in self.rows)]
        header, *rows = (
            "| " + " | ".join(_cell(row[index]) for index in filled) + " |"
            for row in (self.header, *self.rows)
        )
        return "\n".join([header, "|---" * len(filled) + "|", *rows])


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def code(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def described(name: str, description: str | None) -> str:
    if not description:
        raise BadBlock(f"{name} has no description")
    return description


def picked(listed: str, among: Sequence[str]) -> list[str]:
    """The names in a block's `a,b`, which must all exist."""
    names = listed.split(",") if listed else []
    if unknown := [name for name in names if name not in among]:
        raise BadBlock(f"there is no {unknown[0]!r}; choose from {', '.join(dict.fromkeys(among))}")
    return names
