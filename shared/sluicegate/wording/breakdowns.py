"""The worst classes and tags as tables of text, for the terminal and the reports."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from sluicegate.core.text.wording import score, shortened, whole
from sluicegate.matching.classes import class_key
from sluicegate.resources import Gate
from sluicegate.resources.classes import GateClasses, RunClasses
from sluicegate.resources.tags import GateTag
from sluicegate.wording.gates import figures, moved, signal_of

MOST_ROWS = 5
TAG_HEADER = ("Tag", "Score", "Baseline", "Candidate", "Change", "Cases", "Worse", "Better", "Errored")
_MOST_TAGS_READ = 100
_LONGEST_NAME = 40


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def worst_classes(run: RunClasses) -> Table:
    rows = [
        [
            shortened(each.name, _LONGEST_NAME),
            f"{each.cases:,}",
            *map(score, (each.recall, each.precision, each.f1)),
            _taken_for(run, each.name),
        ]
        for each in run.classes[:MOST_ROWS]
        if each.f1 < 1
    ]
    header = ["Class", "Cases", "Recall", "Precision", "F1", "Most often taken for"]
    return Table(f"Worst classes (macro-F1 {score(run.macro_f1)})", header, rows)


def regressions(gate: Gate, classes: GateClasses | None, tags: Iterable[GateTag]) -> list[Table]:
    """`tags` come as the API lists them. A table without rows is left out."""
    first = [*islice(tags, _MOST_TAGS_READ)]
    # A gate makes a tag of each class, which would say the same again.
    repeated = {class_key(f"class:{each.name}") for each in classes.changes} if classes else set()
    regressed = [each for each in first if each.regressed and class_key(each.tag) not in repeated]
    tables = [
        *([_regressed_classes(classes)] if classes else []),
        _tags("Tags that regressed", gate, regressed),
        _errored_tags([each for each in first if each.all_errored]),
    ]
    return [table for table in tables if table.rows]


def tag_figures(gate: Gate, tag: GateTag, unknown: str = "-") -> tuple[str, str, str]:
    """Both means and the change, in the units of the tag's `score`."""
    values = signal_of(gate, tag.score), tag.baseline, tag.candidate, unknown
    return *figures(*values), moved(*values)


def tag_row(gate: Gate, tag: GateTag) -> list[str]:
    compared = tag.score or ("all errored" if tag.all_errored else "not compared")
    counts = (tag.cases, *(tag.changes[change] for change in ("worse", "better", "errored")))
    name = shortened(tag.tag, _LONGEST_NAME)
    return [name, shortened(compared, _LONGEST_NAME), *tag_figures(gate, tag), *map(whole, counts)]


def _regressed_classes(gate: GateClasses) -> Table:
    regressed = [each for each in gate.changes if each.delta < 0]
    rows = [
        [
            shortened(each.name, _LONGEST_NAME),
            f"{each.candidate.cases:,}",
            f"{score(each.baseline.recall)} to {score(each.candidate.recall)}",
            f"{score(each.baseline.f1)} to {score(each.candidate.f1)}",
            _taken_for(gate.candidate, each.name),
        ]
        for each in regressed[:MOST_ROWS]
    ]
    macro_f1 = f"{score(gate.baseline.macro_f1)} to {score(gate.candidate.macro_f1)}"
    header = ["Class", "Cases", "Recall", "F1", "Now taken for"]
    return Table(_with_extent(f"Classes that regressed (macro-F1 {macro_f1})", regressed), header, rows)


def _tags(title: str, gate: Gate, tags: Sequence[GateTag]) -> Table:
    return Table(_with_extent(title, tags), [*TAG_HEADER], [tag_row(gate, each) for each in tags[:MOST_ROWS]])


def _errored_tags(tags: Sequence[GateTag]) -> Table:
    rows = [[shortened(each.tag, _LONGEST_NAME), whole(each.changes["errored"])] for each in tags[:MOST_ROWS]]
    return Table(_with_extent("Tags in which every case errored", tags), ["Tag", "Cases"], rows)


def _with_extent(title: str, found: Sequence[object]) -> str:
    return f"{title}: only the first {MOST_ROWS}" if found[MOST_ROWS:] else title


def _taken_for(run: RunClasses, name: str) -> str:
    for each in run.confusions:
        if each.expected == name:
            return f"{shortened(each.answered or 'no class', _LONGEST_NAME)} ({each.episodes:,})"
    return "-"
