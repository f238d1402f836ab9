"""Reads numbers as people and models write them. Everything takes linear time."""

import re
import unicodedata
from collections import deque
from fractions import Fraction

import regex

from sluicegate.core.scoring.matching.marked_answers import marked_answer
from sluicegate.core.text.plain_text import plain, with_carets

_MAX_LENGTH = 400
_MAX_EXPONENT = 999
_SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_IRRATIONAL = "\ufffc"
"""Stands for a root or the like, whose digits aren't its value."""

_BRACED = r"\{(?:[^{}]|\{[^{}]{0,40}\}){0,40}\}"
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac *+(?:\{ *+(-?\d++) *+\}|(\d)) *+(?:\{ *+(\d++) *+\}|(\d))")
_LATEX_SEPARATOR = re.compile(r"(?<=\d)(?:\{,\}|,\\!|\\[, ])(?=\d{3})")
_LATEX_TEXT = re.compile(r"\\(?:text(?:bf|rm)?|math(?:bf|rm))\{([^{}]*+)\}")
_SYMBOLIC = re.compile(
    rf"\\[dt]?frac{_BRACED}{_BRACED}|(?:\\?sqrt|√)(?:\[\d\])? ?(?:{_BRACED}|\([^()]{{0,40}}\)|[\d.]++)"
    r"|(?:(?<=\d) ?(?:\\pi\b|π)|(?:\\pi|π)(?=/\d))(?:/\d++)?"
)
_NUMBER = regex.compile(
    rf"""
    (?=[-.\d{_IRRATIONAL}])                                       # passes over other text quickly
    (?: (?P<irrational> {_IRRATIONAL} (?:/\d++)? )
      | (?P<unit>                                                 # the digits of m^2, x_1 and CO2
          (?: (?<=\^[{{(]?) -? | (?<=[A-Za-z}}]_\{{?)
            | (?<=[A-Za-z]) (?<! \\[A-Za-z]+ | \dx | \b(?:Rs|R|RM|USD|EUR|GBP|INR|CHF|JPY) )
          ) \d++ (?:\.\d++)? )
      | (?P<minus> (?<![0-9A-Za-z)\]%-]) - \\?[$€£¥₹]? )?         # not the dash in 16-3 or COVID-19
        (?: (?: (?P<whole>\d++) [ ] )?
            (?<![\d/]) (?P<value> \d++ / [1-9]\d*+ ) (?![/.,]\d)  # 3/4, but not a date
          | (?P<value>
              (?: \d{{1,3}} (?: (?:,\d\d){{0,4}} (?:,\d{{3}}(?!\d))++ | (?:[ ]\d{{3}}(?![\d/]))++ )
                | \d++ | (?<![^\W_]|\.)(?=\.\d) )
              (?:\.\d++)? (?:[eE][-+]?\d{{1,3}}(?!\d))? )
            (?: (?P<times_ten> [ ]? (?:[x×*·]|\\times|\\cdot) [ ]? 10 )?
                \^ [{{(]? (?P<exponent> [-+]?\d++ (?:[./]\d++)? ) [}})]? )?
        )
        (?: [*_$]{{0,3}} [ -]{{0,3}} (?P<scale> (?i:{"|".join(_SCALES)}) ) s? (?![A-Za-z]) ){{0,3}}
    )
    """,
    regex.VERBOSE,
)
_WORD = re.compile(r"(?<![\\\w])[^\W\d_]{3,}")
_ALGEBRA = re.compile(
    r"#[abinxyz]\b|\b[a-z] ?[-+*/<>≤≥] ?#|# ?[-+*<>≤≥] ?[a-z]\b|#/[nxyz]\b|#\^[({]?[a-z]|^#!$"
    r"|\b(?:sin|cos|tan|log|ln|exp) ?[_({#]|\\(?:pm|infty|[lg]eq?)\b|±"
)


def last_number(text: str) -> Fraction | None:
    """The exact value of the last number in the text's marked answer, or else in all of it."""
    numbers = (found for found in _NUMBER.finditer(_answer_part(text)) if not found["unit"])
    last = deque(numbers, maxlen=1)
    return _value(last[0]) if last else None


def is_expression(text: str) -> bool:
    """Whether the text is algebra, a root or several numbers, so that its last number isn't its value."""
    result = _answer_part(text).strip().rpartition("\n")[2].rpartition("=")[2].strip()
    shape = _NUMBER.sub(lambda found: "" if found["unit"] else "#", result.replace("#", ""))
    if len(_WORD.findall(shape)) > 2:  # a sentence that ends in its result
        return False
    is_power_of_a_letter = "#" not in shape and "^" in shape
    return (
        _IRRATIONAL in result or shape.count("#") > 1 or is_power_of_a_letter or bool(_ALGEBRA.search(shape))
    )


def _answer_part(text: str) -> str:
    text = plain(text)
    text = marked_answer(text) or text
    if not text.isascii():
        text = with_carets(text)
        text = _VULGAR_FRACTION.sub(_vulgar_fraction, text).replace("⁄", "/")
    if "\\" in text:
        text = _LATEX_SEPARATOR.sub(",", _LATEX_TEXT.sub(r"\1", text))
        text = _LATEX_FRACTION.sub(lambda f: _set_apart(f, f"{f[1] or f[2]}/{f[3] or f[4]}"), text)
    has_symbols = any(sign in text for sign in ("\\", "sqrt", "√", "π"))
    return _SYMBOLIC.sub(_IRRATIONAL, text) if has_symbols else text


def _vulgar_fraction(found: re.Match[str]) -> str:
    return _set_apart(found, unicodedata.normalize("NFKC", found[0]))


def _set_apart(found: re.Match[str], fraction: str) -> str:
    follows_digit = found.string[found.start() - 1 : found.start()].isdecimal()
    return f" {fraction}" if follows_digit else fraction


def _value(found: regex.Match[str]) -> Fraction | None:
    if found["irrational"] or len(found[0]) > _MAX_LENGTH:
        return None
    value = Fraction(found["value"].replace(",", "").replace(" ", ""))
    if found["whole"] and value < 1:
        value += int(found["whole"])
    if exponent := found["exponent"]:
        if not exponent.lstrip("+-").isdecimal() or abs(int(exponent)) > _MAX_EXPONENT or not value:
            return None
        value = value * Fraction(10) ** int(exponent) if found["times_ten"] else value ** int(exponent)
    value *= Fraction(10) ** sum(_SCALES[word.casefold()] for word in found.captures("scale"))
    return Fraction(-value if found["minus"] else value)
