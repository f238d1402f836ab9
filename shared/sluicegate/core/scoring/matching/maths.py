"""Symbolic equality, which math-verify decides in a process that can be ended."""

import atexit
import json
import re
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue

from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.core.scoring.matching.marked_answers import marked_answer
from sluicegate.core.text.plain_text import plain, with_carets

CPU_SECONDS = 5
NOT_INSTALLED = "match 'math' needs math-verify; install it with: pip install 'sluicegate[math]'"

_MEMORY_BYTES = 2 << 30
_TAIL_LENGTH = 2_000
_FUNCTIONS = r"(?:sqrt|sin|cos|tan|log|ln|exp|pi)"
_PROSE = re.compile(
    rf"\$|\\[(\[]|(?<![\\A-Za-z{{])(?!{_FUNCTIONS}\b)(?:[A-Za-z]{{4}}|[A-Za-z]{{2,3}} +[\w\\(-])"
)
_BARE_FUNCTION = re.compile(rf"(?<![\\A-Za-z])(?={_FUNCTIONS}\b)")
_BARE_ROOT = re.compile(r"(?:\\sqrt(?=\()|√)(?:\(([^()]{1,80})\)|(\d+|[a-z]))")
_LAST_RESULT = re.compile(r"(?:\bis|:)\s+(?P<result>(?:(?!\bis\s)[^:\n]){1,200})\Z")
_TERM = (
    rf"(?:\\[A-Za-z]++|{_FUNCTIONS}\b|(?<![A-Za-z'])"
    r"(?:[A-Za-z]|(?<=[\d+=*/-])[a-z]{{2}}|(?<=[+=*/] )[a-z]{{2}})"
    r"(?![A-Za-z'])|\([^()A-Za-z\n]{1,40}\)|\d(?:[.,](?=\d))?|[-+*/^=<>(){}%×÷π√⁰¹²³⁴-⁹])"
)
_FORMULA = re.compile(
    rf"(?![aAI] (?![-+*/=^])|- |\)){_TERM}(?: ?(?![aI] [a-z]{{2}}|\((?=[a-z]{{3}})){_TERM})*+"
)
_HAS_MATHS = re.compile(r"[\d\\π]|[a-z] ?[+*/^]|[a-z]\(")
_TALKED_ABOUT = re.compile(r"[\d.]++(?: ?[-+*×x÷] ?[\d.]++)++ [a-z]{2}|\w++(?: ?[-+*] ?\w++)++ is an? ")
_STRESSED = re.compile(r"(?<![\w)*])\*\*|\*\*(?![\w(*-])|`")

_idle: SimpleQueue[subprocess.Popen[str]] = SimpleQueue()


class TooSlow(Exception):
    """The comparison used up its CPU time."""


def is_installed() -> bool:
    return find_spec("math_verify") is not None


def same_maths(answer: str, target: str) -> bool:
    """Blocks, so call it in a thread. Each caller at a time gets a process, which is kept for the next."""
    request = json.dumps([_as_latex(answer), _as_latex(target, is_target=True)])
    try:
        process = _idle.get_nowait()
    except Empty:
        process = _start()
    assert process.stdin is not None and process.stdout is not None
    with suppress(BrokenPipeError):
        print(request, file=process.stdin, flush=True)
    if verdict := process.stdout.readline():
        _idle.put(process)
        return verdict.strip() == "1"
    _end(process)
    if process.returncode == -signal.SIGPROF:
        raise TooSlow
    raise EpisodeError(f"the process that compares maths ended with status {process.returncode}")


def _as_latex(text: str, *, is_target: bool = False) -> str:
    """math-verify reads an expression only between dollar signs; elsewhere it would take the 2 of x^2."""
    text = plain(text).strip()
    formula = marked_answer(text)
    if formula is None:
        text = _STRESSED.sub("", text[-_TAIL_LENGTH:])
        ending = _LAST_RESULT.search(text)
        if not _PROSE.search(text):
            formula = text
        elif ending and not _PROSE.search(ending["result"]):
            formula = ending["result"]
        elif any(mark in text for mark in ("$", r"\(", r"\[")):
            return text
        elif not (formula := text if is_target else _last_formula(text)):
            return ""
    formula = _BARE_FUNCTION.sub(r"\\", " ".join(formula.split()).removesuffix(".").strip("$"))
    formula = _BARE_ROOT.sub(r"\\sqrt{\1\2}", formula).replace("π", r"\pi ").replace("**", "^")
    formula = with_carets(formula)
    return rf"$\boxed{{{formula}}}$"


def _last_formula(prose: str) -> str:
    """Nothing if that is a sum which the sentence only talks about, as in "2 + 3 is easy"."""
    formulas = [found for found in _FORMULA.finditer(prose) if _HAS_MATHS.search(found[0])]
    if not formulas or _TALKED_ABOUT.match(prose, formulas[-1].start()):
        return ""
    return formulas[-1][0]


def _start() -> subprocess.Popen[str]:
    if not is_installed():
        raise Unusable(f"on this worker, {NOT_INSTALLED}")
    script = Path(__file__).with_name("maths_process.py")
    return subprocess.Popen(
        [sys.executable, "-P", script, json.dumps([CPU_SECONDS, _MEMORY_BYTES])],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,  # Ctrl-C is for the parent. This one ends when its stdin closes.
    )


def _end(process: subprocess.Popen[str]) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


@atexit.register
def _end_idle() -> None:
    while not _idle.empty():
        _end(_idle.get())
