"""A transcript as the pages tell it: step by step, alone or beside another."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import Any, Literal

from sluicegate.core.episode.environment import REPLY
from sluicegate.core.text.json_text import same_json
from sluicegate.core.values import JsonObject
from sluicegate.resources import EpisodeStep, ModelCall, Transcript, UnreadableCall
from sluicegate.wording.moves import ENVELOPE, Move, moves_of, parting_step
from sluicegate_api.ui.app_parts import AppPart, app_parts, model_calls_by_turn
from sluicegate_api.ui.scenes import Scene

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
    move: Move
    seen_before: Any
    scene: Scene
    app: AppPart | None = None

    @property
    def step(self) -> EpisodeStep | None:
        return self.move.step

    @property
    def has_result(self) -> bool:
        """Whether what came of it is a tool's result or a user's words, and not the state of a world."""
        return self.scene.is_conversation or self.app is not None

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
        return self.step is not None and self.move.words is not None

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
        old, new = ({k: v for k, v in side.items() if k not in ENVELOPE} for side in (self.seen_before, seen))
        error = self.step.error  # It is shown by itself.
        return [change for change in differences(old, new) if error is None or change.after != error]


def shown_steps(transcript: Transcript) -> list[ShownStep]:
    shown: list[ShownStep] = []
    seen, scene = transcript.first_observation, Scene.of(transcript)
    calls = model_calls_by_turn(transcript)
    for turn, moves in groupby(moves_of(transcript), lambda move: move.turn):
        app = transcript.app_turns[turn] if transcript.app_turns else None
        parts = app_parts(app, calls.pop(turn, [])) if app else {}
        for move in moves:
            reply = transcript.turns[turn] if move.place == (app.tool_calls if app else 0) else None
            shown.append(ShownStep(len(shown) + 1, reply, move, seen, scene, parts.get(move.place)))
            seen = move.step.observation if move.step else seen
    for turn, unfinished in calls.items():
        nothing = Move(turn, 0, step=None, words=None, deed="")
        shown.append(ShownStep(len(shown) + 1, None, nothing, seen, scene, AppPart(unfinished)))
    return shown


@dataclass(frozen=True, slots=True)
class Row:
    baseline: ShownStep | None
    candidate: ShownStep | None
    is_parting: bool = False

    @property
    def same(self) -> bool:
        return self._is_one_deed and not self.has_other_result

    @property
    def has_other_result(self) -> bool:
        """Once two sides have parted, their worlds are bound to differ, so only tools' results count."""
        old, new = self.baseline, self.candidate
        if not (old and new and self._is_one_deed):
            return False
        return old.move.result != new.move.result and (self.is_parting or old.has_result)

    @property
    def how_results_differ(self) -> str | None:
        if not (self.baseline and self.candidate and self.has_other_result):
            return None
        if self.baseline.is_reply:
            return "the user answered the same reply differently"
        for role, side in (("baseline", self.baseline), ("candidate", self.candidate)):
            if side.move.lacks_result:
                return f"the {role}'s call got no result"
        return "the same call had different results"

    @property
    def _is_one_deed(self) -> bool:
        return bool(self.baseline and self.candidate and self.baseline.move.deed == self.candidate.move.deed)


def side_by_side(
    baseline: Sequence[ShownStep], candidate: Sequence[ShownStep]
) -> tuple[list[Row], list[Row]]:
    """The steps that both begin with, and the rest, lined up so that a skipped step shows as a gap."""
    moves = [shown.move for shown in baseline], [shown.move for shown in candidate]
    shared = (parting_step(*moves) or len(baseline) + 1) - 1
    old, new = baseline[shared:], candidate[shared:]
    if old and new and (parting := Row(old[0], new[0], is_parting=True)).has_other_result:
        rest = [parting, *_aligned(old[1:], new[1:])]
    else:
        rest = _aligned(old, new)
    return [Row(*pair) for pair in zip(baseline[:shared], candidate[:shared], strict=True)], rest


def folded_count(shared: Sequence[Row]) -> int:
    """How many of the shared steps can be put away: those before the user's last message."""
    answered = [at for at, row in enumerate(shared) if row.baseline and row.baseline.move.users_answer]
    return answered[-1] if answered else len(shared)


def _aligned(old: Sequence[ShownStep], new: Sequence[ShownStep]) -> list[Row]:
    if max(len(old), len(new)) > _MOST_TO_MATCH:
        return [Row(*pair) for pair in zip_longest(old, new)]
    deeds = [shown.move.deed for shown in old], [shown.move.deed for shown in new]
    matcher = SequenceMatcher(None, *deeds, autojunk=False)
    return [row for _, i, j, k, m in matcher.get_opcodes() for row in _line_up(old[i:j], new[k:m])]


def _line_up(old: Sequence[ShownStep], new: Sequence[ShownStep]) -> Iterator[Row]:
    """Where the arguments differ, actions of the same name still belong side by side."""
    matcher = SequenceMatcher(
        None, [shown.name for shown in old], [shown.name for shown in new], autojunk=False
    )
    for _, i, j, k, m in matcher.get_opcodes():
        yield from (Row(*pair) for pair in zip_longest(old[i:j], new[k:m]))
