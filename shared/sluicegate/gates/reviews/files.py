"""Reads what people have marked: a team's labels, and a review's spreadsheet."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pydantic import ValidationError

from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.core.values import JsonObject, clean_text
from sluicegate.files.limits import MAX_ROWS
from sluicegate.files.options import ImportOptions
from sluicegate.files.records.columns import Tiers, as_id, find_column, flat, key_of, plain
from sluicegate.files.records.reader import Records, read_records
from sluicegate.files.records.source import at, listed, opened, read_whole, shown
from sluicegate.files.results.exported import restore
from sluicegate.specs.reviews import AnswerSpec, Choice, Label

MARK_COLUMNS = ("first_mark", "second_mark")
WINNER_COLUMN = "winner"

_SHEET_NAMES = {
    "id",
    "question",
    "input",
    "context",
    "images",
    "target",
    "first",
    "second",
    "comment",
    WINNER_COLUMN,
    *MARK_COLUMNS,
}
_LABEL_NAMES: Tiers = (
    ("label", "human", "human_label", "thumbs", "thumb", "feedback"),
    ("correct", "is_correct", "mark", "rating", "vote", "pass", "passed", "verdict"),
    ("score",),
)
_CASE_NAMES: Tiers = (("case_id", "case"), ("id",))
_WORDS = {
    word: mark
    for mark, words in (
        (1.0, "true yes y pass passed right correct good up thumbs_up thumbsup like positive"),
        (1.0, "👍 ✓ ✔ ✅ wahr vrai"),
        (0.0, "false no n fail failed wrong incorrect bad down thumbs_down thumbsdown dislike negative"),
        (0.0, "👎 ✗ ✘ ❌ falsch faux"),
        (0.5, "tie"),
    )
    for word in words.split()
}
_CHOICES: dict[str, Choice] = {
    **dict.fromkeys(("first", "1", "1_0"), "first"),
    **dict.fromkeys(("second", "2", "2_0"), "second"),
    **dict.fromkeys(("tie", "equal", "same"), "tie"),
}
_EMOJI_STYLES = dict.fromkeys([0xFE0F, *range(0x1F3FB, 0x1F400)])


class SheetAnswer(NamedTuple):
    place: str
    review_id: str
    answer: AnswerSpec


def read_labels(path: Path, column: str | None = None) -> list[Label]:
    """Rows without a label are passed over. `column` is the labels' column, if its name doesn't tell."""
    names = flat(_LABEL_NAMES, _CASE_NAMES) | {"episode_id", "repeat", plain(column or "label")}
    with opened(path, str(path)) as stream:
        records = _records(stream, path.name, names)
        tiers = [[plain(column)]] if column else _LABEL_NAMES
        label = find_column(records.columns, tiers, "label", "name one with `label_column`")
        case = find_column(records.columns, _CASE_NAMES, "case's id", "rename one")
        if label is None or not (case or "episode_id" in map(plain, records.columns)):
            wanted = f"{column or 'label'!r} and 'case_id'"
            raise InvalidInput(f"needs the columns {wanted}, and has {listed(records.columns)}")
        rows = [(place, row) for place, row in records.rows if _cell(row, label)]
        cells = {_cell(row, label) for _, row in rows}
        labels = []
        for place, row in rows:
            with at(place):
                cell = _cell(row, label)
                is_thumb_down = _number(cell) == -1 and all(_number(each) in (1, -1) for each in cells)
                given = {"case_id": case and _cell(row, case), "episode_id": _cell(row, "episode_id")}
                given["repeat"] = _cell(row, "repeat")
                fields = {name: value for name, value in given.items() if value}
                try:
                    labels.append(Label(label=0 if is_thumb_down else _mark(cell), **fields))
                except ValidationError as error:
                    raise invalid_input(error, model=Label) from None
        if not labels:
            raise InvalidInput(f"no row has a label in the column {shown(label)}")
        return labels


def read_sheet(source: Path | BinaryIO, name: str) -> list[SheetAnswer]:
    """Rows without an answer are passed over."""
    with opened(source, name) as stream:
        records = _records(stream, name, _SHEET_NAMES)
        columns = set(map(plain, records.columns))
        if "id" not in columns or columns.isdisjoint({WINNER_COLUMN, MARK_COLUMNS[0]}):
            raise InvalidInput(
                "needs the columns 'id' and either 'first_mark' and 'second_mark' or 'winner', "
                f"and has {listed(records.columns)}"
            )
        answers: dict[str, SheetAnswer] = {}
        for each in _answers(records):
            if (earlier := answers.setdefault(each.review_id, each)).answer != each.answer:
                raise InvalidInput(f"{earlier.place} and {each.place} give one review different answers")
        if not answers:
            raise InvalidInput("no row has an answer in 'first_mark' and 'second_mark', or in 'winner'")
        return [*answers.values()]


def answered_ids(path: Path) -> set[str]:
    """Of the rows in which somebody has written, even by halves. Empty if the file is no review's sheet."""
    try:
        with opened(path, str(path)) as stream:
            records = _records(stream, path.name, _SHEET_NAMES)
    except InvalidInput:
        return set()
    columns = (*MARK_COLUMNS, WINNER_COLUMN, "comment")
    return {_cell(row, "id").lower() for _, row in records.rows if any(_cell(row, name) for name in columns)}


def _answers(records: Records) -> Iterator[SheetAnswer]:
    for place, row in records.rows:
        first, second, winner = cells = [_cell(row, name) for name in (*MARK_COLUMNS, WINNER_COLUMN)]
        if not any(cells):
            continue
        with at(place):
            given: JsonObject = {"skip": True}
            if "skip" not in map(plain, cells):
                given = {name: _mark(cell) for name, cell in (("first", first), ("second", second)) if cell}
                given |= {"winner": _choice(winner)} if winner else {}
            try:
                answer = AnswerSpec(**given, comment=_cell(row, "comment") or None)
            except ValidationError as error:
                raise invalid_input(error, model=AnswerSpec) from None
            yield SheetAnswer(place, _cell(row, "id").lower(), answer)


def _records(stream: BinaryIO, name: str, names: Collection[str]) -> Records:
    return read_records(read_whole(stream), name, ImportOptions(), names=names, limit=MAX_ROWS)


def _cell(row: JsonObject, column: str) -> str:
    value = row.get(key_of(row, column))
    text = str(value) if isinstance(value, bool | list | dict) else as_id(value)
    return clean_text(restore(text)).strip()


def _number(cell: str) -> float | None:
    try:
        number = float(cell.removesuffix("%").replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return number / 100 if cell.endswith("%") else number


def _mark(cell: str) -> float:
    mark = _WORDS.get(plain(cell.translate(_EMOJI_STYLES)), _number(cell))
    if mark is None or not 0 <= mark <= 1:
        raise InvalidInput(f"{shown(cell)} isn't a mark; write yes or no, or a number from 0 to 1")
    return mark


def _choice(cell: str) -> Choice:
    if plain(cell) not in _CHOICES or cell.startswith("-"):
        raise InvalidInput(f"{shown(cell)} isn't a winner; write first, second, tie or skip")
    return _CHOICES[plain(cell)]
