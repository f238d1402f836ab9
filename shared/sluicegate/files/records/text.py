"""Turns bytes into text, in whichever encoding they were saved."""

import re

import chardet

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
# Without the DOS code pages, which chardet prefers for English from Windows that has a £ or an é.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "mac-roman", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r"),
    *("cp932", "euc_jis_2004", "gb18030", "cp949", "big5hkscs"),
)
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
            f"line {line}: the text isn't valid {encoding or used.upper()}; "
            "save the file as UTF-8 (for cases, or set --encoding)"
        ) from None
    except UnicodeError as error:
        raise InvalidInput(f"the text isn't valid {used}: {error}") from None
    warnings = []
    if not (encoding or used.startswith("utf") or text.isascii()):
        first = len(data) - len(data.lstrip(bytes(range(128))))
        example = re.search(r"\w{0,15}[^\x00-\x7f]\w{0,15}", text[max(first - 15, 0) :])
        warnings.append(
            f"The file isn't UTF-8, and was read as {used}. "
            f"If {shown(example and example[0])} looks wrong, set --encoding."
        )
    # Ctrl-Z ends files from DOS tools.
    text = _unix_lines(clean_text(text.rstrip("\x1a\x00"))).lstrip("\ufeff")
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text, warnings


def encoding_of(data: bytes) -> str:
    """Valid UTF-8 is never taken for a code page, since all of `data` is looked at."""
    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    return (found["encoding"] or "utf-8").replace("mac-", "mac_")


def _unix_lines(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
