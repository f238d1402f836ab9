import datetime
import io
import zipfile
from pathlib import Path

import pytest

from sluicegate.files import limits
from tests.files.helpers import load, pairs, refusal, workbook

DATA = Path(__file__).parents[2] / "data"
HEADER = ["question", "answer"]


def test_cells_read_as_they_would_be_typed():
    cells = {
        "4": 4.0,
        "0": 0,
        "0.3": 0.1 + 0.2,
        "12345678901234": 12345678901234,
        "false": False,
        "007": "007",
        "2024-02-01": datetime.date(2024, 2, 1),
        "2024-02-01 09:30:00": datetime.datetime.fromisoformat("2024-02-01T09:30"),
        "01:30:00": datetime.time(1, 30),
        "26:00:05": datetime.timedelta(hours=26, seconds=5),
        "a\nb": "a_x000D_\nb",
    }
    imported = load(workbook(Cases=[HEADER, *(["q", value] for value in cells.values())]), "cases.csv")
    assert [case.target for case in imported.cases] == list(cells)
    assert imported.report.warnings == []


@pytest.mark.parametrize("name", ["cases.xls", "cases.ods"])
def test_other_kinds_of_workbook(name):
    assert pairs((DATA / name).read_bytes()) == [("Où?", "007"), ("2+2", "4"), ("Sure?", "false")]


def test_the_table_is_found_among_sheets_and_titles():
    table = [[], [None, "My cases"], [], [None, *HEADER, ""], [None, "a", "b"], [], [None, "c", "d"]]

    def hide(book):
        book["Old"].sheet_state = "hidden"

    imported = load(workbook(hide, Empty=[], Notes=[["Read me"]], Old=[HEADER, ["x", "y"]], Cases=table))
    assert [(case.input, case.target, case.metadata) for case in imported.cases] == [
        ("a", "b", {}),
        ("c", "d", {}),
    ]
    assert imported.report.warnings == ["Read the sheet 'Cases', and not 'Notes'."]


def test_two_sheets_of_cases_need_a_choice():
    data = workbook(Train=[HEADER, ["a", "b"]], Test=[HEADER, ["c", "d"]])
    assert "the sheets 'Train', 'Test'" in refusal(data)
    assert pairs(data, sheet="test") == [("c", "d")]
    assert "choose from Test, Train" in refusal(data, sheet="Dev")


def test_a_merged_cell_belongs_to_each_of_its_rows():
    data = workbook(lambda book: book["S"].merge_cells("B2:B3"), S=[HEADER, ["a", "yes"], ["b"]])
    assert pairs(data) == [("a", "yes"), ("b", "yes")]


@pytest.mark.parametrize("number_format", ["0%", "000"])
def test_a_format_that_changes_a_number_is_pointed_out(number_format):
    def edit(book):
        book["S"]["B2"].number_format = number_format

    assert "read by value" in load(workbook(edit, S=[HEADER, ["a", 7]])).report.warnings[0]


@pytest.mark.parametrize("cell", ["XFD1048576", "CL1000000"])
def test_a_far_off_cell_is_refused_without_harm(cell):
    def edit(book):
        book["S"][cell] = "x"

    assert "limit" in refusal(workbook(edit, S=[HEADER, ["a", "b"]]))


def test_the_unzipped_size_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNZIPPED_BYTES", limits.MIB)
    data = io.BytesIO(workbook(S=[HEADER, ["a", "b"]]))
    with zipfile.ZipFile(data, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/filler.xml", b" " * limits.MIB)
    assert "unzips to more than the limit" in refusal(data.getvalue())


def test_damaged_workbooks():
    assert "damaged" in refusal(workbook(S=[HEADER])[:500])
    assert "not a readable workbook" in refusal((DATA / "cases.xls").read_bytes()[:600])
