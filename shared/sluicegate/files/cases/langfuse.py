"""Reads the dataset items that Langfuse exports."""

from sluicegate.files.records.columns import plain
from sluicegate.files.records.json_text import json_or_text
from sluicegate.files.records.reader import Records

_VALUE_NAMES = {"input", "expectedoutput"}
_OWN_NAMES = {"sourcetraceid", "sourceobservationid", "datasetname", "datasetid"}


def read_items(records: Records) -> None:
    """If the records are such items, drop the archived ones and decode the cells, which are JSON."""
    names = {column: plain(column).replace("_", "") for column in records.columns}
    if not (set(names.values()) >= _VALUE_NAMES and set(names.values()) & _OWN_NAMES):
        return
    active = [
        (place, record)
        for place, record in records.rows
        if not any(
            names[key] == "status" and plain(str(value)) == "archived" for key, value in record.items()
        )
    ]
    records.report.skip("archived items", len(records.rows) - len(active))
    records.rows = active
    for _, record in active if records.from_table else ():
        for key, cell in record.items():
            if names[key] in _VALUE_NAMES and (cell == "null" or cell.startswith(('"', "{", "["))):
                record[key] = json_or_text(cell)
