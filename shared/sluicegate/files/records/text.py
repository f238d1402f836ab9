"""Turns bytes into text, in whichever encoding they were saved."""

import re
from collections.abc import Iterator

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import clean_text
from sluicegate.files.records.source import shown

_NOT_TEXT = {
    (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9", b"7z\xbc\xaf"): "compressed; unpack it first",
    (b"ARROW1",): "Arrow; save it as Parquet or JSON Lines",
    (
        b"%PDF-",
        b"PAR1\x15",
        b"{\\rtf",
        b"PK\x03\x04",
        b"\xd0\xcf\x11\xe0",
        b"\x89PNG",
        b"\xff\xd8\xff",
    ): "not plain text",
}
_EAST_ASIAN = ("cp932", "euc_jis_2004", "gb18030", "cp949", "big5hkscs")
# Without the DOS code pages, which chardet prefers for English from Windows that has a £ or an é.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "mac-roman", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "koi8-r", *_EAST_ASIAN),
)
_AS_LIKELY = 0.85
"""Of the best guess's confidence. Most wrong guesses have a rival this close, and few right ones."""
_REMEDY = "save the file as UTF-8 or, for cases, set `encoding`"
_WORD = re.compile(rb"[A-Za-z\x80-\xff]{1,30}")
_FENCED = re.compile(r"\s*```[\w-]* *(\n.*\n)```\s*", re.DOTALL)


def decode(data: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """Clean text with `\\n` for every line end, and a warning if the encoding had to be guessed."""
    for starts, problem in _NOT_TEXT.items():
        if data.startswith(starts):
            raise InvalidInput(f"the file is {problem}")
    used = encoding or encoding_of(data)
    try:
        text = data.decode(used)
    except UnicodeDecodeError as error:
        line = _unix_lines(data[: error.start].decode(used, "replace")).count("\n") + 1
        raise InvalidInput(
            f"line {line}: the text isn't valid {encoding or used.upper()}; {_REMEDY}"
        ) from None
    except UnicodeError as error:
        raise InvalidInput(f"the text isn't valid {used}: {error}") from None
    warnings = []
    if not (encoding or used.startswith("utf") or text.isascii()):
        word = shown(next(_words(data), b"").decode(used, "replace"))
        warnings.append(
            f"The file isn't UTF-8, and was read as {used}. If {word} looks wrong, set `encoding`."
        )
    # Ctrl-Z ends files from DOS tools.
    text = _unix_lines(clean_text(text.rstrip("\x1a\x00"))).lstrip("\ufeff")
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text, warnings


def encoding_of(data: bytes) -> str:
    """Raises `InvalidInput` if it could as well be another, in which the text would differ."""
    import chardet  # Slow to import.

    # Valid UTF-8 is never taken for a code page, since all of `data` is looked at.
    found = chardet.detect_all(
        data,
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    best = found[0]["encoding"] or "utf-8"
    if best == "ascii" or best.startswith("utf"):
        return best
    if best not in _EAST_ASIAN:  # A short line of those is often valid UTF-8 by chance.
        _refuse_a_mixture(data)
    close = {each["encoding"] for each in found if each["confidence"] >= _AS_LIKELY * found[0]["confidence"]}
    # chardet rates Mac OS Roman nearly as high as cp1252 for any Western text.
    likely = [name for name in _ENCODINGS if name == best or name in close - {"mac-roman"}]
    for word in _words(data) if len(likely) > 1 else ():
        readings = {word.decode(name, "replace"): name for name in reversed(likely)}
        if len(readings) > 1:
            either = " or ".join(f"{shown(text)} in {name}" for text, name in reversed(readings.items()))
            raise InvalidInput(f"the text isn't UTF-8, and a word of it could be {either}; {_REMEDY}")
    return likely[0].replace("mac-", "mac_")


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _words(data: bytes) -> Iterator[bytes]:
    """Those that aren't ASCII."""
    return (word[0] for word in _WORD.finditer(data) if not word[0].isascii())


def _refuse_a_mixture(data: bytes) -> None:
    """As when a file in UTF-8 was joined to another. Read in a code page, its own lines would be garbled."""
    lines = [(number, line) for number, line in enumerate(data.splitlines(), 1) if not line.isascii()]
    first = {is_utf8(line): number for number, line in reversed(lines)}
    if True in first:
        raise InvalidInput(f"line {first[True]} is UTF-8 and line {first[False]} isn't; {_REMEDY}")


def _unix_lines(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
