"""Finds the class that a reply settles on, where the targets are a small set."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from sluicegate.core.text.plain_text import folded
from sluicegate.matching.chosen import chosen_option
from sluicegate.matching.marked_answers import declared_answer
from sluicegate.matching.statements import ARTICLES, Mention, Wording
from sluicegate.matching.words import Word, words_in

_DECORATION = "*_`\"'.! \n"
_LABELS = {"label", "class", "classification", "category", "sentiment", "verdict", "decision", "intent"}
_LABELS |= {"overall", "actually", "classify", "classified"}
_LINKS = {"is", "it", "s", "as", "this", "be", "would", "therefore", "clearly", *ARTICLES}


@lru_cache(maxsize=4_096)
def _words_of(name: str) -> tuple[Word, ...]:
    return tuple(words_in(name))


def class_key(name: str) -> str:
    """Equal for the spellings of one class, such as `Not spam` and `not_spam`, but not for `A` and `A-`."""
    bare = folded(name).strip(_DECORATION)
    words = "".join(word.text for word in _words_of(bare))
    return bare if not words or bare[0] in "<>≤≥+" or bare[-1] in "+-" else words


def distinct_classes(names: Iterable[str]) -> dict[str, str]:
    """The first spelling of each, by its key."""
    classes: dict[str, str] = {}
    for name in dict.fromkeys(names):
        classes.setdefault(class_key(name), name.strip())
    return classes


@lru_cache(maxsize=64)
def _by_key(classes: tuple[str, ...]) -> dict[str, str]:
    return distinct_classes(classes)


def bare_class(reply: str, classes: Sequence[str]) -> str | None:
    """The class, if the reply is that and no other word."""
    could_be_one = len(reply.strip()) <= 2 * max(map(len, classes), default=0) + 20
    return _by_key(tuple(classes)).get(class_key(reply)) if could_be_one else None


def settled_class(reply: str, classes: Sequence[str]) -> str | None:
    """`None` if it settles on none or on several."""
    answer = declared_answer(reply) or reply
    if (bare := bare_class(answer, classes)) is not None:
        return bare
    letters = {name.upper(): name for name in classes if len(name) == 1 and name.isascii() and name.isalpha()}
    if len(letters) == len(classes):
        position = chosen_option(reply, (), letters)
        return None if position is None else letters[chr(ord("A") + position)]
    wording = Wording(answer)
    named = _mentions(wording, answer, classes)
    stated = {mention: name for mention, name in named.items() if not wording.is_denied(mention)}
    declared = [mention for mention in stated if _is_declared(wording, mention)]
    opening = [mention for mention in stated if mention.start == 0 and wording.ends_clause(mention)]
    if sum("\n" in wording.gap_at(mention.start) and wording.ends_clause(mention) for mention in named) > 1:
        opening = []  # It goes through the classes line by line.
    deciding = declared[-1:] or opening or [*stated]
    if len({stated[mention] for mention in deciding}) != 1:
        return None
    first = deciding[0]
    if wording.is_a_guess(first) or _is_beside_another(wording, first, stated):
        return None
    return stated[first]


def _mentions(wording: Wording, reply: str, classes: Sequence[str]) -> dict[Mention, str]:
    """In order, and without those inside a longer one, such as the "spam" of "not spam"."""
    text = folded(reply)
    found = [
        (mention, name)
        for name in classes
        if class_key(name)[-1:] not in "+-" or folded(name) in text
        for mention in wording.mentions(_words_of(name))
    ]
    kept, end = {}, 0
    for mention, name in sorted(found, key=lambda each: (each[0].start, -each[0].end, -len(each[1]))):
        if mention.start >= end:
            kept[mention], end = name, mention.end
    return kept


def _is_declared(wording: Wording, mention: Mention) -> bool:
    """As in "Label: spam" and "Overall, it is positive", or alone on the last line after other words."""
    start = mention.start - 1
    while wording.text_at(start) in _LINKS and mention.start - start < 5:
        start -= 1
    ends_the_reply = mention.end == len(wording.words) and "\n\n" in wording.gap_at(mention.start)
    return ends_the_reply or (wording.text_at(start) in _LABELS and wording.ends_clause(mention))


def _is_beside_another(wording: Wording, mention: Mention, stated: dict[Mention, str]) -> bool:
    """As in "spam, ham" and "positive and negative"."""
    for other, name in stated.items():
        left, right = sorted((mention, other))
        if wording.gap_at(right.start).startswith(".") and wording.leading_up_to(left):
            continue  # The first only ends a sentence.
        between = range(left.end, right.start)
        is_next = len(between) <= 1 and all(wording.text_at(at) in ("and", "or") for at in between)
        if name != stated[mention] and is_next and wording.ends_clause(right):
            return True
    return False
