"""A transcript's steps as every view numbers and compares them."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from sluicegate.core.episode.environment import ANSWER, REPLY
from sluicegate.core.text.json_text import as_text
from sluicegate.resources import EpisodeStep, ModelCall, Transcript
from sluicegate.stats import first_difference

ENVELOPE = ("reward", "done", "metadata")
"""Keys of an OpenEnv observation that are about the step and not the world."""


class Move(NamedTuple):
    """A step, or a reply that led to none."""

    turn: int
    place: int
    """Among the moves of its turn."""
    step: EpisodeStep | None
    words: str | None
    """What was said, unless it is a call."""
    deed: str
    """Equal for moves that did the same."""
    result: str = ""
    """Equal for moves that had the same effect."""

    @property
    def lacks_result(self) -> bool:
        """A call whose result never came, as when an app failed while it ran the tool."""
        return (
            self.step is not None
            and self.words is None
            and self.step.observation is None
            and not self.step.error
        )

    @property
    def users_answer(self) -> str | None:
        """In a conversation, what the user said to these words."""
        is_reply = self.step and self.words is not None and self.step.action["action_type"] == REPLY
        return as_text(self.step.observation) if is_reply and self.step and self.step.observation else None


def moves_of(transcript: Transcript) -> list[Move]:
    """An app's own tool calls come before its reply, and a model's steps follow from its reply."""
    steps = {turn: list(group) for turn, group in groupby(transcript.steps, lambda step: step.turn)}
    has_results = transcript.is_conversation or bool(transcript.app_turns)
    moves, seen = [], transcript.first_observation
    for turn, call in enumerate(transcript.turns):
        taken = steps.get(turn, [])
        app = transcript.app_turns[turn] if transcript.app_turns else None
        own_calls = app.tool_calls if app else 0
        for place, step in enumerate(taken):
            words = None if place < own_calls else _words(step)
            effect = step.observation if has_results else _effect(step.observation, seen)
            deed = [step.action, step.unreadable_call and step.unreadable_call.model_dump()]
            moves.append(Move(turn, place, step, words, _key(deed), _key([effect, step.error])))
            seen = step.observation
        if len(taken) == own_calls:
            moves.append(_without_a_step(turn, own_calls, call, app.error if app else None))
    return moves


def parting_step(baseline: Sequence[Move], candidate: Sequence[Move]) -> int | None:
    """The first, counted from 1, at which they did something else, or the same had another result."""
    return first_difference(*([(move.deed, move.result) for move in side] for side in (baseline, candidate)))


def news(now: Any, before: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """What an observation has that the one before it didn't, each with its path."""
    if path and now == before:
        return
    if isinstance(now, dict) and now:
        earlier = before if isinstance(before, dict) else {}
        for key, value in now.items():
            yield from news(value, earlier.get(key), f"{path}.{key}" if path else key)
    elif path or now is not None:
        yield path, now


def _words(step: EpisodeStep) -> str | None:
    is_said = step.action.get("action_type") in (ANSWER, REPLY) and step.action.keys() == {
        "action_type",
        "text",
    }
    return as_text(step.action["text"]) if is_said else None


def _effect(observation: Any, before: Any) -> dict[str, Any]:
    """Only what changed, as a world may differ from the start in something idle, such as an id."""
    if isinstance(observation, dict):
        observation = {key: value for key, value in observation.items() if key not in ENVELOPE}
    return dict(news(observation, before))


def _without_a_step(turn: int, place: int, call: ModelCall, app_error: str | None) -> Move:
    content = (call.message or {}).get("content")
    words = None if content is None or app_error else as_text(content)
    return Move(turn, place, None, words, _key([None, words, call.failure, app_error]))


def _key(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
