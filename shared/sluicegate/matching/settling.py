"""Pins `auto`, and the classes of `class`, for a whole suite before anything is spent."""

from collections.abc import Sequence
from typing import Literal

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.matching.auto import asks_for_whole_lists, choose_match, classes_among
from sluicegate.matching.matches import MOST_CLASSES, Extraction, Match, is_blank

_SENTENCES = (
    "the targets are mostly whole sentences, which no model would repeat word for word; have a judge grade "
    "the replies, as a scorer of `type: judge`, or say how to compare them with `match`"
)
_WHOLE_LISTS = (
    "the questions ask for several things, but a target that is a list holds alternatives, so one item would "
    "be enough; ask for a JSON array and set `match: json`, or set `match: phrase` if one is enough"
)


def settled_match(
    match: Match | Literal["none"], extraction: Extraction, cases: Sequence[Case], *, is_optional: bool
) -> JsonObject:
    """The values of `match` and `classes` to store. `is_optional`: something else scores the replies."""
    with_targets = [case for case in cases if not is_blank(case.target)]
    may_be_none = is_optional and not (extraction.extract or extraction.field)
    if match == "auto" and extraction.classes:
        match = "class"
    elif match == "auto" and with_targets:
        chosen = choose_match(with_targets, extraction.field)
        if chosen is None and not may_be_none:
            raise InvalidInput(_SENTENCES, field="cases")
        decides_alone = chosen in ("phrase", "number") and not is_optional
        if decides_alone and asks_for_whole_lists(with_targets, extraction.field):
            raise InvalidInput(_WHOLE_LISTS, field="cases")
        match = chosen or "none"
    elif match == "auto" and may_be_none:
        match = "none"
    if match != "class" or extraction.classes:
        return {"match": match}
    classes = classes_among(with_targets, extraction.field)
    if len(classes) > MOST_CLASSES:
        problem = f"match 'class' takes {MOST_CLASSES:,} different targets, and there are {len(classes):,}"
        raise InvalidInput(f"{problem}; use match 'phrase'", field="cases")
    return {"match": match, "classes": classes or None}
