"""Picks the sheet to read from an xlsx, xlsm, xlsb, xls or ods workbook."""

import io
import json
import re
import sys
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.values import JsonObject
from sluicegate.files import limits
from sluicegate.files.options import ImportReport
from sluicegate.files.records.source import listed, shown
from sluicegate.files.records.tables import Row, find_header
from sluicegate.processes import Launch, OutOfTime, TooMuchOutput, run_to_end

_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_PERCENT_OR_PADDED = re.compile(rb'<xf [^>]{0,200}numFmtId="(?:9|10)"|formatCode="(?:00+|[0#.,]+ ?%)"')
_DAMAGED_OR_HUGE = (
    "the workbook is damaged, or needs more memory than the limit; "
    "delete any far-off cells, or save the sheet as CSV"
)


def is_workbook(head: bytes) -> bool:
    return head.startswith((_ZIP, _COMPOUND_FILE))


def workbook_rows(
    data: bytes, names: Collection[str], sheet: str | None, report: ImportReport
) -> Iterator[Row]:
    """The rows of `sheet`, or of the one visible sheet whose header has the most of `names`."""
    if data.startswith(_ZIP) and _PERCENT_OR_PADDED.search(_styles(data)):
        report.warnings.append(
            "Numbers are read by value, not as shown: 50% is 0.5, and 007 is 7. "
            "Format a column as text to keep its spelling."
        )
    book = _parse(data, sheet)
    if sheet and not book["sheets"]:
        raise InvalidInput(unknown_name("sheet", sheet, book["names"]))
    headers = {name: find_header(_rows(rows), names) for name, rows in book["sheets"].items()}
    known = {name: min(header.known, 2) for name, header in headers.items() if header.filled}
    if not known:
        return iter(())
    best = [name for name in known if known[name] == max(known.values())]
    if len(best) > 1 and known[best[0]]:
        raise InvalidInput(
            f"the sheets {listed(best)} could each be the one to read; keep one or, for cases, set `sheet`"
        )
    if others := [name for name in known if name != best[0]]:
        report.warnings.append(f"Read the sheet {shown(best[0])}, and not {listed(others)}.")
    return _rows(book["sheets"][best[0]])


def _rows(rows: list[list[str]]) -> Iterator[Row]:
    return ((f"row {number}", cells) for number, cells in enumerate(rows, 1))


def _styles(data: bytes) -> bytes:
    """The start of a zipped workbook's number formats, once its size is known to be within the limit."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size <= limits.MAX_UNZIPPED_BYTES:
                if "xl/styles.xml" not in archive.namelist():
                    return b""
                with archive.open("xl/styles.xml") as styles:
                    # Named styles are there whether or not a cell uses them.
                    before, _, rest = styles.read(limits.MIB).partition(b"<cellStyleXfs")
                    return before + rest.partition(b"</cellStyleXfs>")[2]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
        raise InvalidInput("the workbook is damaged or cut off") from None
    raise InvalidInput(
        f"the workbook unzips to more than the limit of {limits.MAX_UNZIPPED_BYTES // limits.MIB} MiB"
    )


def _parse(data: bytes, sheet: str | None) -> JsonObject:
    script = Path(__file__).with_name("workbook_process.py")
    command = [sys.executable, "-P", str(script), json.dumps([limits.MAX_SHEET_CELLS, sheet or ""])]
    launch = Launch(command, memory_bytes=limits.MAX_WORKBOOK_MEMORY_BYTES)
    try:
        code, output = run_to_end(
            launch, data, seconds=limits.MAX_WORKBOOK_SECONDS, most_output_bytes=limits.MAX_UNZIPPED_BYTES
        )
    except OutOfTime:
        raise InvalidInput(
            f"the workbook takes over {limits.MAX_WORKBOOK_SECONDS} s to read; save it as CSV"
        ) from None
    except TooMuchOutput:
        raise InvalidInput(_DAMAGED_OR_HUGE) from None
    if code:
        raise InvalidInput(_DAMAGED_OR_HUGE)
    book: JsonObject = json.loads(output)
    if "error" in book:
        raise InvalidInput(book["error"])
    return book
