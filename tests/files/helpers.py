import csv
import io
import json
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.files.cases import read_cases
from sluicegate.files.options import ImportOptions

FIELD = Path(__file__).parents[1] / "data" / "field" / "files"
PEERS = FIELD.parent / "peers"


def load(content, filename="cases.dat", **options):
    data = content.encode() if isinstance(content, str) else content
    return read_cases(io.BytesIO(data), ImportOptions(**options), filename=filename)


def pairs(content, **options):
    return [(case.input, case.target) for case in load(content, **options).cases]


def refusal(content, **options):
    with pytest.raises(InvalidInput) as caught:
        load(content, **options)
    message = str(caught.value)
    assert message.startswith(options.get("filename", "cases.dat") + ": ")
    assert "\n" not in message
    return message


def workbook(edit=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def json_lines(*entries):
    return "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)


def table(*rows, separator=","):
    """CSV, with JSON in the cells that aren't text."""
    text = io.StringIO()
    cells = ([cell if isinstance(cell, str) else json.dumps(cell) for cell in row] for row in rows)
    csv.writer(text, delimiter=separator).writerows(cells)
    return text.getvalue()


def parquet(rows, **options):
    saved = io.BytesIO()
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist(rows) if isinstance(rows, list) else rows, saved, **options
    )
    return saved.getvalue()
