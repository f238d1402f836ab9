"""Reads a list that is written out as text, as JSON, Python or NumPy spell one."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

_ITEM = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?\d++(?:\.\d++)?+)"""
# NumPy leaves the commas out, and Python's own parser would then join the texts into one.
_LIST = re.compile(rf"\[\s*+(?:{_ITEM}(?:\s*+,\s*+|\s++|(?=\])))*+\]")
_ESCAPE = re.compile(r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})""")


def spelled_list(text: str) -> list[Any] | None:
    """The texts and numbers of the flat list that all of `text` spells, or None."""
    text = text.strip()
    if not _LIST.fullmatch(text):
        return None
    with suppress(ValueError):
        items: list[Any] = json.loads(text)
        return items
    with suppress(ValueError):
        return [_value(item) for item in re.findall(_ITEM, text)]
    return None


def _value(item: str) -> Any:
    if item[0] not in "'\"":
        return json.loads(item)
    # Any other backslash stays, as in a hand-typed '\frac12'.
    return _ESCAPE.sub(lambda escape: ast.literal_eval(f'"{escape[0]}"'), item[1:-1])
