"""Finds where a reply names something, and whether it states it there, denies it or only guesses."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from sluicegate.matching.words import Word, words_in

ARTICLES = frozenset(("the", "a", "an"))

_REACH = 6
"""How many words away a denial or a rival is looked for."""
_LONGEST_ITEM = 3
_CLAUSE_BREAK = re.compile(r"[,;:.!?()\n—。、]| - ")
_SENTENCE_BREAK = re.compile(r"[.!?;。]\W|\n|。")
_LIST_BREAK = re.compile(r"[,;/|&\n、]")
_LIST_END = re.compile(r"[.!?:。]|\n\s*\n")
_NUMBERED = re.compile(r"[.)] [*_]*")
_DENIALS = {"not", "whether", "never", "neither", "nor", "unlike", "except", "nicht", "pas", "不", "非"}
_DENYING_PAIRS = {("rather", "than"), ("instead", "of"), ("other", "than"), ("anything", "but")}
_DENYING_PAIRS |= {("rule", "out"), ("ruled", "out"), ("no", "longer"), ("far", "from")}
_DENYING_PREFIXES = {"no", "non"}
_NEW_CLAUSE = {"but", "however", "and", "because", "since", "so", "until", "which", "who", "when", "although"}
_NOT_A_DENIAL = {"only", "just", "doubt", "more", "less", "later"}
_IS = {"is", "was", "are", "were", "s", "would", "can", "ca", "could"}
_THINKING = {"think", "believe", "sure", "say", "know", "whether", "true", "certain"}
_OTHER_PEOPLE = {"some", "many", "people", "often", "commonly", "mistakenly"}
_SUPPOSING = {"say", "think", "believe", "assume", "guess", "thought", "believed", "assumed", "claim"}
_WRONG = {"wrong", "incorrect"}
_GUESSING = {"maybe", "perhaps", "possibly", "might", "could", "alternatively"}
_SEVERAL_OFFERS = {"guesses", "options", "candidates", "answers", "possibilities"}
_OFFERING = {*_GUESSING, *_SEVERAL_OFFERS, "<1>", "among", "either", "guess"}
_OPEN_ENDS = {"more", "less", "fewer", "so", "above", "below", "over", "under", "later", "earlier"}
_SMALL_TALK = {"answer", "well", "sure", "ok", "okay", "course", "obviously", "hope", "thanks", "i", "you"}
_RENAMING = {"known", "called", "referred", "named", "aka", "simply", "specifically", "precisely"}
_A_NAMES_A_KIND = {"major", "minor", "flat", "sharp", "positive", "negative"}
_YES_OR_NO = {"yes", "no"}
_AFTER_YES_OR_NO = {"or", "and", "it", "because", "since", "as", "but", "yes", "no"}


class Mention(NamedTuple):
    """A stretch of a reply's words."""

    start: int
    end: int


class _Run:
    """Words run together, so that "dew-claw" is found as "dewclaw", and "U.S." as "US"."""

    def __init__(self, words: Sequence[Word], left_out: frozenset[str] = frozenset()) -> None:
        kept = [position for position, word in enumerate(words) if word.text not in left_out]
        edges = [0, *accumulate(len(words[position].text) for position in kept)]
        self._text = "".join(words[position].text for position in kept)
        self._starts = dict(zip(edges, kept, strict=False))
        self._ends = dict(zip(edges[1:], kept, strict=True))

    def find(self, wanted: str) -> Iterator[Mention]:
        at = self._text.find(wanted) if wanted else -1
        while at >= 0:
            if at in self._starts and at + len(wanted) in self._ends:
                yield Mention(self._starts[at], self._ends[at + len(wanted)] + 1)
            at = self._text.find(wanted, at + 1)


