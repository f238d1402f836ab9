"""Opens a file, and says where in it an error lies."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import clean_text
from sluicegate.files.limits import MAX_UPLOAD_BYTES, MIB
from sluicegate.files.records.packed import unpacked


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put `place` before the message of any `InvalidInput`."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(clean_text(f"{place}: {error}")) from None


@contextmanager
def opened(source: Path | BinaryIO, name: str) -> Iterator[BinaryIO]:
    """A seekable, unpacked stream, with `name` in every error. A stream that was passed in stays open."""
    with at(name):
        try:
            if not isinstance(source, Path):
                yield unpacked(source, local=False)
            elif "\x00" in str(source):
                raise InvalidInput("a file's name can't hold NUL")
            else:
                with source.open("rb") as stream:
                    yield unpacked(stream if stream.seekable() else io.BytesIO(_bounded(stream)), local=True)
        except OSError as error:
            raise InvalidInput(f"can't be read: {error.strerror or error}") from None


def read_whole(stream: BinaryIO) -> bytes:
    _check_size(stream.seek(0, io.SEEK_END))
    stream.seek(0)
    return _bounded(stream)


def _bounded(stream: BinaryIO) -> bytes:
    # Pipes and devices have no size to ask for.
    data = io.BytesIO()
    while chunk := stream.read(MIB):
        data.write(chunk)
        _check_size(data.tell())
    return data.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise InvalidInput(f"the file is larger than the limit of {MAX_UPLOAD_BYTES // MIB} MiB")


def shown(value: object) -> str:
    """A value, short enough for a one-line message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listed(names: list[str]) -> str:
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return ", ".join(map(shown, names[:20])) + more
