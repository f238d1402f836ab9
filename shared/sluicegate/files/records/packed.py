"""Reads a gzipped file as the file inside it."""

import gzip
import zlib
from typing import BinaryIO, cast

from sluicegate.core.errors import InvalidInput
from sluicegate.files import limits

_GZIP = b"\x1f\x8b"
_TAR_MARK = slice(257, 262)


def unpacked(stream: BinaryIO, *, local: bool) -> BinaryIO:
    """The stream itself, unless it is gzip. Only a `local` file may unpack to more than an upload's limit."""
    stream.seek(0)
    is_packed = stream.read(len(_GZIP)) == _GZIP
    stream.seek(0)
    if not is_packed:
        return stream
    inner = gzip.GzipFile(fileobj=stream, mode="rb")
    try:
        if inner.read(_TAR_MARK.stop)[_TAR_MARK] == b"ustar":
            raise InvalidInput("the file is a tar archive; unpack it, and name one of its files")
        # A dry run, so that a bomb or a damaged end is found before anything is kept or parsed.
        while inner.read(limits.MIB):
            allowed = limits.MAX_GZIP_RATIO * stream.tell() if local else 0
            if inner.tell() > max(limits.MAX_UPLOAD_BYTES, allowed):
                raise InvalidInput(
                    f"the file unpacks to more than the limit of {limits.MAX_UPLOAD_BYTES // limits.MIB} MiB"
                )
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise InvalidInput("the compressed file is damaged or cut off") from None
    inner.seek(0)
    return cast(BinaryIO, inner)
