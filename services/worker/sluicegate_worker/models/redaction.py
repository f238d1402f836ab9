"""Takes keys out of what a server or a user's program sends back."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

from sluicegate.specs.model_access import names_a_secret

REDACTED = "[redacted]"

_SHORTEST_KEY = 8  # anything shorter is a stand-in such as EMPTY, which an honest answer may hold
_ECHO = 12  # this many characters of a key in a row are an echo
_PROBE = _ECHO // 2
_MASKED = re.compile(r"(?<![\w-])([\w-]*+)(?:[*•.]{3,}+|…)([\w-]*+)")
_MASKS = ("***", "...", "…", "•••")

_SECRET_WORD = re.compile(r"(?:^|_)(?:TOKEN|SECRET|PASS|PAT)(?:_|$)|_PWD$|PASSWORD|PASSWD|API_?KEY", re.I)
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")
_STRUCTURED = re.compile(r"""[\s"']|://""")
_LONG_RUN = re.compile(r"[A-Za-z0-9+=_-]{20,}")
_LONGER_THAN_A_WORD = 16

_declared: set[str] = set()


class Redactor:
    """Finds whole keys, parts of them, masked forms such as `sk-ab***wxyz`, and encoded forms."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.keys = frozenset(keys)
        self._long_keys = {key for key in self.keys if len(key) >= _SHORTEST_KEY}
        spellings = {spelling for key in self._long_keys for spelling in _spellings(key)}
        self._echoes = {s[at : at + _ECHO] for s in spellings for at in range(max(1, len(s) - _ECHO + 1))}
        # Every echo holds one of these few, so clean text is passed quickly.
        self._probes = {
            s[at : at + _PROBE] for s in spellings for at in range(0, len(s) - _PROBE + 1, _PROBE)
        }

    def text(self, text: str) -> str:
        if not self._long_keys:
            return text
        if any(mask in text for mask in _MASKS):
            text = _MASKED.sub(self._unless_harmless, text)
        if any(probe in text for probe in self._probes):
            text = self._without_echoes(text)
        return text

    def error(self, text: str) -> str:
        """Nothing grades an error, so even a short key is taken out of it."""
        for key in self.keys - self._long_keys - {""}:
            text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", REDACTED, text)
        return self.text(text)

    def json(self, value: Any) -> Any:
        if not self._long_keys:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.text(name): self.json(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.json(item) for item in value]
        return value

    def _unless_harmless(self, masked: re.Match[str]) -> str:
        head, tail = masked.groups()
        telling = len(tail) >= 4 or len(head) >= 8 or (len(head) >= 2 and len(tail) >= 2)
        fits = any(key.startswith(head) and key.endswith(tail) for key in self._long_keys)
        return REDACTED if telling and fits else masked[0]

    def _without_echoes(self, text: str) -> str:
        spans = sorted(found.span() for echo in self._echoes for found in re.finditer(re.escape(echo), text))
        kept: list[str] = []
        position = 0
        for start, end in spans:
            if start > position or not kept:
                kept += [text[position:start], REDACTED]
            position = max(position, end)
        return "".join([*kept, text[position:]])


def _spellings(key: str) -> set[str]:
    encoded = quote(key, safe="")
    return {
        key,
        encoded,
        quote(key),
        re.sub("%..", lambda escape: escape[0].lower(), encoded),
        re.sub("[^A-Za-z0-9]", lambda sign: f"%{ord(sign[0]):02X}", key),
        key.replace("/", "\\/"),
        b64encode(key.encode()).decode(),
    }


def declare_secret(variables: Iterable[str]) -> None:
    """These variables hold keys, whatever they are called. Like them, that holds for the whole process."""
    _declared.update(variables)


def worker_secrets(childs_variables: Mapping[str, str] | None = None) -> Redactor:
    """For whatever an app, an MCP server or a plugin gives back. Ask once for each use, not each string."""
    return _redactor_for((*os.environ.items(), *(childs_variables or {}).items()), frozenset(_declared))


@lru_cache(maxsize=32)
def _redactor_for(variables: tuple[tuple[str, str], ...], declared: frozenset[str]) -> Redactor:
    secrets = {value.strip() for name, value in variables if name in declared}
    for name, value in variables:
        secrets.update(filter(_is_no_word, _guessed_secrets(name, value.strip())))
    return Redactor(secrets)


def _guessed_secrets(name: str, value: str) -> Iterator[str]:
    for password in _URL_PASSWORD.findall(value):
        yield from (password, unquote(password))
    if name.upper() == "SLUICEGATE_API_KEYS":
        yield from (entry.strip().split(":", 2)[-1] for entry in value.split(","))
    elif (names_a_secret(name) or _SECRET_WORD.search(name)) and not os.path.exists(value):  # noqa: PTH110
        # Most of a key file's text or of a URL is ordinary, and an honest answer may hold it too.
        yield from _LONG_RUN.findall(value) if _STRUCTURED.search(value) else [value]


def _is_no_word(value: str) -> bool:
    """Taking a password such as `postgres` out of answers would change their scores."""
    has_digit, has_letter = (any(map(test, value)) for test in (str.isdigit, str.isalpha))
    return len(value) >= _LONGER_THAN_A_WORD or (has_digit and has_letter)
