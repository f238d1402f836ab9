"""A script: reads an answer and a target from each line of stdin, and writes whether they are equal.

sympy can spend any time and memory on one expression, some of it in calls that Python can't interrupt.
Here the kernel ends the process instead, and by CPU time, so that a busy machine changes no score.
"""

import json
import logging
import signal
import sys
from decimal import Decimal
from typing import Any

import sympy  # type: ignore[import-untyped]
from math_verify import parse, verify  # type: ignore[import-untyped]

DIGITS = 100
MOST_ROUNDING = 1e-3


def are_equal(answer: str, target: str) -> bool:
    wanted, given = (parse(text, parsing_timeout=None) for text in (target, answer))
    return bool(verify(wanted, given, timeout_seconds=None)) and not differ(wanted[0], given[0])


def differ(one: Any, other: Any) -> bool:
    """math-verify rounds to a fixed number of places, so to it all very small values are equal."""
    ones, others = values_in(one), values_in(other)
    if len(ones) != len(others):
        return False
    return any(all(are_apart(value, each) for each in others) for value in ones)


def values_in(parsed: Any) -> list[Any]:
    """The expressions in a set, tuple, interval, matrix or relation."""
    if isinstance(parsed, sympy.MatrixBase):
        return [*parsed]
    if isinstance(parsed, sympy.Expr):
        return [parsed]
    if isinstance(parsed, sympy.Rel):  # Its sides may have been rearranged, unless one is a lone name.
        return values_in(parsed.rhs) if parsed.lhs.is_Symbol and not parsed.rhs.free_symbols else []
    return [value for part in getattr(parsed, "args", ()) for value in values_in(part)]


def are_apart(one: Any, other: Any) -> bool:
    # A percentage is also equal to its bare number.
    if (
        one.has(sympy.UnevaluatedExpr)
        or other.has(sympy.UnevaluatedExpr)
        or one.free_symbols != other.free_symbols
    ):
        return False
    names = sorted(one.free_symbols, key=str)
    somewhere = {name: sympy.Rational(17 + 6 * position, 13) for position, name in enumerate(names)}
    decimals = [
        {each: Decimal(str(each)).normalize() for each in side.atoms(sympy.Float)} for side in (one, other)
    ]
    exact = {each: sympy.Rational(str(digits)) for side in decimals for each, digits in side.items()}
    try:
        left, right = (side.xreplace(exact).subs(somewhere).doit().evalf(DIGITS) for side in (one, other))
        return bool(abs(left - right) > max(abs(left), abs(right)) * allowance(*decimals))
    except (TypeError, ValueError):  # no number, such as infinity less itself
        return False


def allowance(one: dict[Any, Decimal], other: dict[Any, Decimal]) -> float:
    """The share by which values may differ. A decimal may be the rounding of a value that has none."""
    if bool(one) == bool(other):
        return 10.0 ** (10 - DIGITS)
    last_places = (
        Decimal(1).scaleb(int(d.as_tuple().exponent)) / abs(d) for d in (one or other).values() if d
    )
    return min(0.9 * float(max(last_places, default=0)), MOST_ROUNDING)


def main() -> None:
    seconds = float(sys.argv[1])
    logging.disable()
    are_equal("$x + x$", "$2x$")  # the first comparison loads the parser
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        print(int(are_equal(*json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
