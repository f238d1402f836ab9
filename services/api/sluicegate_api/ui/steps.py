"""A transcript as the pages tell it: step by step, alone or beside another."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import Any, Literal

from sluicegate.core.episode.environment import ANSWER, REPLY
from sluicegate.core.gate import first_difference
from sluicegate.core.text.json_text import same_json
from sluicegate.core.values import JsonObject
from sluicegate.resources import EpisodeStep, ModelCall, Transcript, UnreadableCall
from sluicegate_api.ui.app_parts import AppPart, app_parts, model_calls_by_turn
from sluicegate_api.ui.scenes import Scene

_ENVELOPE = ("reward", "done", "metadata")
"""Keys of an OpenEnv observation that are about the step and not the world."""
_MOST_TO_MATCH = 300
"""Matching takes more than linear time, so longer trajectories are laid side by side as they are."""


@dataclass(frozen=True, slots=True)
class Difference:
    path: str
    kind: Literal["added", "removed", "changed"]
    before: Any = None
    after: Any = None


def differences(before: Any, after: Any, path: str = "") -> Iterator[Difference]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in after | before:
            inner = f"{path}.{key}" if path else key
            if key not in before:
                yield Difference(inner, "added", after=after[key])
            elif key not in after:
                yield Difference(inner, "removed", before=before[key])
            else:
                yield from differences(before[key], after[key], inner)
    elif not same_json(before, after):
        yield _list_difference(before, after, path) or Difference(path, "changed", before, after)


def _list_difference(before: Any, after: Any, path: str) -> Difference | None:
    """For a list that only gained items, or only lost some: those items."""
    if isinstance(before, list) and isinstance(after, list):
        if gained := _extra_items(before, after):
            return Difference(path, "added", after=gained)
        if lost := _extra_items(after, before):
            return Difference(path, "removed", before=lost)
    return None


def _extra_items(part: list[Any], whole: list[Any]) -> list[Any]:
    matched, extra = 0, []
    for item in whole:
        if matched < len(part) and same_json(item, part[matched]):
            matched += 1
        else:
            extra.append(item)
    return extra if matched == len(part) else []


@dataclass(frozen=True, slots=True)
class ShownStep:
    """A step, or a reply that led to none."""

    number: int
    call: ModelCall | None
    """Only on the first of a reply's steps."""
    step: EpisodeStep | None
    seen_before: Any
    scene: Scene
    app: AppPart | None = None

    @property
    def name(self) -> str:
        """Empty for an action that couldn't be read."""
        return str(self.step.action.get("action_type", "action")) if self.step else ""

    @property
    def arguments(self) -> JsonObject:
        return {k: v for k, v in self.step.action.items() if k != "action_type"} if self.step else {}

    @property
    def is_answer(self) -> bool:
        """Words, be they the one answer or a reply in a conversation."""
        return self.name in (ANSWER, REPLY) and list(self.arguments) == ["text"]

    @property
    def is_reply(self) -> bool:
        return self.name == REPLY and self.is_answer

    @property
    def unreadable(self) -> UnreadableCall | None:
        if self.step is None or self.name:
            return None
        return self.step.unreadable_call or (self.app.asked_for if self.app else None)

    @property
    def said(self) -> Any:
        """What the reply holds besides its action."""
        message = (self.call.message if self.call else None) or {}
        text = message.get("content")
        if not self.name and not self.unreadable and message.get("tool_calls"):
            return message
        if not isinstance(text, str) or self.step is None:
            return text
        if self.is_answer:
            return None if text.strip() == str(self.arguments["text"]).strip() else text
        try:
            return None if json.loads(text) == self.step.action else text
        except (ValueError, RecursionError):
            return text.strip()

    @property
    def changes(self) -> list[Difference]:
        if self.step is None or (seen := self.step.observation) is None:
            return []
        if not (isinstance(seen, dict) and isinstance(self.seen_before, dict)):
            return [] if same_json(seen, self.seen_before) else [Difference("", "added", after=seen)]
        old, new = (
            {k: v for k, v in side.items() if k not in _ENVELOPE} for side in (self.seen_before, seen)
        )
        error = self.step.error  # It is shown by itself.
        return [change for change in differences(old, new) if error is None or change.after != error]

    @property
    def key(self) -> str:
        """Equal for steps that did the same."""
        return json.dumps(self.step.action if self.step else [self.said], sort_keys=True)


def shown_steps(transcript: Transcript) -> list[ShownStep]:
    steps = {turn: list(group) for turn, group in groupby(transcript.steps, lambda step: step.turn)}
    shown: list[ShownStep] = []
    seen, scene = transcript.first_observation, Scene.of(transcript)
    calls = model_calls_by_turn(transcript)
    for turn, call in enumerate(transcript.turns):
        taken = steps.get(turn, [])
        app = transcript.app_turns[turn] if transcript.app_turns else None
        # An app's own tool calls come before its reply, and a model's steps follow from its reply.
        replied = app.tool_calls if app else 0
        parts = app_parts(app, calls.pop(turn, [])) if app else {}
        for n, step in enumerate([*taken, None] if len(taken) == replied else taken):
            reply = call if n == replied else None
            shown.append(ShownStep(len(shown) + 1, reply, step, seen, scene, parts.get(n)))
            seen = step.observation if step else seen
    for unfinished in calls.values():
        shown.append(ShownStep(len(shown) + 1, None, None, seen, scene, AppPart(unfinished)))
    return shown


@dataclass(frozen=True, slots=True)
class Row:
    baseline: ShownStep | None
    candidate: ShownStep | None

    @property
    def same(self) -> bool:
        return bool(self.baseline and self.candidate and self.baseline.key == self.candidate.key)


def side_by_side(
    baseline: Sequence[ShownStep], candidate: Sequence[ShownStep]
) -> tuple[list[Row], list[Row]]:
    """The steps that both begin with, and the rest, lined up so that a skipped step shows as a gap."""
    keys = [shown.key for shown in baseline], [shown.key for shown in candidate]
    shared = (first_difference(*keys) or len(baseline) + 1) - 1
    old, new = baseline[shared:], candidate[shared:]
    if max(len(old), len(new)) > _MOST_TO_MATCH:
        rest = [Row(*pair) for pair in zip_longest(old, new)]
    else:
        matcher = SequenceMatcher(None, keys[0][shared:], keys[1][shared:], autojunk=False)
        rest = [row for _, i, j, k, m in matcher.get_opcodes() for row in _line_up(old[i:j], new[k:m])]
    return [Row(*pair) for pair in zip(baseline[:shared], candidate[:shared], strict=True)], rest


def _line_up(old: Sequence[ShownStep], new: Sequence[ShownStep]) -> Iterator[Row]:
    """Where the arguments differ, actions of the same name still belong side by side."""
    matcher = SequenceMatcher(
        None, [shown.name for shown in old], [shown.name for shown in new], autojunk=False
    )
    for _, i, j, k, m in matcher.get_opcodes():
        yield from (Row(*pair) for pair in zip_longest(old[i:j], new[k:m]))
