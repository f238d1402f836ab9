"""One episode as text: what it was asked, what it answered, and how it ended."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from sluicegate.core.episode.trajectory import REFUSALS, StopReason
from sluicegate.core.text.conversations import readable
from sluicegate.core.text.json_text import as_text
from sluicegate.core.text.wording import count
from sluicegate.matching.choices import choices_in
from sluicegate.resources import Episode, Transcript
from sluicegate.specs.records import RunRecord
from sluicegate.stats.pairs import lacks_answer
from sluicegate.wording.moves import moves_of

_STOP_WORDS: Mapping[str | None, str] = {
    StopReason.TURN_LIMIT: "out of turns",
    StopReason.TRUNCATED: "cut off",
    StopReason.EMPTY_REPLY: "empty",
    StopReason.REFUSAL: "refused",
    StopReason.CONTENT_FILTER: "filtered",
    StopReason.CONTEXT_OVERFLOW: "too long for the context",
    StopReason.APP_ERROR: "the app failed",
}
_CAUSES: Mapping[str | None, str] = {
    StopReason.EMPTY_REPLY: "The reply was empty",
    StopReason.REFUSAL: "The model refused to answer",
    StopReason.CONTENT_FILTER: "The provider's content filter stopped the reply",
    StopReason.CONTEXT_OVERFLOW: "The prompt was too long for the model's context, so there is no reply",
}
_AFTER_A_CALL: Mapping[str | None, str] = {
    StopReason.TRUNCATED: " after its model's reply was cut off",
    StopReason.EMPTY_REPLY: " after its model's reply was empty",
    StopReason.REFUSAL: " after its model refused to answer",
    StopReason.CONTENT_FILTER: " after the provider's content filter stopped its model's reply",
    StopReason.CONTEXT_OVERFLOW: " after its prompt was too long for the model's context",
}


def stop_words(stop_reason: str | None) -> str | None:
    """A label, such as "cut off". `None` if play ended as it should, or hasn't ended."""
    return _STOP_WORDS.get(stop_reason)


def ending_of(episode: Episode, run: RunRecord) -> str | None:
    """What ended play early, and what that does to the score."""
    if episode.stop_reason == StopReason.TURN_LIMIT:
        return f"The agent hadn't finished after {count(len(episode.turns), 'turn')}, the limit of max_turns."
    if not lacks_answer(episode.stop_reason):
        return None
    cause = _cause(episode, run).rstrip(". ")
    if episode.status != "scored":
        return f"{cause}."
    if episode.stop_reason in REFUSALS and (
        met := [each.name for each in run.scorers if each.met_by_refusal]
    ):
        return (
            f"{cause}. That counts as declining for {', '.join(met)}. A gate gives any other score its worst."
        )
    if next(iter(episode.scores.values()), None) == 0:
        return f"{cause}. This scores 0."
    return f"{cause}. A gate gives this the worst score."


def _cause(episode: Episode, run: RunRecord) -> str:
    if episode.stop_reason == StopReason.TRUNCATED:
        return _cut_off(episode, run.agent_json.get("params") or {})
    last_call = episode.app_calls[-1].failure if episode.app_calls else None
    if episode.stop_reason == StopReason.EMPTY_REPLY and last_call in _AFTER_A_CALL:
        return f"The app returned nothing{_AFTER_A_CALL[last_call]}"
    if episode.stop_reason == StopReason.APP_ERROR:
        errors = [" ".join(turn.error.split()) for turn in episode.app_turns if turn.error]
        return ": ".join([f"The app failed{_AFTER_A_CALL.get(last_call, '')}", *errors[-1:]])
    return _CAUSES.get(episode.stop_reason, f"Play ended with {episode.stop_reason}")


def _cut_off(episode: Episode, params: Mapping[str, Any]) -> str:
    written = episode.turns[-1].output_tokens if episode.turns else None
    after = f" after {count(written, 'token')}" if written else ""
    for name, limit in params.items():
        if name.startswith("max_") and name.endswith("_tokens") and isinstance(limit, int):
            if written and written < limit:  # The context, or the server's own limit, may have come first.
                return f"The reply was cut off{after}, with {name} at {limit:,}"
            return f"The reply was cut off at the {name} limit of {limit:,}"
    if episode.logged is not None:
        return f"The logged reply was cut off{after}, at its limit of tokens"
    return f"The reply was cut off{after}, at the server's own limit, as no max_tokens was set"


def answer_of(transcript: Transcript) -> str | None:
    """The words that it ended on, even if they were cut off. `None` if it ended on a call, or on nothing."""
    moves = moves_of(transcript)
    return moves[-1].words if moves else None


def input_of(episode: Episode) -> str | None:
    """For a case without one, what the environment showed first."""
    given, first = episode.case.get("input"), episode.first_observation
    if given is None:
        given = first.get("goal") or first if isinstance(first, Mapping) else first
    return None if given is None else readable(given)


def target_of(episode: Episode) -> str | None:
    """A target that only points at one of the case's options has that option's text too."""
    if (target := episode.case.get("target")) is None:
        return None
    choices = choices_in(episode.case.get("metadata") or {})
    position = None if as_text(target) in choices.texts else choices.by_position(target)
    if position is None or not choices.texts:
        return as_text(target)
    return f"{ascii_uppercase[position]}. {choices.texts[position]}"
