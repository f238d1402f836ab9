"""The episode as a judge reads it: one JSON document, so that nothing in it can pose as an instruction."""

from dataclasses import dataclass
from typing import Any

from sluicegate.core.episode.environment import ANSWER, REPLY
from sluicegate.core.episode.trajectory import Trajectory
from sluicegate.core.scoring.matching.matches import is_blank
from sluicegate.core.text.json_text import as_text

_SHORTEST_CLIP = 200


@dataclass(frozen=True, slots=True)
class Transcript:
    text: str
    shortening: str | None
    """What was left out, if anything."""


def transcript_of(trajectory: Trajectory, halvings: int) -> Transcript:
    """The whole episode, or with its messages cut to half their length `halvings` times."""
    whole = messages = [*trajectory.messages, *app_doings(trajectory)]
    shortening = None
    if halvings:
        length = len(as_text(whole))
        messages = cut_down(whole, length >> halvings)
        if messages != whole:
            shortening = (
                f"The transcript was shortened from {length:,} to {len(as_text(messages)):,} characters "
                "to fit the judge's context."
            )
    document = {"transcript": messages, "stop_reason": trajectory.stop_reason}
    if not is_blank(trajectory.case.target):
        document["target"] = trajectory.case.target
    return Transcript(as_text(document), shortening)


def app_doings(trajectory: Trajectory) -> list[Any]:
    """An app's own tool calls, and what its replies hold beside the answer, such as their sources."""
    if not trajectory.app_replies:
        return []
    steps = [step for step in trajectory.steps if step.action.name not in (ANSWER, REPLY)]
    calls = [{"name": s.action.name, "arguments": s.action.arguments, "result": s.observation} for s in steps]
    data = [reply for reply in trajectory.app_replies if not isinstance(reply, str)]
    return [{name: found} for name, found in (("app_tool_calls", calls), ("app_replies", data)) if found]


def cut_down(messages: list[Any], limit: int) -> list[Any]:
    """Cut the middle out of the longest texts, then the middle messages out of the conversation."""
    longest = limit
    while len(as_text(clipped := _clipped(messages, max(longest, _SHORTEST_CLIP)))) > limit:
        if longest <= _SHORTEST_CLIP:
            return _without_middle(clipped, limit)
        longest = longest * 3 // 4
    return list(clipped)


def _without_middle(messages: list[Any], limit: int) -> list[Any]:
    each_end = max(2, len(messages) * limit // len(as_text(messages)) // 2)
    left_out = len(messages) - 2 * each_end
    if left_out <= 0:
        return messages
    return [*messages[:each_end], f"[{left_out:,} messages left out]", *messages[-each_end:]]


def _clipped(value: Any, longest: int) -> Any:
    if isinstance(value, dict):
        return {key: _clipped(item, longest) for key, item in value.items()}
    if isinstance(value, list):
        return [_clipped(item, longest) for item in value]
    if isinstance(value, str) and len(value) > longest:
        half = longest // 2
        return f"{value[:half]}[{len(value) - 2 * half:,} characters left out]{value[-half:]}"
    return value
