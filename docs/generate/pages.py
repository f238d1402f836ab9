"""Finds the blocks in the manual's pages, and fills them."""

import inspect
import re
import shlex
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from docs.generate.models import Model, fields_of, written_models
from docs.generate.sources import SOURCES
from docs.generate.table import BadBlock, Table, picked
from sluicegate.settings import Settings

_START, _END = "<!-- generated: ", "<!-- end generated -->"
_BLOCK = re.compile(rf"^{_START}(.+) -->\n(?:(?:\|.*)?\n)*{_END}$", re.MULTILINE)


def manual() -> list[Path]:
    return sorted(Path(__file__).parents[1].rglob("*.md"))


def filled(text: str) -> str:
    """A page with each block's table as the code has it now."""
    if re.search(r"<!--\s*(end )?generated", _BLOCK.sub("", text)):
        raise BadBlock(f"a block is a line `{_START}SOURCE -->`, only its table, and a line `{_END}`")
    return _BLOCK.sub(lambda block: f"{_START}{block[1]} -->\n{_table(block[1]).markdown()}\n{_END}", text)


def fields_without_a_row(texts: Iterable[str]) -> list[str]:
    """Those that users can write, and that none of these pages has in a table."""
    covered = {key for text in texts for source in _BLOCK.findall(text) for key in _table(source).covers}
    models: list[Model] = [*written_models().values(), Settings]
    return sorted({field.key for model in models for field in fields_of(model)} - covered)


@cache
def _table(source: str) -> Table:
    try:
        name, *words = shlex.split(source)
        picked(name, list(SOURCES))
        arguments = [word for word in words if "=" not in word]
        options = dict(word.split("=", 1) for word in words if "=" in word)
        try:
            inspect.signature(SOURCES[name]).bind(*arguments, **options)
        except TypeError as error:
            raise BadBlock(error) from None
        return SOURCES[name](*arguments, **options)
    except BadBlock as error:
        raise BadBlock(f"{source}: {error}") from None
