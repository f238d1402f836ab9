"""Reads the images that a case file's rows name."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.images import (
    MAX_IMAGE_BYTES,
    Image,
    images_in,
    is_image_column,
    is_path,
    is_sendable,
    with_values,
)
from sluicegate.core.text.list_text import spelled_list
from sluicegate.core.values import JsonObject
from sluicegate.files import limits
from sluicegate.files.records.columns import TAG_NAMES, plain
from sluicegate.files.records.reader import Records
from sluicegate.files.records.source import at, shown

_WORDS = re.compile(r"\w\s+\w|[?？。]")
_BASE64_STARTS = ("/9j/", "iVBORw0KGgo")
"""Those of a JPEG and a PNG, which some tables hold without a data URL's prefix."""


def gather_embedded(records: Records) -> None:
    """Parquet may embed images under any name. Beside them, a path only tells where one came from."""
    for _, record in records.rows if records.report.format == "parquet" else ():
        others = [
            key for key in record if not is_image_column(key) and any(map(_is_data, _values(record[key])))
        ]
        if others:
            embedded = [
                value
                for key in list(record)
                if key in others or is_image_column(key)
                for value in _values(record.pop(key))
                if _is_data(value)
            ]
            record["images"] = [*dict.fromkeys(embedded)]


def images_may_ask(records: Records) -> bool:
    """Whether a case may have images and no input. Not if some other column's words may be the question."""
    if not any(_names_images(record) for _, record in records.rows):
        return False
    roles = records.report.columns
    unknown = [
        column
        for column in records.columns
        if not (column in roles.values() or is_image_column(column) or plain(column) in TAG_NAMES)
        and not plain(column).startswith(("system", "metadata"))
    ]
    cells = (record.get(column) for _, record in records.rows for column in unknown)
    return "input" in roles or not any(isinstance(cell, str) and _WORDS.search(cell) for cell in cells)


def names_images(case: Case) -> bool:
    return _names_images(case.metadata)


def with_images_read(cases: Sequence[Case], folder: Path | None) -> list[Case]:
    """With a data URL for each path. `folder` is the case file's; an upload has none, and no path is read."""
    reader = _Reader(folder)
    return [reader.read(case) if any(map(is_image_column, case.metadata)) else case for case in cases]


def _names_images(cells: JsonObject) -> bool:
    values = (value for column, cell in cells.items() if is_image_column(column) for value in _values(cell))
    return any(is_path(value) or is_sendable(value) for value in values)


def _is_data(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("data:image/")


def _values(cell: Any) -> list[Any]:
    unpacked = _unpacked(cell)
    return unpacked if isinstance(unpacked, list) else [unpacked]


def _unpacked(cell: Any) -> Any:
    """A spreadsheet holds a list as text, and Hugging Face writes an image as `{bytes, path}`."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        return spelled_list(cell) or cell
    if isinstance(cell, list):
        return [_unpacked(item) for item in cell]
    if isinstance(cell, dict) and cell and cell.keys() <= {"bytes", "path"}:
        return _unpacked(cell.get("bytes") or cell.get("path"))
    if isinstance(cell, str) and cell.startswith(_BASE64_STARTS):
        return f"data:image/{'jpeg' if cell[0] == '/' else 'png'};base64,{cell}"
    return cell.strip() if is_path(cell) else cell


class _Reader:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._read: dict[str, str] = {}
        self._size = 0

    def read(self, case: Case) -> Case:
        cells = {column: _unpacked(cell) for column, cell in case.metadata.items() if is_image_column(column)}
        with at(f"case {shown(case.id)}"):
            read = with_values(case.model_copy(update={"metadata": case.metadata | cells}), self._data_url)
        self._size += sum(map(len, images_in(read.metadata))) * 3 // 4
        if self._size > limits.MAX_IMAGES_BYTES:
            raise InvalidInput(
                f"the images come to more than the limit of {limits.MAX_IMAGES_BYTES // limits.MIB} MiB; "
                "scale them down, or take a sample with `max_cases`"
            )
        return read

    def _data_url(self, value: Any) -> Any:
        if not self._names_a_file(value):
            return value
        if self._folder is None:
            raise InvalidInput(
                f"the image {shown(value)} is a path, which a server never reads; "
                "import the file with the command or the client, or give the image as a data URL"
            )
        if value not in self._read:
            with at(shown(value)):
                self._read[value] = _image_at(self._folder / value.replace("\\", "/")).data_url
        return self._read[value]

    def _names_a_file(self, value: Any) -> bool:
        """Other text, such as the name of a container's image, stays as it is."""
        if is_path(value):
            return True
        is_text = isinstance(value, str) and not is_sendable(value)
        return is_text and self._folder is not None and _is_file(self._folder / value)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  # `Path.is_file` raises for a name that is too long.


def _image_at(path: Path) -> Image:
    if not _is_file(path):
        raise InvalidInput(f"there is no image at {path}; paths are relative to the case file")
    try:
        with path.open("rb") as file:
            return Image.of(file.read(MAX_IMAGE_BYTES + 1))
    except OSError as error:
        raise InvalidInput(f"the image can't be read: {error.strerror}") from None
