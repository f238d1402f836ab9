"""Symbolic equality, which math-verify decides in a process that can be ended."""

import atexit
import json
import re
import signal
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue
from string import ascii_lowercase

from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.core.text.plain_text import plain, with_carets
from sluicegate.matching.marked_answers import marked_answers
from sluicegate.matching.numbers import SCALES, declared_number
from sluicegate.processes import ChildProcess, Launch

CPU_SECONDS = 5
NOT_INSTALLED = "match 'math' needs math-verify; install it with: pip install 'sluicegate[math]'"

_MEMORY_BYTES = 2 << 30
_TAIL_LENGTH = 2_000
_FUNCTIONS = r"(?:sqrt|sin|cos|tan|log|ln|exp|pi)"
_SCALE_WORD = "|".join(SCALES)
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
_SCALE = re.compile(
    rf"(?<=[\d}}])(?:\\[ ,;]|[ ~]){{0,3}}(?:(?P<bare>{_SCALE_WORD})s?\b"
    rf"|\\(?:text|mathrm|mbox)\{{ ?(?P<within>{_SCALE_WORD})s?\b ?(?P<unit>[^{{}}]{{0,40}})\}})",
    re.IGNORECASE,
)
_BASE = re.compile(r"(?<![\w\\])\(?\d[\dA-F.]{0,100}+\)?_\{?\(?(?:\\text\{)?(\d++|[a-z]{3,})")
_LETTERS = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{2,}+")
_IS_A_WORD = re.compile(r"^(?=.{3}).*[aeiou]|^no$")

_idle: SimpleQueue[ChildProcess] = SimpleQueue()


class TooSlow(Exception):
    """The comparison used up its CPU time."""


def is_installed() -> bool:
    return find_spec("math_verify") is not None


def same_maths(answer: str, target: str) -> bool:
    """Blocks, so call it in a thread. Each caller at a time gets a process, which is kept for the next."""
    answer, target = _as_latex(answer), _as_latex(target, is_target=True)
    if _bases(answer) != _bases(target) or _scrambles_a_word(answer, target):
        return False
    request = json.dumps([answer, target])
    try:
        process = _idle.get_nowait()
    except Empty:
        process = _start()
    with suppress(BrokenPipeError):
        process.stdin.write(f"{request}\n".encode())
        process.stdin.flush()
    if verdict := process.stdout.readline():
        _idle.put(process)
        return verdict.strip() == b"1"
    code = process.close()
    if code == -signal.SIGPROF:
        raise TooSlow
    raise EpisodeError(f"the process that compares maths ended with status {code}")


def _bases(latex: str) -> set[str]:
    """math-verify drops the base of 101_2."""
    return set(_BASE.findall(latex)) - {"10"}


def _scrambles_a_word(answer: str, target: str) -> bool:
    """math-verify reads a word as a product of letters, whose order doesn't matter."""
    given, wanted = ({word.lower() for word in _LETTERS.findall(text)} for text in (answer, target))
    words = {word for word in wanted - given if _IS_A_WORD.search(word) and word not in ascii_lowercase}
    return not {"".join(sorted(word)) for word in words}.isdisjoint("".join(sorted(word)) for word in given)


def _with_scales(latex: str) -> str:
    """math-verify drops "million" as it would a unit."""

    def as_power(found: re.Match[str]) -> str:
        unit = rf"\text{{{found['unit']}}}" if found["unit"] else ""
        return rf" \times 10^{{{SCALES[(found['within'] or found['bare']).lower()]}}}{unit}"

    return _SCALE.sub(as_power, latex)


def _as_latex(text: str, *, is_target: bool = False) -> str:
    """math-verify reads an expression only between dollar signs; elsewhere it would take the 2 of x^2."""
    text = _with_scales(plain(text).strip())
    formula = ", ".join(marked_answers(text))
    if not formula:
        text = _STRESSED.sub("", declared_number(text) or text[-_TAIL_LENGTH:])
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


def _start() -> ChildProcess:
    if not is_installed():
        raise Unusable(f"on this worker, {NOT_INSTALLED}")
    script = Path(__file__).with_name("maths_process.py")
    command = [sys.executable, "-P", str(script), str(CPU_SECONDS)]
    return ChildProcess(Launch(command, memory_bytes=_MEMORY_BYTES))


@atexit.register
def _end_idle() -> None:
    while not _idle.empty():
        _idle.get().close()
