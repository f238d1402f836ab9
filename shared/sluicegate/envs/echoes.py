"""Matches a reply with its case's target, but gives nothing for repeating a prompt that holds the answer."""

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import Score
from sluicegate.core.text.json_text import as_text
from sluicegate.envs.columns import passages_of
from sluicegate.envs.inputs import messages_in
from sluicegate.matching.expected import alternatives
from sluicegate.matching.matches import Extraction, Match, match_answer, missed

_SHORTEST_ECHO = 30
_LONGEST_QUOTE = 200
"""In characters. To give back a passage no longer than this may be to answer with it."""


def match_reply(reply: str, case: Case, match: Match, extraction: Extraction) -> Score:
    score = match_answer(reply, case.target, match, extraction, case.metadata)
    if not score.value or match != "phrase" or len(reply) < _SHORTEST_ECHO:
        return score
    own_words = _without_echoes(reply, case)
    if own_words is None or match_answer(own_words, case.target, match, extraction, case.metadata).value:
        return score
    return missed(case.target, "the answer only repeated what the model was given")


def _without_echoes(reply: str, case: Case) -> str | None:
    """`None` if it has none."""
    text = _on_one_line(reply)
    asked = [message.get("content") for message in messages_in(case)] or [case.input]
    given = [_on_one_line(each) for each in (*asked, *passages_of(case)) if isinstance(each, str)]
    shortest = max(_SHORTEST_ECHO, *(2 * len(as_text(each)) for each in alternatives(case.target)))
    repeated = [each for each in given if each in text]
    if len(repeated) < len(given):
        shortest = max(shortest, _LONGEST_QUOTE)
    echoes = sorted((each for each in repeated if len(each) >= shortest), key=len, reverse=True)
    for echo in echoes:
        text = text.replace(echo, "\n\n")
    return text if echoes else None


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
