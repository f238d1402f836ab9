"""Finds guesses that have a sentence each, as in "It is Paris. It is Lyon. It is Nice." """

import re
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise

import regex

from sluicegate.matching.statements import ARTICLES, Mention, Wording
from sluicegate.matching.words import words_in

_END = re.compile(r"[.!?;]\W{0,4}\s|[\n。]")
_CAPITALISED = regex.compile(r"\b\p{Lu}\w{0,40}")
_LONGEST_GUESS = 3
_TITLES = {"mr", "mrs", "ms", "dr", "st", "mt", "jr", "sr", "prof", "gen", "rev", "vs", "lt", "col", "capt"}
_FILLERS = {"it", "that", "this", "is", "s", "was", "be", "would", "may", "might", "could", "i", "think"}
_FILLERS |= {"or", "and", "also", "else", "maybe", "perhaps", "probably", "possibly", "then", *ARTICLES}
_SECOND_THOUGHTS = {"actually", "rather", "no", "sorry"}
_OFFERS = {"or", "maybe", "also", "guess", "alternative", "alternatively"}
_PARTICLES = {"of", "de", "da", "van", "von", "la", "le"}
_COURTESIES = {"yes", "sure", "ok", "okay", "well", "hmm", "hello", "hi", "thanks", "cheers", "enjoy", "easy"}
_COURTESIES |= {"right", "correct", "true", "great", "good", "done", "indeed", "answer", "question", "final"}
_COURTESIES |= {"anything", "something", "got", "alright", "simple", "understood"}


class _Kind(Enum):
    NAME = auto()
    NUMBER = auto()
    OTHER = auto()


def has_parallel_guesses(reply: str, wording: Wording, stated: Mention, right: Collection[Mention]) -> bool:
    """Whether other sentences say the same of something else. `right` are all mentions of a right answer."""
    sentences = [*_sentences(wording)]
    own = [at for span in sentences if span.start < stated.end and stated.start < span.stop for at in span]
    if len(own) == len(wording.words):
        return False
    guesses = _Guesses(reply, wording, stated, own)
    starts = {mention.start for mention in right}
    return sum(guesses.weight(other) for other in sentences if starts.isdisjoint(other)) >= 1


class _Guesses:
    def __init__(self, reply: str, wording: Wording, stated: Mention, own: Sequence[int]) -> None:
        self._wording, self._stated, self._own = wording, stated, own
        self._own_core = self._without(own, _FILLERS | _SECOND_THOUGHTS)
        self._corrects = not _SECOND_THOUGHTS.isdisjoint(wording.leading_up_to(stated, _END))
        self._names = {word.text for word in words_in(" ".join(_CAPITALISED.findall(reply)))}

    def weight(self, sentence: range) -> float:
        """1 for a sentence that offers a rival, and a half for one that may as well describe the answer."""
        stated, wording = self._stated, self._wording
        if sentence.start < stated.start and self._corrects:
            return 0
        label = self._label(sentence)  # As in "Source: Wikipedia".
        if label not in ([], self._label(self._own)) and _OFFERS.isdisjoint(label):
            return 0
        core = self._without(sentence, _FILLERS | _SECOND_THOUGHTS)
        longest = min(max(_LONGEST_GUESS, stated.end - stated.start + 1), 2 * _LONGEST_GUESS)
        if abs(len(core) - len(self._own_core)) >= longest:
            return 0
        answer, rival = self._differing(self._own_core, core)
        is_in_its_place = any(stated.start <= at < stated.end for at in answer)
        if not (is_in_its_place and rival) or max(len(answer), len(rival)) > longest:
            return 0
        if (kind := self._kind(rival)) is not self._kind(answer) or self._is_no_offer(rival):
            return 0
        if kind is _Kind.OTHER:
            answer, _ = self._differing(self._without(self._own, ARTICLES), self._without(sentence, ARTICLES))
            return 0.5 if all(stated.start <= at < stated.end for at in answer) else 0
        if len(rival) == len(self._without(sentence, ARTICLES)) > 1:  # As in "Mars. The Red Planet."
            return 0.5
        is_bare = len(rival) == len(sentence)  # It may be a heading, or a list's number.
        ending = wording.gap_at(sentence.stop) if sentence.stop < len(wording.words) else "."
        if is_bare and kind is _Kind.NUMBER and ending.startswith(". ") and "\n" in wording.gap_at(rival[0]):
            return 0
        return 0.5 if is_bare and "." not in ending else 1

    def _label(self, sentence: Sequence[int]) -> list[str]:
        """The words before its colon."""
        end = next((n for n, at in enumerate(sentence, 1) if ":" in self._wording.gap_at(at + 1)), 0)
        return [*map(self._wording.text_at, sentence[:end])]

    def _without(self, positions: Sequence[int], left_out: Collection[str]) -> list[int]:
        return [at for at in positions if self._wording.text_at(at) not in left_out]

    def _differing(self, one: Sequence[int], other: Sequence[int]) -> tuple[list[int], list[int]]:
        """What is left of each without the words that both begin and end with."""
        text_at = self._wording.text_at
        first, second = [*one], [*other]
        for _ in range(2):
            while first and second and text_at(first[-1]) == text_at(second[-1]):
                del first[-1], second[-1]
            first.reverse()
            second.reverse()
        return first, second

    def _kind(self, positions: Sequence[int]) -> _Kind:
        words = [self._wording.words[at] for at in positions]
        if all(word.value is not None for word in words):
            return _Kind.NUMBER
        is_name = all(word.text in self._names or word.text in _PARTICLES for word in words)
        return _Kind.NAME if is_name else _Kind.OTHER

    def _is_no_offer(self, rival: Sequence[int]) -> bool:
        texts = [*map(self._wording.text_at, rival)]
        is_courtesy = any(text in _COURTESIES or text == "not" for text in texts)
        is_adverb = len(texts) == 1 and texts[0].endswith(("ously", "ainly", "ely", "arly", "ctly"))
        return is_courtesy or is_adverb or self._wording.is_denied(Mention(rival[0], rival[-1] + 1))


def _sentences(wording: Wording) -> Iterator[range]:
    def follows_an_abbreviation(at: int) -> bool:
        last = wording.text_at(at - 1)
        is_initial = len(last) == 1 and last.isascii()
        return wording.gap_at(at) == ". " and (is_initial or last in _TITLES)

    inner = range(1, len(wording.words))
    starts = (at for at in inner if _END.search(wording.gap_at(at)) and not follows_an_abbreviation(at))
    return (range(*ends) for ends in pairwise([0, *starts, len(wording.words)]))
