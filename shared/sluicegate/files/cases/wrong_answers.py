"""Makes options of a right answer and the wrong ones beside it, as GPQA and SciQ have them."""

import random
import re
from string import ascii_uppercase as LETTERS
from typing import Any

from sluicegate.core.text.json_text import as_text
from sluicegate.core.text.list_text import spelled_list
from sluicegate.files.records.columns import CHOICE_NAMES, key_of, plain
from sluicegate.files.records.json_text import checked
from sluicegate.files.records.reader import Records
from sluicegate.matching.choices import Choices

_WRONG = r"(?:(?:incorrect|wrong|false)(?:_answer|_option|_choice)?|distractor)"
_ONE_WRONG = re.compile(rf"{_WRONG}_?(?:\d\d?|[a-z])(?<!s)")
_ALL_WRONG = re.compile(rf"{_WRONG}s")


def make_choices(records: Records, seed: int) -> None:
    chosen = records.report.columns
    names = {column: plain(column) for column in records.columns if column not in chosen.values()}
    singles = [column for column, name in names.items() if _ONE_WRONG.fullmatch(name)]
    lists = [column for column, name in names.items() if _ALL_WRONG.fullmatch(name)]
    if not (singles or lists) or "target" not in chosen or set(names.values()) & set(CHOICE_NAMES):
        return
    for _, record in records.rows:
        key = key_of(record, chosen["target"])
        wrong = [
            *map(record.get, singles),
            *(item for column in lists for item in _items(record.get(column))),
        ]
        right = _text(record.get(key))
        texts = sorted({right, *map(_text, wrong)} - {""})
        if not right or isinstance(record[key], list) or len(texts) < 2:
            continue
        # By the case's content, so that neither the order of the rows nor a copy changes it.
        asked = as_text(record.get(key_of(record, chosen.get("input", ""))))
        random.Random(f"{seed} {asked} {texts}").shuffle(texts)
        record["metadata.choices"] = texts
        # An answer such as `2` or `C` would be taken for a position.
        if len(texts) <= len(LETTERS) and Choices(tuple(texts)).by_position(right) is not None:
            record[key] = LETTERS[texts.index(right)]


def _items(value: Any) -> list[Any]:
    items = checked(spelled_list(value)) if isinstance(value, str) else value
    return items if isinstance(items, list) else []


def _text(value: Any) -> str:
    return "" if value is None else as_text(value).strip()
