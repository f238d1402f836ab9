"""Finds the option that a reply settles on. Everything takes linear time."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sluicegate.core.scoring.matching.marked_answers import marked_answer
from sluicegate.core.text.plain_text import plain, whole_occurrences

_CONTEXT = 80
_MARKUP = re.compile(
    r"""\\(?:text(?:bf|rm)?|math(?:bf|rm))\b|\\[()\[\]]|[_`$"{}«»「」]|(?<!\d)\*+|\*+(?![\d*])"""
    r"|(?<![^\W_])'|'(?![^\W_])"
)
_ANSWER_TAG = re.compile(r"<(/?)answer>", re.IGNORECASE)
_SPACES = re.compile(r"[^\S\n]+")
_LINE_BREAKS = re.compile(r" ?\n\s*")
_BARE_LETTER = re.compile(r"[(\[]?([A-Za-z])[)\].:]{0,2}")
_LONE_LETTER = re.compile(
    r"(?<![0-9A-Za-zÀ-ɏ°'\\])(?<![A-Za-z][.-])[A-Za-z](?![0-9A-Za-zÀ-ɏ'+#]|[.-][A-Za-z]{1,3}\b|-[a-z])"
)
_LINE_LABEL = re.compile(r"(?:[-•] )?(?:[Oo]ption )?\(?([A-Za-z])(?:[).:]|$)", re.MULTILINE)

# What follows a mention, and what comes before it. These see lower case.
_GOES_ON = re.compile(
    r" (?!(?:is|was|or|and|because|since|as|seems|looks|would be|should be|must be|fits)\b)[^\W_]"
)
_CLAUSE_END = re.compile(r"[).\]:,!]| ?$| (?:or|and|because|since)\b", re.MULTILINE)
_LINE_END = re.compile(r"\)?(?:\.(?!\d)|$)", re.MULTILINE)
_RIGHT = r"(?:correct|right|best|final)"
_CALLED_RIGHT = re.compile(
    rf"[)\]]? (?:is|would be|must be) (?:(?:the|my) (?:{_RIGHT} )?answer"
    r"|(?:the )?(?:correct|right)\b|the best)"
)
_CALLED_WRONG = re.compile(
    r"[)\]]?(?: is| are|:| -)? (?:wrong|incorrect)\b|[)\]]? (?:is not|isn't|can't|cannot)\b"
)
_LEAD = r"[ \n:=(\[-]*(?:(?:option|choice|letter) [(\[]?)?(?:the |an? )?\Z"
_DECLARES = re.compile(
    rf"(?:(?<!wrong )(?<!incorrect )\b(?:answer|{_RIGHT} (?:option|choice|letter|one)|my choice)"
    r"(?: to (?:the|this|your) question)?"
    r"(?:(?: is| would be| should be| must be)(?: therefore| clearly| probably| likely)?| ?[:=\n-])"
    r"|\b(?:i|we)(?:'d|'ll| would| will)? (?:pick|choose|select|go with|say)"
    rf"|答案[是为]?|réponse(?: est)?|respuesta(?: es)?|antwort(?: ist)?){_LEAD}"
)
_DENIES = re.compile(
    rf"(?:\b(?:not|never|neither|nor|than|unlike|except|rules? out|eliminate)|n't)"
    rf"(?: be| think the answer is)?{_LEAD}"
)
_ALTERNATIVE = re.compile(
    r"[)\]]?(?: ?[,/&] ?|,? \(?(?:or|and|and/or)(?: maybe| possibly| perhaps)? | )(?:option )?\(?"
)
_LABEL_GAP = re.compile(r"[)\].:,]{0,2} ?[-(]? ?")


@dataclass(slots=True)
class _Mention:
    """A stretch of the reply that names options: one, or several in a row as in "A or B"."""

    start: int
    end: int
    positions: set[int]
    is_letter: bool


def chosen_option(reply: str, options: Sequence[str], letters: Collection[str]) -> int | None:
    """The position of the option, or `None` if the reply settles on none or on several.

    A boxed answer comes first, then the last declared one, then one that opens the reply, and then
    the only one that it names. `letters` are the capitals that stand for options.
    """
    reply = plain(reply)
    marked = marked_answer(reply)
    text = _cleaned(marked if marked and "\\boxed" in reply else reply)
    if (bare := _BARE_LETTER.fullmatch(text)) and bare[1].upper() in letters:
        return _position(bare[1])
    texts = [_cleaned(plain(option)).removesuffix(".") for option in options]
    if texts.count(text.removesuffix(".")) == 1 and text:
        return texts.index(text.removesuffix("."))
    lower = text.lower()
    mentions = [
        mention
        for mention in _joined(lower, _mentions(text, lower, texts, letters))
        if not (_follows(_DENIES, lower, mention.start) or _CALLED_WRONG.match(lower, mention.end))
    ]
    listed = _listed_labels(text)
    declared = (each for each in reversed(mentions) if _is_declared(lower, each, each.start in listed))
    opening = (each for each in mentions[:1] if each.start not in listed and _opens(lower, each))
    settled = next(declared, None) or next(opening, None)
    positions = settled.positions if settled else {p for mention in mentions for p in mention.positions}
    return min(positions) if len(positions) == 1 else None


def _cleaned(text: str) -> str:
    text = _ANSWER_TAG.sub(lambda tag: "\n" if tag[1] else "\nAnswer: ", text)
    text = text.replace("İ", "I")  # the one letter that is longer in lower case
    return _LINE_BREAKS.sub("\n", _SPACES.sub(" ", _MARKUP.sub("", text))).strip()


def _position(letter: str) -> int:
    return ord(letter.upper()) - ord("A")


def _follows(pattern: re.Pattern[str], lower: str, start: int) -> bool:
    return pattern.search(lower, max(0, start - _CONTEXT), start) is not None


def _mentions(text: str, lower: str, options: Sequence[str], letters: Collection[str]) -> Iterator[_Mention]:
    """In order, and without those inside a longer one, such as the C of the option "Vitamin C"."""
    found = [
        _Mention(letter.start(), letter.end(), {_position(letter[0])}, is_letter=True)
        for letter in _LONE_LETTER.finditer(text)
        if letter[0].upper() in letters and _names_an_option(text, lower, letter.start())
    ]
    for position, option in enumerate(options):
        if not _BARE_LETTER.fullmatch(option):
            starts = whole_occurrences(lower, option.lower())
            found += [_Mention(start, start + len(option), {position}, is_letter=False) for start in starts]
    end = 0
    for mention in sorted(found, key=lambda mention: (mention.start, -mention.end)):
        if mention.start >= end:
            end = mention.end
            yield mention


def _names_an_option(text: str, lower: str, at: int) -> bool:
    """Rather than being an article, a pronoun or a variable."""
    if text[at].islower():
        starts_line = text[max(0, at - 1) : at] in ("", "\n")
        is_label = text[at + 1 : at + 2] in ((")", ".") if starts_line else (")",))
        is_label &= not text[max(0, at - 2) : at].removesuffix("(")[-1:].isalnum()  # not f(a)
        ends_reply = text[at + 1 : at + 3] in ("", ".")
        return (
            is_label
            or ends_reply
            or bool(_CLAUSE_END.match(lower, at + 1) and _follows(_DECLARES, lower, at))
        )
    if text[at] == "I":
        return not _GOES_ON.match(text, at + 1) and not lower.startswith(
            (" was", " would", " should"), at + 1
        )
    if text[at] == "A" and _GOES_ON.match(text, at + 1) and not text[at + 2].isupper():
        return (
            text[max(0, at - 2) : at].rstrip(" ").isalpha()
        )  # an article is a capital only to start a sentence
    return True


def _joined(lower: str, mentions: Iterator[_Mention]) -> list[_Mention]:
    """With "A or B", and a letter with the text after it, as one mention."""
    joined: list[_Mention] = []
    for mention in mentions:
        if joined and _continues(lower, joined[-1], mention):
            joined[-1].end = mention.end
            joined[-1].positions |= mention.positions
        else:
            joined.append(mention)
    return joined


def _continues(lower: str, last: _Mention, mention: _Mention) -> bool:
    if _LABEL_GAP.fullmatch(lower, last.end, mention.start) and last.is_letter != mention.is_letter:
        return mention.positions == last.positions or bool(_LINE_END.match(lower, mention.end))
    is_judged = _CALLED_WRONG.match(lower, mention.end) and "," in lower[last.end : mention.start]
    return not is_judged and bool(_ALTERNATIVE.fullmatch(lower, last.end, mention.start))


def _listed_labels(text: str) -> set[int]:
    """Where the letters stand that head a list's lines, as when a reply repeats the options."""
    starts = [0, *(line_break.end() for line_break in re.finditer("\n", text))]
    labels = (_LINE_LABEL.match(text, start) for start in starts)
    return {
        label.start(1)
        for one, two in pairwise(labels)
        if one and two and one[1] != two[1]
        for label in (one, two)
    }


def _is_declared(lower: str, mention: _Mention, listed: bool) -> bool:
    return bool(_CALLED_RIGHT.match(lower, mention.end)) or (
        not listed and _follows(_DECLARES, lower, mention.start)
    )


def _opens(lower: str, mention: _Mention) -> bool:
    if lower[: mention.start] not in ("", "(", "[", "option ", "option ("):
        return False
    if mention.is_letter:
        return mention.end - mention.start > 1 or bool(_CLAUSE_END.match(lower, mention.end))
    return bool(_LINE_END.match(lower, mention.end))
