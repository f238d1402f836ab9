import io
from pathlib import Path

import openpyxl
import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.files.cases import read_cases
from sluicegate.files.options import ImportOptions

FIELD = Path(__file__).parents[1] / "data" / "field" / "files"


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
