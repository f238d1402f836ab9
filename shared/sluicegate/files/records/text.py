"""Turns bytes into text, in whichever encoding they were saved."""

import codecs
import re

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import clean_text
from sluicegate.files.records.source import shown

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it begins
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {
    (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9", b"7z\xbc\xaf"): "compressed; unpack it first",
    (b"PAR1\x15", b"ARROW1"): "Parquet or Arrow; save it as JSON Lines",
    (b"%PDF-", b"{\\rtf", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x89PNG", b"\xff\xd8\xff"): "not plain text",
}
_WESTERN_CODE_PAGES = ("cp1252", "mac_roman", "cp850")  # what Excel's three kinds of plain CSV use
_OTHER_CODE_PAGES = [
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "koi8_r"),
    *("cp932", "euc_jp", "gb18030", "cp949", "cp950"),
]
_ASCII = bytes(range(128))
_SAMPLE_BYTES = 65_536
_ENOUGH_TO_GUESS = 100

# What Western European text doesn't hold, but other code pages give when they are read as it.
_LETTER = "A-Za-zÀ-ÖØ-öø-ÿŒœŠšŽž"
_NOT_WESTERN = re.compile(
    rf"[^\x00-\x7f{_LETTER}\xa0\xad€£¥¢§©®™°±²³µ·¼½¾×÷ªº«»¡¿‘’‚“”„–—…•´]"
    r"|[À-ÿ]{4}|(?<![A-Za-zÀ-ÿ])[À-ÿ]{2,3}(?![A-Za-zÀ-ÿ])|[ÐÝÞðýþ]|[ÂÃ][\xa0-¿]"
    rf"|[{_LETTER}][‚„]|[™ºª][{_LETTER}]{{2}}|(?<=[{_LETTER}])(?<![lL])·[{_LETTER}]"
    r"|[a-zß-öø-ÿ][À-ÖØ-ÞŒŠŽ]"
    rf"|[{_LETTER}][£¥¢§©±²³¼½¾¡¿“”‘•][{_LETTER}]"
    rf"|(?<![{_LETTER}])[ŽŠ](?![{_LETTER}])"
)
_UTF8_IN_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")
_FENCED = re.compile(r"\s*```[\w-]* *(\n.*\n)```\s*", re.DOTALL)


def decode(data: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """Clean text with `\\n` for every line end, and a warning if the encoding had to be guessed."""
    for starts, problem in _NOT_TEXT.items():
        if data.startswith(starts):
            raise InvalidInput(f"the file is {problem}")
    known = encoding or unicode_encoding(data)
    warnings = []
    try:
        text = data.decode(known or "utf-8")
    except UnicodeDecodeError as error:
        guess = None if known else _guess(data)
        if guess is None:
            before = _unix_lines(data[: error.start].decode(known or "utf-8", "replace"))
            line = before.count("\n") + 1
            raise InvalidInput(
                f"line {line}: the text isn't valid {known or 'UTF-8'}, and its encoding can't be told; "
                "save the file as UTF-8 (for cases, or set --encoding)"
            ) from None
        text = data.decode(guess)
        example = re.search(r"\w{0,15}[^\x00-\x7f]\w{0,15}", text[max(_first_non_ascii(data) - 15, 0) :])
        warnings.append(
            f"The file isn't UTF-8, and was read as {guess}. "
            f"If {shown(example and example[0])} looks wrong, set --encoding."
        )
    except UnicodeError as error:
        raise InvalidInput(f"the text isn't valid {known}: {error}") from None
    # Ctrl-Z ends files from DOS tools.
    text = _unix_lines(clean_text(text.rstrip("\x1a\x00"))).lstrip("\ufeff")
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text, warnings


def unicode_encoding(head: bytes) -> str | None:
    """The encoding that a byte order mark shows, or else the zero bytes of UTF-16."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0:64:2].count(0), head[1:64:2].count(0)
    if max(even, odd) > len(head[:64]) / 4 > 4 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def western_encoding(data: bytes) -> str | None:
    """The Windows, Mac or DOS code page in which `data` reads as a Western European language."""
    oddities = {}
    for encoding in _WESTERN_CODE_PAGES:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        oddities[encoding] = sum(1 for _ in _NOT_WESTERN.finditer(text))
    best = min(oddities, key=oddities.__getitem__)
    return best if oddities[best] <= _count_non_ascii(data) // 50 else None


def _guess(data: bytes) -> str | None:
    as_utf8 = data.decode("utf-8", "ignore")
    intact = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    if intact >= len(data) - len(as_utf8.encode()):
        return None  # damaged UTF-8, or two encodings in one file: any guess would spoil a part
    sample = b"\n".join([line for line in data.splitlines() if not line.isascii()])[:_SAMPLE_BYTES]
    guess = western_encoding(sample)
    if guess == "cp1252" and _UTF8_IN_WESTERN.search(data):
        return None
    if guess is None and _count_non_ascii(sample) >= _ENOUGH_TO_GUESS:
        from charset_normalizer import from_bytes

        match = from_bytes(sample.rpartition(b"\n")[0] or sample, cp_isolation=_OTHER_CODE_PAGES).best()
        guess = match.encoding if match else None
    return guess if guess and "\ufffd" not in data.decode(guess, "replace") else None


def _first_non_ascii(data: bytes) -> int:
    return len(data) - len(data.lstrip(_ASCII))


def _count_non_ascii(data: bytes) -> int:
    return len(data.translate(None, _ASCII))


def _unix_lines(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
