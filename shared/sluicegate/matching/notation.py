"""What the way that a number is written says beyond its value."""

import re

_CODE = re.compile(r"0\d{3,30}")
"""Such as a postcode. Contests pad their answers to three digits, and those are only numbers."""
_SIGN = "[$€£¥₹]"
_DIGITS = r"\d[\d,.]{0,40}+"
_AMOUNT = re.compile(rf"-?(?P<before>{_SIGN}) ?{_DIGITS}|-?{_DIGITS} ?(?P<after>{_SIGN})")
_LAST_AMOUNT = re.compile(rf"(?:(?P<before>{_SIGN}) ?{_DIGITS}|\d ?(?P<after>{_SIGN}))\D*+\Z")
_LONGEST_ENDING = 200


def drops_leading_zeros(answer: str, target: str) -> bool:
    return _CODE.fullmatch(target.strip()) is not None and target.strip() not in answer


def is_in_other_currency(answer: str, target: str) -> bool:
    """Whether the answer ends on an amount with another sign than the target's. One with no sign doesn't."""
    wanted = _AMOUNT.fullmatch(target.strip())
    if wanted is None or (wanted["before"] or wanted["after"]) in answer:
        return False
    if (found := _LAST_AMOUNT.search(answer[-_LONGEST_ENDING:])) is None:
        return False
    may_be_latex = (found["before"] or found["after"]) == "$" and answer.count("$") > 1
    return not may_be_latex
