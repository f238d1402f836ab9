"""Finds the rows of a results file whose episode ended in an error, whatever score was written for them."""

from sluicegate.files.records.columns import plain
from sluicegate.files.records.tables import Record
from sluicegate.files.results.scores import as_number, is_blank

_ERROR_NAMES = {
    *("error", "err", "error_message", "error_msg", "error_text", "error_type", "error_code", "api_error"),
    *("is_error", "has_error", "errored", "exception", "traceback", "errors"),
}
_STATUS_NAMES = {"status", "state", "outcome"}
_ERROR_STATUSES = {"error", "errored", "exception", "crashed", "timeout", "timed_out", "rate_limited"}
_NO_ERROR = {"ok", "success", "no_error", "nil", "{}", "[]"}
_FLAGS_AND_CODES = {0, 1, *range(400, 600)}


def error_columns(rows: list[Record], columns: list[str]) -> list[str]:
    """Those that tell of errors. One that measures something, such as an `error` of 0.3, doesn't."""
    found = []
    for column in (column for column in columns if plain(column) in _ERROR_NAMES):
        numbers = {as_number(record.get(column)) for _, record in rows} - {None}
        is_count = plain(column) == "errors" and bool(numbers)
        if numbers <= _FLAGS_AND_CODES and not is_count:
            found.append(column)
    return found


def errors_in(rows: list[Record], columns: list[str]) -> dict[int, str]:
    """The positions of the rows that have an error, each with the column that says so."""
    errors: dict[int, str] = {}
    for column in (column for column in columns if plain(column) in _STATUS_NAMES):
        statuses = (plain(str(record.get(column))) for _, record in rows)
        errors |= {position: column for position, status in enumerate(statuses) if status in _ERROR_STATUSES}
    for column in error_columns(rows, columns):
        errors |= {position: column for position, (_, row) in enumerate(rows) if _is_error(row.get(column))}
    return errors


def _is_error(value: object) -> bool:
    return not (is_blank(value) or as_number(value) == 0 or plain(str(value)) in _NO_ERROR)
