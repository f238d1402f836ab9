"""Unpacks Inspect AI's `.eval` file: a zip with one JSON file for the header, and one for each sample."""

import io
import json
import struct
import zipfile
import zlib
from contextlib import suppress
from typing import Any

import zstandard

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files import limits

_HEADERS = ("header.json", "_journal/start.json")  # a log that was never finished has only the second
_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")


def unpack_eval(data: bytes) -> JsonObject | None:
    """The log as its `.json` form has it, with samples that are read one at a time. None for other files."""
    if not data.startswith(b"PK\x03\x04"):
        return None
    members: dict[str, zipfile.ZipInfo] = {}
    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError):
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = {member.filename: member for member in archive.infolist()}  # a sample's last try stands
    header = next((members[name] for name in _HEADERS if name in members), None)
    if header is None:
        if data.startswith((b"_journal/", b"header.json", b"samples/"), _LOCAL_HEADER.size):
            raise InvalidInput("the Inspect AI log is damaged or cut off")
        return None
    samples = [each for name, each in members.items() if name.startswith("samples/") and not each.is_dir()]
    sizes = [member.file_size for member in (header, *samples)]
    for size, limit, what in (
        (sum(sizes), limits.MAX_UNZIPPED_BYTES, "the log"),
        (max(sizes), limits.MAX_UPLOAD_BYTES, "a sample"),
    ):
        if size > limit:
            raise InvalidInput(f"{what} unpacks to more than the limit of {limit // limits.MIB} MiB")
    return _read(archive, data, header) | {"samples": (_read(archive, data, each) for each in samples)}


def _read(archive: zipfile.ZipFile, data: bytes, member: zipfile.ZipInfo) -> JsonObject:
    try:
        with _opened(archive, data, member) as stream:
            content = stream.read(member.file_size)
        if zlib.crc32(content) == member.CRC and isinstance(value := json.loads(content), dict):
            return value
    except (
        zipfile.BadZipFile,
        zstandard.ZstdError,
        zlib.error,
        struct.error,
        EOFError,
        RuntimeError,
        ValueError,
    ):
        pass
    raise InvalidInput(f"the Inspect AI log is damaged at {member.filename[:100]!r}")


def _opened(archive: zipfile.ZipFile, data: bytes, member: zipfile.ZipInfo) -> Any:
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return archive.open(member)
    if member.compress_type != _ZSTANDARD:
        raise ValueError("a method that Inspect AI doesn't use")
    # Python's zipfile reads this method only from 3.14.
    start = (
        member.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(data, member.header_offset))
    )
    packed = memoryview(data)[start : start + member.compress_size]
    return zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
