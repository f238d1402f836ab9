"""A script: reads a workbook from stdin, and writes its sheets, or an error, as JSON to stdout.

The parser allocates a sheet's whole rectangle, so a 5 kB file with one far-off cell can take gigabytes.
In a process of its own, with bounded memory, that costs one import and not the server.
"""

import datetime
import io
import json
import sys
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum


def cell_text(value: object) -> str:
    """A cell as it would be typed into a CSV file."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # Spreadsheets keep 15 digits; the rest is binary noise, as in 0.1 + 0.2.
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else f"{value:.15g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value).replace("\r\n", "\n")


def sheet_rows(sheet: CalamineSheet) -> list[list[str]]:
    rows = [[cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        # A cell merged downwards belongs to each row that it spans and that holds something else.
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and any(row):
                row[left] = rows[top][left]
    return rows


def read_sheets(data: bytes, max_cells: int, wanted: str) -> dict[str, Any]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    worksheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    sheets = {}
    for entry in worksheets:
        if (
            entry.name.casefold() == wanted.casefold()
            if wanted
            else entry.visible == SheetVisibleEnum.Visible
        ):
            sheet = book.get_sheet_by_name(entry.name)
            last_row, last_column = sheet.end or (0, 0)
            if (last_row + 1) * (last_column + 1) > max_cells:
                return {"error": f"sheet {entry.name!r} spans more than the limit of {max_cells:,} cells"}
            sheets[entry.name] = sheet_rows(sheet)
    return {"names": [entry.name for entry in worksheets], "sheets": sheets}


def main() -> None:
    max_cells, wanted = json.loads(sys.argv[1])
    try:
        result = read_sheets(sys.stdin.buffer.read(), max_cells, wanted)
    except PasswordError:
        result = {"error": "the workbook has a password; save a copy without one"}
    except MemoryError:
        raise
    except Exception as error:
        result = {"error": f"not a readable workbook: {' '.join(str(error).split())[:200]}"}
    sys.stdout.write(json.dumps(result))


if __name__ == "__main__":
    main()
