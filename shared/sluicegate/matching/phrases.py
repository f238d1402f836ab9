"""Whether a reply states a short target, alone or in a sentence."""

import re
from collections.abc import Sequence

from sluicegate.core.text.plain_text import folded, undecorated, whole_occurrences
from sluicegate.matching.marked_answers import declared_answer
from sluicegate.matching.parallel_guesses import has_parallel_guesses
from sluicegate.matching.statements import ARTICLES, Mention, Wording
from sluicegate.matching.words import Word, words_in

_SHORTEST_STEM = 5
_OPERATOR = re.compile(r"[=<>^\\]|[\w)] ?[+*] ?[\w(]|\b[a-z] ?- ?\d|\d ?- ?[a-z]\b")
_SPACED_SIGN = re.compile(r"\s*([^\w\s])\s*")
_CODE = re.compile(r"[\w.+-]++@[\w.-]++|(?=\S*\d)[a-z\d]++(?:[._-][a-z\d]++)++")
"""An address, a version or a reference such as INV-100."""


def states_phrase(reply: str, alternatives: Sequence[str]) -> bool:
    if undecorated(reply) in map(undecorated, alternatives):
        return True
    answer = declared_answer(reply) or reply
    wording = Wording(answer)
    mentions: set[Mention] = set()
    for target in alternatives:
        if _is_only_part_of_a_code(answer, target):
            continue
        wanted = words_in(target)
        if wanted and not _OPERATOR.search(target):
            mentions.update(wording.mentions(wanted), wording.mentions(_in_the_other_number(wanted)))
        elif _has_signs(answer, target):
            if not wanted:
                return True
            mentions.update(wording.mentions(wanted))
    stated = (mention for mention in _joined(wording, mentions) if not wording.is_denied(mention))
    # Going on to discuss each of its guesses doesn't settle on one.
    first = next(stated, None)
    if first is None or wording.is_a_guess(first):
        return False
    return not has_parallel_guesses(answer, wording, first, mentions)


def _is_only_part_of_a_code(reply: str, target: str) -> bool:
    """As INV-100 is in INV-100-2, and 3.11 in 3.11.2. Words may be added, as in "COVID-19-related"."""
    code = folded(target)
    if not _CODE.fullmatch(code) or code not in (text := folded(reply)):
        return False
    if "@" in code:
        alone = rf"(?<![a-z\d])(?<![a-z\d][._+-]){re.escape(code)}(?![._-]?[a-z\d])"
    else:
        letter = r"|[a-rt-z]\b" if code[0].isalpha() else ""  # After a number, it would be a unit.
        alone = rf"(?<!\d[._-]){re.escape(code)}(?![._-](?!0\b)\d{letter})"
    return re.search(alone, text) is None


def _in_the_other_number(wanted: Sequence[Word]) -> list[Word]:
    """The plural for a singular, and the reverse. A short word more often becomes another word that way."""
    *first, last = wanted
    stem = last.text.removesuffix("s")
    if len(stem) < _SHORTEST_STEM or not (stem.isascii() and stem.isalpha()) or stem.endswith("s"):
        return [*wanted]
    return [*first, last._replace(text=f"{stem}s" if stem == last.text else stem)]


def _has_signs(reply: str, target: str) -> bool:
    """In a formula or an emoji, the signs are the answer."""
    text, wanted = (_SPACED_SIGN.sub(r"\1", folded(each)) for each in (reply, target))
    return next(whole_occurrences(text, wanted), None) is not None


def _joined(wording: Wording, mentions: set[Mention]) -> list[Mention]:
    """In order, and with neighbours as one: "Burma or Myanmar" is no guess where both are right."""
    joined: list[Mention] = []
    for mention in sorted(mentions):
        between = range(joined[-1].end, mention.start) if joined else None
        if between is not None and all(wording.text_at(at) in ("or", *ARTICLES) for at in between):
            joined[-1] = Mention(joined[-1].start, max(joined[-1].end, mention.end))
        else:
            joined.append(mention)
    return joined
