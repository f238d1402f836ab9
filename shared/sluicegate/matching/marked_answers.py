r"""Finds the answer that a reply or a worked solution marks with `\boxed{}` or `####`, or declares."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

_BOX = re.compile(r"\\(?:boxed|fbox)\s*+\{(?!\s*+\})")
_BRACE = re.compile(r"\\.|[{}]")
# Four hashes also start a Markdown heading, such as "#### Step 2" or "#### 2. Add them".
_HASHES = re.compile(
    r"""(?<!\#)\#{4}[ ]*+(?![*_]*+\d++[.):][*_]*+[ ]++\S)
    (?P<answer> (?:[*_"'(-]|\\?[$€£¥₹]){0,8}+ (?:\.?\d|\\[a-z]) [^\n\#]*+ )""",
    re.VERBOSE,
)
_DECLARATION = re.compile(
    r"""(?: (?<!wrong\ )(?<!incorrect\ ) \b answer [*_]*+ [ ]?:
          | \b (?:the|final|correct|right) [ ] answer [ ] is \b [*_]*+ :?
            (?! [ ] (?:based|correct|right|not|derived|found|from|supported|in\ the) \b )
          | \b (?: no,?[ ]wait | wait,?[ ]no | scratch[ ]that | correction(?=:) ) [,.:!]
          | <answer> )
    [*_\s]*+""",
    re.VERBOSE | re.IGNORECASE,
)
_JOINS_BOXES = re.compile(r"\b(?:or|and)\b|^[\s$]*+(?:\\\))?[,;][\s$]*+(?:\\\()?(?:\w{1,3} ?= ?)?$")
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n\s*\n")
_LONGEST_JOIN = 60
CORRECTION = re.compile(
    r"\b(?:wait|actually|correction|oops|on second thoughts?|scratch that|i (?:slipped|meant|was wrong))\b",
    re.IGNORECASE,
)
_END_OF_ANSWER = re.compile(r"\n\s*\n|</answer>", re.IGNORECASE)


def declared_answer(text: str) -> str | None:
    """The paragraph after the last "Answer:", "the answer is" or "no, wait"."""
    declaration = max(_DECLARATION.finditer(text), key=re.Match.start, default=None)
    if declaration is None:
        return None
    end = _END_OF_ANSWER.search(text, declaration.end())
    return text[declaration.end() : end.start() if end else None]


class Box(NamedTuple):
    start: int
    end: int
    text: str


def last_boxes(text: str) -> list[Box]:
    """The last box, after those that its sentence joins to it, as in "2 or 5"."""
    joined: list[Box] = []
    for box in _boxes(text):
        gap = text[joined[-1].end : box.start] if joined else ""
        if len(gap) > _LONGEST_JOIN or _SENTENCE_END.search(gap) or not _JOINS_BOXES.search(gap):
            joined = []
        joined.append(box)
    return joined


def marked_answers(text: str) -> list[str]:
    """What the last mark holds, or several boxes that are one answer."""
    boxes = last_boxes(text)
    hashes = max(_HASHES.finditer(text), key=re.Match.start, default=None)
    if hashes and not (boxes and boxes[-1].start > hashes.start()):
        return [hashes["answer"]]
    return list(dict.fromkeys(box.text for box in boxes))


def _boxes(text: str) -> Iterator[Box]:
    """Of boxes within one another, the innermost. One that is never closed runs to the end."""
    openings = [*_BOX.finditer(text)]
    for opening, following in zip_longest(openings, openings[1:]):
        depth = 1
        for brace in _BRACE.finditer(text, opening.end(), following.start() if following else len(text)):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if depth == 0:
                yield Box(opening.start(), brace.end(), text[opening.end() : brace.start()])
                break
        if depth and following is None:
            yield Box(opening.start(), len(text), text[opening.end() :])