class Wording:
    """A reply's words. Each question about a mention takes constant time."""

    def __init__(self, reply: str) -> None:
        self.words = words_in(reply)
        self._whole, self._without_articles = _Run(self.words), _Run(self.words, ARTICLES)
        self._guesses = sum(
            word.text in _GUESSING and self.text_at(at + 1) != "not" for at, word in enumerate(self.words)
        )

    def mentions(self, wanted: Sequence[Word]) -> list[Mention]:
        texts = [word.text for word in wanted]
        if not texts or _needs_its_article(texts):
            return [*self._whole.find("".join(texts))]
        found = self._without_articles.find("".join(text for text in texts if text not in ARTICLES))
        if len(texts) == 1 and texts[0] in _YES_OR_NO:  # not the "no" of "no idea"
            return [
                each for each in found if self.ends_clause(each) or self.text_at(each.end) in _AFTER_YES_OR_NO
            ]
        return [*found]

    def text_at(self, position: int) -> str:
        return self.words[position].text if 0 <= position < len(self.words) else ""

    def gap_at(self, position: int) -> str:
        """What stands in front of a word. The reply's two ends count as line breaks."""
        return self.words[position].before if 0 < position < len(self.words) else "\n"

    def ends_clause(self, mention: Mention) -> bool:
        return _CLAUSE_BREAK.search(self.gap_at(mention.end)) is not None

    def leading_up_to(self, mention: Mention, stop: re.Pattern[str] = _CLAUSE_BREAK) -> list[str]:
        """The few words in front of it, the nearest first."""
        found = []
        for position in range(mention.start, mention.start - _REACH, -1):
            if stop.search(self.gap_at(position)):
                break
            found.append(self.text_at(position - 1))
        return found

    def following(
        self, mention: Mention, stop: re.Pattern[str] = _CLAUSE_BREAK, most: int = _REACH
    ) -> list[str]:
        found = []
        for position in range(mention.end, mention.end + most):
            if stop.search(self.gap_at(position)):
                break
            found.append(self.text_at(position))
        return found

    def is_denied(self, mention: Mention) -> bool:
        return self._follows_a_denial(mention) or self._is_called_wrong(mention) or self._is_hearsay(mention)

    def is_a_guess(self, mention: Mention) -> bool:
        """Whether it is one of several offers."""
        before = self.leading_up_to(mention, _SENTENCE_BREAK)
        after = self.following(mention, _SENTENCE_BREAK)
        if self._guesses > 1 and not _GUESSING.isdisjoint([*before[:4], *after[:2]]):
            return True
        if not _RENAMING.isdisjoint([*before, *after[:3]]):  # "also known as X or Y"
            return False
        return self._has_a_rival(mention, before, after) or self._is_listed(mention)

    def _follows_a_denial(self, mention: Mention) -> bool:
        before = self.leading_up_to(mention)
        if before and before[0] in _DENYING_PREFIXES:
            return True
        for distance, text in enumerate(before):
            if text in _NOT_A_DENIAL:
                return False
            if text in _DENIALS or (self.text_at(mention.start - distance - 2), text) in _DENYING_PAIRS:
                return True
            if text in _NEW_CLAUSE or (text in _IS and _THINKING.isdisjoint(before)):
                return False
        return False

    def _is_called_wrong(self, mention: Mention) -> bool:
        after = self.following(mention, _SENTENCE_BREAK, most=3 * _REACH)
        if "?" in self.gap_at(mention.end) or ":" in self.gap_at(mention.end):  # "Paris? No."
            answer = Mention(mention.end, mention.end + 1)
            return self.text_at(mention.end) in ("no", "false", *_WRONG) and self.ends_clause(answer)
        if len(after) < 2 or after[0] not in _IS or self.ends_clause(mention):
            return False
        is_granted = "but" in after or not _NOT_A_DENIAL.isdisjoint(after[2:3])
        return not _WRONG.isdisjoint(after[1:3]) or (after[1] == "not" and not is_granted)

    def _is_hearsay(self, mention: Mention) -> bool:
        """As in "Some say Paris, but it is Lyon"."""
        before = self.leading_up_to(mention)
        is_reported = not (_OTHER_PEOPLE.isdisjoint(before) or _SUPPOSING.isdisjoint(before))
        return is_reported and self.text_at(mention.end) in ("but", "however")

    def _has_a_rival(self, mention: Mention, before: Sequence[str], after: Sequence[str]) -> bool:
        """As in "Paris or Lyon", "Lyon or maybe Paris" and "Paris, Lyon or Nice"."""
        nearest = next((text for text in before if text not in {*ARTICLES, *_GUESSING, "in", "else"}), "")
        next_word = "" if self.text_at(mention.end + 1) in _OPEN_ENDS else self.text_at(mention.end)
        is_in_a_row = "," in self.gap_at(mention.start) + self.gap_at(mention.end) or "and" in (
            nearest,
            next_word,
        )
        if is_in_a_row and not _SEVERAL_OFFERS.isdisjoint(before):
            return True
        starts_a_list = "," in self.gap_at(mention.end) and "or" in after[1 : _LONGEST_ITEM + 1]
        return "or" in (nearest, next_word) or starts_a_list

    def _is_listed(self, mention: Mention) -> bool:
        """Whether it is an item in a bare list. Two with a comma are none, as in "Paris, France"."""
        gaps = self.gap_at(mention.start), self.gap_at(mention.end)
        if "/" in (gap.strip() for gap in gaps):
            return True
        before = self._list_breaks(range(mention.start, -1, -1))
        after = self._list_breaks(range(mention.end, len(self.words) + 1))
        if before is None or after is None:
            # After a sentence of its own, a list more often names a place or the parts of a thing.
            lead = self.leading_up_to(mention, _SENTENCE_BREAK)
            is_offered = len(lead) <= _LONGEST_ITEM or not _OFFERING.isdisjoint(lead)
            return is_offered and len(after or ()) > 1 and "in" not in lead[:1]
        breaks = [*before, *after]
        return len(breaks) > 1 or any("," not in gap for gap in breaks)

    def _list_breaks(self, edges: range) -> list[str] | None:
        """What sets apart the short items on one side of a mention. `None` if prose stands there."""
        breaks: list[str] = []
        length = 0
        for edge in edges:
            gap = self.gap_at(edge)
            if self.text_at(edge - (edges.step < 0)) == "and" and "," not in gap and not breaks:
                gap = "&"
            is_numbered = _NUMBERED.fullmatch(gap) and self.text_at(edge - 1).startswith("<")
            if edges.step > 0 and breaks and ":" in gap:  # That was no item, but the label of another fact.
                return None
            if edge in (0, len(self.words)) or (_LIST_END.search(gap) and not is_numbered):
                return breaks
            if _LIST_BREAK.search(gap):
                breaks.append(gap)
                length = 0
            elif not breaks and not is_numbered:
                return None
            length += 1
            if len(breaks) > _LONGEST_ITEM:
                return breaks
            if length > _LONGEST_ITEM or self.text_at(edge - (edges.step < 0)) in _SMALL_TALK:
                return None
        return breaks


def _needs_its_article(texts: Sequence[str]) -> bool:
    """As "vitamin A", "A minor" and "The The" do."""
    return texts[-1] in ARTICLES or (texts[0] == "a" and texts[1] in _A_NAMES_A_KIND)
