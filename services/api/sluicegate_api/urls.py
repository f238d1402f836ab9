"""Which URLs callers may name.

Parsers disagree on odd URLs, so this reads only the plain ones that every client and server reads alike.
No message repeats more of a URL than its server, since the rest may be a secret.
"""

import functools
import re
from dataclasses import dataclass
from urllib.parse import unquote

from sluicegate.core.errors import InvalidInput
from sluicegate.settings import Settings

_PATH_CHARACTER = r"(?:[\w.~!$&'()*+,;=:@/-]|%[0-9a-f]{2})"
_URL = re.compile(
    r"(?P<scheme>https?)://(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9a-f.]*:[0-9a-f:.]+\])"
    rf"(?::(?P<port>[0-9]{{1,5}}))?(?P<path>/{_PATH_CHARACTER}*)?(?P<query>\?(?:{_PATH_CHARACTER}|[?\[\]])*)?",
    re.ASCII | re.IGNORECASE,
)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_LONGEST_URL = 2000
_VARIABLE = "SLUICEGATE_ALLOWED_URLS"


@dataclass(frozen=True, slots=True)
class Address:
    server: str
    """`scheme://host:port`, in lower case."""
    segments: tuple[str, ...]

    def covers(self, other: "Address") -> bool:
        return self.server == other.server and other.segments[: len(self.segments)] == self.segments


def address_of(url: str, field: str) -> Address:
    if len(url) > _LONGEST_URL:
        raise InvalidInput(f"is longer than {_LONGEST_URL:,} characters", field=field)
    parts = _URL.fullmatch(url)
    if parts is None or not 0 < int(parts["port"] or 1) < 2**16:
        raise InvalidInput(
            "must be a plain http or https URL in ASCII, without credentials, spaces or a fragment",
            field=field,
        )
    segments = tuple((parts["path"] or "").rstrip("/").split("/")[1:])
    if any(map(_may_climb, segments)):
        raise InvalidInput("can't have . or .. or an encoded slash in its path", field=field)
    scheme = parts["scheme"].lower()
    port = int(parts["port"] or _DEFAULT_PORTS[scheme])
    return Address(f"{scheme}://{parts['host'].lower()}:{port}", segments)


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


def _may_climb(segment: str) -> bool:
    """Whether any server, or any chain of proxies that each decode it, could read it as a way up."""
    while (decoded := unquote(segment)) != segment:
        segment = decoded
    if not segment.isprintable() or {"/", "\\", "\ufffd"} & set(segment):
        return True
    return re.split("[;?#]", segment)[0].strip() in (".", "..")
