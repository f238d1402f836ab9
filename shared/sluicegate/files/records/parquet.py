"""Reads the rows of a Parquet file."""

import io
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.images import Image, is_image_column, media_type_of
from sluicegate.files import limits
from sluicegate.files.records.source import at
from sluicegate.files.records.tables import Record

_BATCH_ROWS = 256


def is_parquet(head: bytes) -> bool:
    return head.startswith(b"PAR1\x15")


def parquet_records(data: bytes) -> Iterator[Record]:
    try:
        import pyarrow  # type: ignore[import-untyped]
    except ImportError:
        raise InvalidInput("reading Parquet needs an extra: pip install 'sluicegate[parquet]'") from None
    try:
        for number, row in enumerate(_rows(data), 1):
            with at(place := f"row {number}"):
                record = {
                    k: _as_json(v, is_image=is_image_column(k)) for k, v in row.items() if v is not None
                }
            yield place, record
    except InvalidInput:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise InvalidInput(f"not a readable Parquet file: {' '.join(str(error).split())[:200]}") from None


def _rows(data: bytes) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped]

    layout = ParquetFile(io.BytesIO(data)).metadata
    groups = range(layout.num_row_groups)
    chunks = [layout.row_group(group).column(n) for group in groups for n in range(layout.num_columns)]
    _check_size(sum(chunk.total_uncompressed_size for chunk in chunks))
    if sum(chunk.num_values for chunk in chunks) > limits.MAX_SHEET_CELLS:
        raise InvalidInput(f"the file has more than the limit of {limits.MAX_SHEET_CELLS:,} values")
    # A text that is stored once may stand in every row, so it is measured before it is written out.
    # Texts stored as differences can't be, and are read a row at a time.
    delta = {chunk.path_in_schema for chunk in chunks if any("DELTA" in name for name in chunk.encodings)}
    texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    file = ParquetFile(io.BytesIO(data), read_dictionary=list(texts - delta))
    size = 0
    for group in groups:
        for batch in file.iter_batches(1 if texts & delta else _BATCH_ROWS, [group], use_threads=False):
            size += sum(map(_written_out, batch.columns))
            _check_size(size)
            yield from _as_typed(batch).to_pylist(maps_as_pydicts="strict")


def _as_typed(batch: Any) -> Any:
    """Widened as it is, the single-precision 0.1 would be 0.10000000149, which no reply equals."""
    from pyarrow import types

    for position, column in enumerate(batch.columns):
        if types.is_float32(column.type):
            batch = batch.set_column(
                position, batch.schema.names[position], column.cast("string").cast("double")
            )
    return batch


def _written_out(array: Any) -> int:
    from pyarrow import compute, types

    if types.is_dictionary(array.type):
        used = compute.value_counts(array.indices.drop_null())
        lengths = compute.binary_length(array.dictionary.take(used.field("values")))
        return int(compute.sum(compute.multiply(lengths, used.field("counts"))).as_py() or 0)
    if types.is_struct(array.type):
        return sum(map(_written_out, array.flatten()))
    return _written_out(array.values) if types.is_nested(array.type) else int(array.nbytes)


def _check_size(size: int) -> None:
    if size > limits.MAX_UPLOAD_BYTES:
        raise InvalidInput(
            f"the file unpacks to more than the limit of {limits.MAX_UPLOAD_BYTES // limits.MIB} MiB"
        )


def _as_json(value: Any, *, is_image: bool) -> Any:
    if isinstance(value, dict):
        # Parquet gives every object the fields of all the others, as nulls.
        return {key: _as_json(item, is_image=is_image) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_as_json(item, is_image=is_image) for item in value]
    if isinstance(value, bytes) and (media_type_of(value) or (is_image and not _is_text(value))):
        return Image.of(value).data_url
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, datetime) and value.time() == time() and not value.tzinfo:
        return str(value.date())  # pandas keeps a date as its midnight.
    if isinstance(value, Decimal):
        return f"{value:f}"
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _is_text(value: bytes) -> bool:
    """Some writers store a path as bytes."""
    return value.decode(errors="surrogateescape").isprintable()
