"""Reads numbers as people and models write them. Everything takes linear time."""

import re
import unicodedata
from collections import deque
from fractions import Fraction

import regex

from sluicegate.core.text.plain_text import plain, with_carets
from sluicegate.matching.marked_answers import CORRECTION, declared_answer, marked_answers

_MAX_LENGTH = 400
_MAX_EXPONENT = 999
SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_IRRATIONAL = "\ufffc"
"""Stands for a root or the like, whose digits aren't its value."""

_BARE = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")
_BRACKETED = re.compile(
    r"""(?P<sign>[$€£¥₹])?\( [ ]? (?P<inner_sign>[$€£¥₹])? [ ]?
    (?P<amount> (?: \d{1,3}(?:,\d{3}){1,9} | \d{1,30} ) (?:\.\d{1,30})? ) [ ]? [$€%]? \)""",
    re.VERBOSE,
)
_SIGN_IN_WORDS = re.compile(
    r"(?:^|(?<=[:=] )|(?<=\bis )|(?<=\bof ))(?:minus|negative) (?=[$€£¥₹]?\d)"
    r"|(?<![\w)])-(?:USD|EUR|GBP|INR|CHF|JPY) ?(?=\d)",
    re.IGNORECASE,
)
_SHORT_SCALE = regex.compile(r"(?<=\d)(?:k|bn|(?<=[$€£¥₹][\d,.]{1,20})[KmMB])(?![\w/^])")
"""Without a currency, 5K may be a temperature and 5m a length."""
_SCALE_OF = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_BRACED = r"\{(?:[^{}]|\{[^{}]{0,40}\}){0,40}\}"
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac *+(?:\{ *+(-?\d++) *+\}|(\d)) *+(?:\{ *+(\d++) *+\}|(\d))")
_LATEX_SEPARATOR = re.compile(r"(?<=\d)(?:\{,\}|,\\!|\\[, ])(?=\d{3})")
_DECIMAL_COMMA = re.compile(
    r"""(?<!\d)(?<!\d[,.])                      # not in a list such as 1,2,3
    (?! (?<=[(\[]) \d++,\d++[)\]] )           # nor a point such as (2,5)
    (?! [1-9]\d{0,2}(?:,|\{,\})\d{3}(?!\d) )    # nor thousands
    (?P<whole> \d{1,3}(?:\.\d{3})++ | \d++ ) (?:,|\{,\}) (?P<part>\d++) (?![,./]\d)""",
    re.VERBOSE,
)
_DOTTED_MILLIONS = re.compile(r"(?<![\d.])[1-9]\d{0,2}(?:\.\d{3}){2,}+(?!\.?\d)")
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
        (?: [*_$]{{0,3}} [ -]{{0,3}} (?P<scale> (?i:{"|".join(SCALES)}) ) s? (?![A-Za-z]) ){{0,3}}
    )
    """,
    regex.VERBOSE,
)
_EXPLANATION = re.compile(
    r"\n|[.!;][*_]*+\s|,[*_]*+ (?!or\b)(?=[^\W\d]{2})"
    r"| \((?!or\b)(?=[^()]{0,80}[A-Za-z]{2}|[^()]{0,80}\d ?[-+*×x/] ?\d)"
    r"| - (?=[A-Za-z]{2})|—| (?:because|since|as|which)\b"
)
_ONE_NUMBER = re.compile(
    r"(?:(?:about|approximately|exactly|[a-z] ?=) ?)?[*_$€£¥₹\\( ]{0,8}#[*_$%\\)°]{0,8}"
    r"(?: ?[A-Za-z/^]{1,20}+){0,2}[*_.!]{0,5}"
)
_NUMBERED_STEPS = re.compile(r"1[.)] .*\n\s*2[.)] ")
_OR = re.compile(r"[*_$]{0,3},? \(?or (?:maybe |perhaps |possibly )?[*_$]{0,3}")
_WORD = re.compile(r"(?<![\\\w])[^\W\d_]{3,}")
_ALGEBRA = re.compile(
    r"#[abinxyz]\b|\b[a-z] ?[-+*/<>≤≥] ?#|# ?[-+*<>≤≥] ?[a-z]\b|#/[nxyz]\b|#\^[({]?[a-z]|^#!$"
    r"|\b(?:sin|cos|tan|log|ln|exp) ?[_({#]|\\(?:pm|infty|[lg]eq?)\b|±"
)


def is_bare_number(text: str) -> bool:
    """As most targets and many replies are, which then need none of the reading below."""
    return _BARE.fullmatch(text) is not None


def last_number(text: str) -> Fraction | None:
    """The exact value of the last number in the answer that the text marks or declares, or else in all of it.

    `None` if it offers several.
    """
    if is_bare_number(text):
        return Fraction(text) if "." in text else Fraction(int(text))
    text = plain(text)
    parts = marked_answers(text) or [declared_number(text) or text]
    values = {_last_value(_in_plain_digits(part)) for part in parts}
    return values.pop() if len(values) == 1 else None


def with_debits_signed(text: str) -> str:
    """With a minus for the brackets in which accounts put a negative amount, as in "($1,200)"."""
    return _BRACKETED.sub(lambda found: f"-{found['amount']}", text)


def debit_in(text: str, *, plain_digits: bool = True) -> Fraction | None:
    """The value of a text that is only such an amount. `plain_digits` lets "(37)" be one.

    One digit alone is more often an option's number, and four are a year.
    """
    if (found := _BRACKETED.fullmatch(text.strip().strip("*_`").replace("$ ", "$"))) is None:
        return None
    amount = found["amount"]
    is_money = found["sign"] or found["inner_sign"] or not amount.isdecimal()
    if is_money or (plain_digits and len(amount) in (2, 3)):
        return -Fraction(amount.replace(",", ""))
    return None


def declared_number(text: str) -> str | None:
    """The "84 eggs" of "Answer: 84 eggs (7 boxes of 12)". Working that follows "Answer:" declares nothing."""
    declared = declared_answer(text)
    if declared is None or CORRECTION.search(text, text.rfind(declared)) or _NUMBERED_STEPS.match(declared):
        return None
    clause = _EXPLANATION.split(declared, maxsplit=1)[0]
    shape = _NUMBER.sub(lambda found: "" if found["unit"] else "#", _in_plain_digits(clause))
    return clause if _ONE_NUMBER.fullmatch(shape.strip()) else None


def _last_value(text: str) -> Fraction | None:
    numbers = deque((found for found in _NUMBER.finditer(text) if not found["unit"]), maxlen=2)
    if not numbers:
        return None
    first, last = numbers[0], numbers[-1]
    # "0.5 or 50%" says one thing twice.
    if _OR.fullmatch(text, first.end(), last.start()) and not text.startswith("%", last.end()):
        return _value(last) if _value(first) == _value(last) else None
    return _value(last)


def is_a_number(text: str) -> bool:
    """Whether the text, or the answer that it marks, is one number, with at most a sign such as $ or %."""
    if is_bare_number(text) or debit_in(text) is not None:
        return True
    found = _NUMBER.fullmatch(_answer_part(text).strip().lstrip("\\$€£¥₹+ ").rstrip("\\$€%. "))
    return found is not None and not found["unit"] and _value(found) is not None


def is_expression(text: str) -> bool:
    """Whether the text is algebra, a root or several numbers, so that its last number isn't its value."""
    if is_bare_number(text):
        return False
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
    return _in_plain_digits(", ".join(marked_answers(text)) or text)


def _in_plain_digits(text: str) -> str:
    if not text.isascii():
        text = with_carets(text)
        text = _VULGAR_FRACTION.sub(_vulgar_fraction, text).replace("⁄", "/")
    if "\\" in text:
        text = _LATEX_SEPARATOR.sub(",", _LATEX_TEXT.sub(r"\1", text))
        text = _LATEX_FRACTION.sub(lambda f: _set_apart(f, f"{f[1] or f[2]}/{f[3] or f[4]}"), text)
    if "," in text:
        text = _DECIMAL_COMMA.sub(lambda found: f"{found['whole'].replace('.', '')}.{found['part']}", text)
    text = _SIGN_IN_WORDS.sub("-", text)
    text = _SHORT_SCALE.sub(lambda found: f" {_SCALE_OF[found[0].lower()]}", text)
    text = _DOTTED_MILLIONS.sub(lambda found: found[0].replace(".", ""), text)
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
    value *= Fraction(10) ** sum(SCALES[word.casefold()] for word in found.captures("scale"))
    return Fraction(-value if found["minus"] else value)
