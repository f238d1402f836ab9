"""Passes what plugins print to the worker's stderr, without the worker's secrets."""

import asyncio
import os
from contextlib import suppress

from sluicegate_worker.models.redaction import worker_secrets
from sluicegate_worker.runtime.children import CHUNK_BYTES

_STDERR = 2


async def relay(printed: asyncio.StreamReader) -> None:
    """In whole lines, since a key may arrive in two pieces."""
    held = b""
    while chunk := await printed.read(CHUNK_BYTES):
        held += chunk
        end = max(held.rfind(b"\n"), held.rfind(b"\r")) + 1
        if len(held) - end > CHUNK_BYTES:
            end = held.rfind(b" ", end) + 1 or len(held)
        _write(held[:end])
        held = held[end:]
    _write(held)


def _write(printed: bytes) -> None:
    text = worker_secrets().error(printed.decode(errors="surrogateescape"))
    rest = text.encode(errors="surrogateescape")
    with suppress(OSError):  # A log that has gone must not stop the plugins.
        while rest:
            rest = rest[os.write(_STDERR, rest) :]
