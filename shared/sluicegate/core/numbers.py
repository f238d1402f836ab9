"""Reads numbers as people and models write them."""

import re
from fractions import Fraction

_MAX_LENGTH = 400
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_LATEX_SEPARATOR = re.compile(r"(?<=\d)(?:\{,\}|,\\!|\\,|[\u2009\u202f])(?=\d{3})")
_NUMBER = re.compile(
    r"""
    (?=[-−–.\d])                                                # passes over other text quickly
    (?P<minus> (?<![0-9A-Za-z)\]%-]) [-−–] \\?[$€£¥₹]? )?       # not the dash in 16-3 or COVID-19
    (?P<value>
        (?<![\d/]) \d++ / [1-9]\d*+ (?![/.,]\d)                 # 3/4, but not a date
      | (?: \d{1,3} (?:,\d{3}(?!\d))++ | \d++ | (?<![\w.])(?=\.\d) )
        (?:\.\d++)? (?:[eE][-+]?\d{1,3}(?!\d))?
    )
    """,
    re.VERBOSE,
)


def last_number(text: str) -> Fraction | None:
    """The exact value of the last number in the text."""
    plain = _LATEX_SEPARATOR.sub(",", _LATEX_FRACTION.sub(r"\1/\2", text))
    found = _NUMBER.findall(plain)
    if not found:
        return None
    minus, digits = found[-1]
    if len(digits) > _MAX_LENGTH:
        return None
    value = Fraction(digits.replace(",", ""))
    return -value if minus else value
