"""Which URLs callers may name. No message repeats more of a URL than its server: the rest may be secret."""

import functools
import re
from dataclasses import dataclass

from sluicegate.core.errors import InvalidInput
from sluicegate.core.urls import fully_decoded, split_url
from sluicegate.settings import Settings

_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_VARIABLE = "SLUICEGATE_ALLOWED_URLS"


@dataclass(frozen=True, slots=True)
class Address:
    server: str
    """`scheme://host:port`, in lower case."""
    segments: tuple[str, ...]

    def covers(self, other: "Address") -> bool:
        return self.server == other.server and other.segments[: len(self.segments)] == self.segments


def address_of(url: str, field: str) -> Address:
    try:
        parts = split_url(url)
    except ValueError as error:
        raise InvalidInput(str(error), field=field) from None
    # Addresses are compared by their segments, so every reader must find the same ones.
    if parts.netloc.endswith(":") or _STRAY_PERCENT.search(url) or set(parts.path) & set("[]"):
        raise InvalidInput("can't have an empty port, a stray % or brackets in its path", field=field)
    segments = tuple(parts.path.rstrip("/").split("/")[1:])
    decoded = "".join(map(fully_decoded, segments))
    if not decoded.isprintable() or set(decoded) & set("/\\\ufffd"):
        raise InvalidInput("can't have an encoded slash or control character in its path", field=field)
    host = f"[{parts.hostname}]" if "[" in parts.netloc else parts.hostname
    return Address(f"{parts.scheme}://{host}:{parts.port or _DEFAULT_PORTS[parts.scheme]}", segments)


class AllowedUrls:
    def __init__(self, settings: Settings) -> None:
        self._prefixes = _prefixes(tuple(settings.allowed_urls))
        self._enforced = settings.api_keys is not None or bool(self._prefixes)

    def check(self, url: str, field: str) -> None:
        if not self._enforced:
            return
        address = address_of(url, field)
        if any(prefix.covers(address) for prefix in self._prefixes):
            return
        known = any(prefix.server == address.server for prefix in self._prefixes)
        refused = f"this path on {address.server}" if known else address.server
        raise InvalidInput(f"{refused} isn't allowed; the operator can add it to {_VARIABLE}", field=field)


@functools.cache
def _prefixes(entries: tuple[str, ...]) -> list[Address]:
    prefixes = []
    for place, entry in enumerate(entries, 1):
        field = f"{_VARIABLE}, entry {place}"
        if "?" in entry or "*" in entry:
            raise InvalidInput("can't have a query or a wildcard; it covers all below its path", field=field)
        if entry.startswith(("ws://", "wss://")):  # An OpenEnv server is known by its HTTP address.
            entry = "http" + entry.removeprefix("ws").rstrip("/").removesuffix("/ws")
        prefixes.append(address_of(entry, field))
    return prefixes
