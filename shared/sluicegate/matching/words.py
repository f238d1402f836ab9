"""Splits text into words that are equal whatever their case, accents and spelling of numbers."""

import unicodedata
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import regex

from sluicegate.core.text.plain_text import folded, plain

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = regex.compile(
    rf"""
    (?P<number> (?:(?<![^\s(:=*$])-)?                       # a minus, but not the dash in COVID-19
        (?: \d{{1,3}}(?:,\d{{3}}){{1,20}}(?!\d) | \d{{1,100}}+ | (?<![\w.])(?=\.\d) ) (?:\.\d{{1,100}}+)? )
        (?P<ordinal> (?:st|nd|rd|th)\b )?
    | [{_UNSPACED}]\p{{M}}*+
    | [[\p{{L}}\p{{M}}]--[{_UNSPACED}]]++ (?:[+\#]++(?!\w))?  # C++ isn't C
    | \p{{No}}
    """,
    regex.VERBOSE | regex.V1,
)
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{M}++")
_BARE_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_DECIMAL_COMMA = regex.compile(r"(?<![\d,.])(0(?=,\d++(?!,\d))|\d++(?=,\d\d?+(?!,?\d))),")
_DOTTED_THOUSANDS = regex.compile(r"(?<=(?<![\d,.])\d{1,3}(?:\.\d{3}){0,5})\.(?=(?:\d{3}\.){0,5}\d{3},\d)")
_SIGNED_CURRENCY = regex.compile(r"(?<![^\s(:=*])(?:-[$€£¥₹]|[€£¥₹]-)(?=\d)")
_CONTRACTED_NOT = regex.compile(r"n't\b|(?<=\bcan)not\b")

_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_VALUES = {name: value for value, name in enumerate(_BELOW_TWENTY.split())}
_VALUES |= {name: 10 * tens for tens, name in enumerate(_TENS.split(), 2)}
_PLACES = {name: place for place, name in enumerate(_ORDINALS.split(), 1)}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_MOST_WORDS_IN_A_NUMBER = 20


class Word(NamedTuple):
    text: str
    """A number's is its value in brackets, so that two of them never run together."""
    before: str
    """The punctuation and white space in front of it."""
    value: Fraction | None = None


def words_in(text: str) -> list[Word]:
    words, joined, position = [*_split(_bare(text))], [], 0
    while position < len(words):
        word, length = _whole_number(words, position) or (words[position], 1)
        joined.append(word)
        position += length
    return joined


def _bare(text: str) -> str:
    text = _DECIMAL_COMMA.sub(r"\1.", _DOTTED_THOUSANDS.sub("", plain(text)))
    text = _SIGNED_CURRENCY.sub("-", text)
    text = _CONTRACTED_NOT.sub(" not", folded(text)).replace("&", " and ").replace("%", " percent")
    if text.isascii():
        return text
    unaccented = _ACCENT.sub("", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", unaccented).translate(_BARE_LETTERS)


def _split(text: str) -> Iterator[Word]:
    end = 0
    for found in _WORD.finditer(text):
        before, end = text[end : found.start()], found.end()
        if found["ordinal"] or found[0] in _PLACES:
            yield Word(f"<{found['number'] or _PLACES[found[0]]}th>", before)
        elif found["number"]:
            yield _number(Fraction(found["number"].replace(",", "")), before)
        else:
            yield Word(found[0], before)


def _number(value: Fraction, before: str) -> Word:
    return Word(f"<{value}>", before, value)


def _whole_number(words: Sequence[Word], start: int) -> tuple[Word, int] | None:
    """The number that starts here, such as "two hundred and six" or "1.5 million", and its count of words."""
    first = words[start]
    if first.value is None and first.text not in _VALUES:
        return None
    total, group = Fraction(0), Fraction(_VALUES[first.text]) if first.value is None else first.value
    room, length = 10 if _VALUES.get(first.text, 0) >= 20 else 0, 1  # what may still be added is below `room`
    for count, word in enumerate(words[start + 1 : start + _MOST_WORDS_IN_A_NUMBER], 2):
        if word.before not in (" ", "-"):
            break
        if word.text == "and" and room >= 100:
            continue
        if word.text == "hundred" and group:
            group, room = group * 100, 100
        elif word.text in _SCALES and group:
            total, group, room = total + group * _SCALES[word.text], Fraction(0), 1000
        elif 0 < (value := _VALUES.get(word.text, 0)) < room:
            group, room = group + value, 10 if value >= 20 else 0
        else:
            break
        length = count
    return _number(total + group, first.before), length
