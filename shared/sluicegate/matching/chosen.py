"""Finds the option that a reply settles on. Everything takes linear time."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from sluicegate.core.text.plain_text import plain, whole_occurrences
from sluicegate.matching.marked_answers import CORRECTION, last_boxes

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
    r"|[)\]]? (?:fails|(?:does not|doesn't|won't|wouldn't) (?:fit|work|hold|apply|match)|is too"
    r"|(?:is|can be) (?:ruled out|eliminated|rejected|excluded))\b"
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
_CORRECTS = re.compile(
    r"\b(?:(?:actually|wait|no|sorry|oops|second thoughts?)[,.!:]? (?:i think )?"
    r"(?:it is|it's|it (?:should|must) be)"
    r"|actually,?|wait,|correction|i meant?|make that|(?:change|switch)(?: my answer| that| it)? to)" + _LEAD
)
_WITHDRAWS = re.compile(
    r"\b(?:wait|no|actually|hmm|sorry)[,.!]* (?:that|this|it)(?: is|'s| was)"
    r" (?:wrong|incorrect|not (?:right|correct))"
    r"|\b(?:scratch that|i take (?:that|it) back|i (?:withdraw|retract))\b"
)
_NONE_FITS = re.compile(r"\bnone of (?:these|them|the (?:options|choices|answers))\b")
_CONDITION = re.compile(r"\b(?:if|unless|otherwise|assuming)\b[^.!?\n]*\Z")
_SUPPOSES = re.compile(
    r"(?:\b(?:if(?! i had to)\b[^.!?\n]*\b(?:were|was|had|did|[a-z]{2,}ed)"
    r"|had (?:it|the|we)|otherwise)\b[^.!?\n]*\bwould"
    r"|\b(?:suppose(?<!i suppose)|(?:might|may) (?:think|say|guess)|tempting to))\b"
    r"(?:(?!\bbut\b|\bso\b)[^.!?\n])*\Z"
)
_ONLY_IF = re.compile(r"[)\]]? (?:would be [a-z ]{1,20} (?:only )?if|only if)\b")
_LINE_START = re.compile(r"^(?:[-•] )?(?:option )?[(\[]?\Z", re.MULTILINE)
_REST_OF_LINE = re.compile(r"[)\]]?\.?$", re.MULTILINE)
_LABELLED = re.compile(r"\(?[A-Z][).:] ")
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

    The last box counts, unless a declaration follows it or it only holds working. `letters` are the
    capitals that stand for options.
    """
    reply = plain(reply)
    if not (boxes := last_boxes(reply)):
        return _only(_read(reply, options, letters).positions)
    later = _read(reply[boxes[-1].end :], options, letters)
    if later.is_declared:
        return _only(later.positions)
    boxed = " or ".join(box.text for box in boxes)
    is_working = "=" in boxed and not _LABELLED.match(_cleaned(boxed))
    in_boxes = _read(boxed, options, () if is_working else letters).positions
    if in_boxes or not is_working:
        return _only(in_boxes)
    return _only(_read(f"{reply[: boxes[0].start]}…{reply[boxes[-1].end :]}", options, letters).positions)


class _Reading(NamedTuple):
    positions: set[int]
    is_declared: bool = False


def _only(positions: set[int]) -> int | None:
    return min(positions) if len(positions) == 1 else None


def _read(reply: str, options: Sequence[str], letters: Collection[str]) -> _Reading:
    """The last declared option, else one that opens the reply, else all that it doesn't rule out."""
    text = _cleaned(reply)
    if (bare := _BARE_LETTER.fullmatch(text)) and bare[1].upper() in letters:
        return _Reading({_position(bare[1])})
    texts = [_cleaned(plain(option)).removesuffix(".") for option in options]
    if texts.count(text.removesuffix(".")) == 1 and text:
        return _Reading({texts.index(text.removesuffix("."))})
    lower = text.lower()
    named = _joined(lower, _mentions(text, lower, texts, letters))
    mentions = [each for each in named if not (_is_rejected(lower, each) or _is_supposed(lower, each))]
    listed = _listed_labels(text) | _listed_texts(lower, named)
    declared = [each for each in mentions if _is_declared(lower, each, each.start in listed)]
    outright = [each for each in declared if not _follows(_CONDITION, lower, each.start)]
    opening = [each for each in mentions[:1] if each.start not in listed and _opens(lower, each)]
    if not (settled := outright or declared or opening):
        is_refused = bool(mentions) and _NONE_FITS.search(lower, mentions[-1].end)
        return _Reading(set() if is_refused else {p for mention in mentions for p in mention.positions})
    return _Reading(
        set() if _is_withdrawn(lower, settled[-1], named) else settled[-1].positions, bool(declared)
    )


def _is_rejected(lower: str, mention: _Mention) -> bool:
    return _follows(_DENIES, lower, mention.start) or bool(_CALLED_WRONG.match(lower, mention.end))


def _is_supposed(lower: str, mention: _Mention) -> bool:
    return _follows(_SUPPOSES, lower, mention.start) or bool(_ONLY_IF.match(lower, mention.end))


def _is_withdrawn(lower: str, settled: _Mention, named: Sequence[_Mention]) -> bool:
    """By "Wait, that is wrong" before any other option comes up, or by ruling it out after a correction."""
    later = [mention for mention in named if mention.start > settled.start]
    if _WITHDRAWS.search(lower, settled.end, later[0].start if later else len(lower)):
        return True
    correction = CORRECTION.search(lower, settled.end)
    again = [mention for mention in later if mention.positions == settled.positions]
    return bool(
        correction and again and again[-1].start > correction.start() and _is_rejected(lower, again[-1])
    )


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


def _listed_texts(lower: str, named: Sequence[_Mention]) -> set[int]:
    """Where the options stand that fill lines in a row."""
    alone = [mention for mention in named if _fills_its_line(lower, mention)]
    rows = (pair for pair in pairwise(alone) if pair[1].start - pair[0].end <= 3)
    return {mention.start for pair in rows if pair[0].positions != pair[1].positions for mention in pair}


def _fills_its_line(lower: str, mention: _Mention) -> bool:
    return _follows(_LINE_START, lower, mention.start) and bool(_REST_OF_LINE.match(lower, mention.end))


def _is_declared(lower: str, mention: _Mention, listed: bool) -> bool:
    if _CALLED_RIGHT.match(lower, mention.end):
        return True
    is_last_line = len(lower) - mention.end <= 2 and _fills_its_line(lower, mention)
    is_correction = _follows(_CORRECTS, lower, mention.start) and _CLAUSE_END.match(lower, mention.end)
    return not listed and bool(is_last_line or is_correction or _follows(_DECLARES, lower, mention.start))


def _opens(lower: str, mention: _Mention) -> bool:
    if lower[: mention.start] not in ("", "(", "[", "option ", "option ("):
        return False
    if mention.is_letter:
        return mention.end - mention.start > 1 or bool(_CLAUSE_END.match(lower, mention.end))
    return bool(_LINE_END.match(lower, mention.end))
