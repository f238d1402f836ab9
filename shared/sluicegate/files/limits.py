"""How much a file may hold. Each limit lies well above real use; docs/reference/cases.md lists them."""

MIB = 1024 * 1024

MAX_UPLOAD_BYTES = 128 * MIB
"""An upload, and any file that is read whole. A local log is streamed, and may be any size."""
MAX_GZIP_RATIO = 200
"""How far a local file may expand past that size. Logs pack to a tenth or so, and bombs to a thousandth."""
MAX_IMAGES_BYTES = 90 * MIB
"""The images of a file's cases, each as often as it is named. In base64 they must fit one request."""
MAX_CASES = 200_000
MAX_ROWS = 2_000_000
"""Rows of a results file, and of any table counting the blank ones."""
MAX_CELL_CHARS = 5_000_000
"""One cell, or one text in JSON or YAML."""
MAX_NESTING = 64
MAX_ALIAS_BYTES = 128 * MIB
"""What YAML aliases may add to a document once they are written out."""
MAX_UNZIPPED_BYTES = 512 * MIB
MAX_SHEET_CELLS = 20_000_000
"""The rectangle from A1 to a sheet's last value, or the values in a Parquet file."""
MAX_WORKBOOK_MEMORY_BYTES = 2048 * MIB
MAX_WORKBOOK_SECONDS = 120
MAX_LOG_LINE_CHARS = 32_000_000
MAX_RESULT_TEXT_CHARS = 4000
"""A result's input or output is clipped to this, and further if together they pass the next limit."""
MAX_RESULT_TEXTS_CHARS = 8_000_000
