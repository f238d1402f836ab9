"""A script: reads an answer and a target from each line of stdin, and writes whether they are equal.

sympy can spend any time and memory on one expression, some of it in calls that Python can't interrupt.
Here the kernel ends the process instead, and by CPU time, so that a busy machine changes no score.
"""

import json
import logging
import resource
import signal
import sys
from contextlib import suppress

from math_verify import parse, verify  # type: ignore[import-untyped]


def are_equal(answer: str, target: str) -> bool:
    wanted, given = (parse(text, parsing_timeout=None) for text in (target, answer))
    return bool(verify(wanted, given, timeout_seconds=None))


def main() -> None:
    seconds, memory = json.loads(sys.argv[1])
    logging.disable()
    with suppress(ValueError):  # a lower limit is in force
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    are_equal("$x + x$", "$2x$")  # the first comparison loads the parser
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        print(int(are_equal(*json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
