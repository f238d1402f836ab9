"""What every URL that a user names must be. No message repeats the URL, which may hold a secret."""

import re
from collections.abc import Collection
from urllib.parse import SplitResult, unquote, urlsplit

_LONGEST = 2000
# Parsers disagree on odd URLs. These are the plain ones, which every client and server reads alike.
_PLAIN_CHARACTERS = re.compile(r"[\w.~:/?@\[\]!$&'()*+,;=%-]+", re.ASCII)
_PLAIN_SERVER = re.compile(r"([\w-]{1,63}(\.[\w-]{1,63})*\.?|\[[0-9a-f.]*:[0-9a-f:.]+\])(:\d{0,5})?")


def split_url(
    url: str, *, schemes: Collection[str] = ("http", "https"), plain: bool = True, key_advice: str = ""
) -> SplitResult:
    """Its parts as they were typed, or `ValueError`. Unless `plain`, it may hold letters outside ASCII."""
    if len(url) > _LONGEST:
        raise ValueError(f"is too long: {len(url):,} characters, and the limit is {_LONGEST:,}")
    malformed = ValueError(
        f"must be an {' or '.join(schemes)} URL such as http://localhost:8000/v1, "
        f"{'in plain ASCII and ' if plain else ''}without spaces or a fragment"
    )
    try:
        parts = urlsplit(url)
        has_server = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        raise malformed from None
    if "@" in parts.netloc:
        raise ValueError(f"can't hold credentials{key_advice}")
    if not has_server or not url.isprintable() or set(url) & set(" \\#"):
        raise malformed
    if plain and any(len(label) > 63 for label in (parts.hostname or "").split(".")):
        raise ValueError("has a host name that is too long: each part between dots may have 63 characters")
    if plain and not (_PLAIN_CHARACTERS.fullmatch(url) and _PLAIN_SERVER.fullmatch(parts.netloc.lower())):
        raise malformed
    if any(piece.strip() in (".", "..") for piece in re.split(r"[/\\;?#]", fully_decoded(parts.path))):
        raise ValueError("can't have '.' or '..' in its path")
    return parts


def fully_decoded(path: str) -> str:
    """As it would arrive through any chain of proxies that each decode it."""
    while (decoded := unquote(path)) != path:
        path = decoded
    return path
