"""Recognises columns by name."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from sluicegate.core.errors import InvalidInput
from sluicegate.files.records.json_text import json_or_text
from sluicegate.files.records.source import listed, shown

Tiers = Sequence[Sequence[str]]
"""Names for one role. A later tier counts only where the file has no name of an earlier one."""

TURN_NAMES = ("turns", "user_turns", "user_messages", "questions", "prompts")
"""A list of texts under one of these is what the user says, one message after another."""
INPUT_NAMES: Tiers = (
    ("input", "question", "prompt", "instruction"),
    ("messages", "query", "problem", "input_text", "user_input", "inputs", "questions", "prompts"),
    ("text",),
    ("turns", "user_turns", "user_messages"),
    ("contents",),
)
KEY_NAMES = tuple(
    f"{right}_{reply}"
    for right in ("expected", "correct", "ideal", "gold", "golden", "reference", "true", "target", "desired")
    for reply in ("answer", "response", "reply", "result", "output", "completion", "value", "label")
)
"""Names that can only mean what is right, and never what some system replied."""
TARGET_NAMES: Tiers = (
    ("target", "answer", "expected", "expected_output", "expected_answer", "ground_truth", "correct_answer"),
    ("ideal", "reference", "reference_answer", "gold", "expected_verdict", "targets", "answers"),
    ("ground_truths", "expectedoutput", "right_answer"),
    KEY_NAMES,
    ("label", "output", "solution"),
)
TAG_NAMES = ("tags", "tag")
CHOICE_NAMES = ("choices", "options")


def plain(name: str) -> str:
    """A name without its case, spacing and punctuation: `Expected Output:` is `expected_output`."""
    return _plain(name) if len(name) <= 200 else name


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", words.casefold())) or name


def key_of(record: Mapping[str, object], column: str) -> str:
    """A column as this record spells it, since the objects in one file may differ."""
    return (
        column if column in record else next((key for key in record if plain(key) == plain(column)), column)
    )


def flat(*roles: Tiers) -> frozenset[str]:
    return frozenset(name for tiers in roles for tier in tiers for name in tier)


def find_column(columns: Iterable[str], tiers: Tiers, role: str, advice: str) -> str | None:
    """The one column that has a name in `tiers`. Several are refused, not chosen between."""
    by_name = {plain(column): column for column in columns}
    for tier in tiers:
        found = [column for name, column in by_name.items() if name in tier]
        if len(found) > 1:
            raise InvalidInput(f"the columns {listed(found)} could each be the {role}; {advice}")
        if found:
            return found[0]
    return None


def split_prefix(column: str) -> tuple[str, str]:
    """`Params.seed` as `params` and `seed`. A name that is all capitals is lowered whole."""
    prefix, _, rest = column.partition(".")
    return plain(prefix), (rest.lower() if column.isupper() else rest).strip()


def as_id(value: object) -> str:
    """An id as text, so that 1, 1.0 and "1" are the same. Empty if there is none."""
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InvalidInput(f"the id {shown(value)} must be text or a number")
    return str(value)


def as_tags(value: object) -> list[str]:
    """Tags from a list, or from text such as `easy, maths` or `['easy', 'maths']`."""
    if isinstance(value, str) and value.startswith("["):
        value = json_or_text(value)
    if isinstance(value, str):
        parts = re.split(r"[,;|\n]", value)
        quotes = "[]'\"" if value.startswith("[") and value.endswith("]") else ""
        return [tag for part in parts if (tag := part.strip().strip(quotes))]
    tags = [] if value is None else value if isinstance(value, list) else [value]
    if not all(isinstance(tag, str | int | float) for tag in tags):
        raise InvalidInput(f"tags must be a list of texts, not {shown(value)}")
    return [str(tag) for tag in tags]
