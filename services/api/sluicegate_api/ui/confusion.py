"""A confusion matrix that fits a page."""

from collections import Counter
from typing import NamedTuple

from sluicegate.resources.classes import RunClasses

_MOST_CLASSES = 12


class Matrix(NamedTuple):
    names: list[str]
    """Of the rows, and of the first columns."""
    extra_columns: list[str]
    rows: list[list[int]]


def confusion_matrix(run: RunClasses, worst_first: list[str]) -> Matrix:
    """Among many classes, the worst, each with the one that it is most often taken for."""
    taken_for = {each.expected: each.answered for each in reversed(run.confusions) if each.answered}
    wanted = dict.fromkeys(each for name in worst_first for each in (name, taken_for.get(name)) if each)
    names = sorted([*wanted][:_MOST_CLASSES], key=str.casefold)
    cells = Counter({(each.name, each.name): each.right for each in run.classes})
    others, unread = Counter[str](), Counter[str]()
    for each in run.confusions:
        if each.answered is None:
            unread[each.expected] += each.episodes
        elif each.answered in names:
            cells[each.expected, each.answered] += each.episodes
        else:
            others[each.expected] += each.episodes
    extra = {"Other classes": others, "No class": unread}
    extra = {title: counts for title, counts in extra.items() if any(counts[name] for name in names)}
    rows = [
        [*(cells[name, answered] for answered in names), *(counts[name] for counts in extra.values())]
        for name in names
    ]
    return Matrix(names, [*extra], rows)
