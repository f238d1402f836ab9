"""The episode as a judge reads it: one JSON document, so that nothing in it can pose as an instruction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sluicegate.core.episode.environment import ANSWER, REPLY
from sluicegate.core.episode.trajectory import Trajectory
from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import JsonObject, Message
from sluicegate.matching.matches import is_blank
from sluicegate.scorers.judging.images import images_apart, images_given_to_app

SHOWN_TO_MODEL = "app_showed_its_model"

_SHORTEST_CLIP = 200


@dataclass(frozen=True, slots=True)
class Transcript:
    text: str
    shortening: str | None
    """What was left out, if anything."""
    images: Sequence[str]
    """The URLs of those that the text numbers."""


def transcript_of(
    trajectory: Trajectory, halvings: int, *, with_target: bool = True, context: Sequence[str] = ()
) -> Transcript:
    """The whole episode, or with its messages cut to half their length `halvings` times."""
    given = images_given_to_app(trajectory.case, trajectory.app_replies)
    said, images = images_apart([*given, *trajectory.messages])
    whole = messages = [*_context_beside(context, said), *said, *app_doings(trajectory)]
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
    if with_target and not is_blank(trajectory.case.target):
        document["target"] = trajectory.case.target
    return Transcript(as_text(document), shortening, images)


def _context_beside(passages: Sequence[str], conversation: Sequence[Message]) -> list[JsonObject]:
    """Without those that a judge reads in the conversation."""
    unsaid = [text for text in passages if not any(text in _text_of(message) for message in conversation)]
    return [{"context": unsaid}] if unsaid else []


def app_doings(trajectory: Trajectory) -> list[Any]:
    """What an app showed its model, its own tool calls, and what its replies hold beside the answer."""
    if not trajectory.app_replies:
        return []
    steps = [step for step in trajectory.steps if step.action.name not in (ANSWER, REPLY)]
    calls = [{"name": s.action.name, "arguments": s.action.arguments, "result": s.observation} for s in steps]
    data = [reply for reply in trajectory.app_replies if not isinstance(reply, str)]
    prompts = prompts_beside(trajectory.app_prompts, trajectory.messages)
    doings = {SHOWN_TO_MODEL: prompts, "app_tool_calls": calls, "app_replies": data}
    return [{name: found} for name, found in doings.items() if found]


def prompts_beside(prompts: Iterable[Message], conversation: Iterable[Message]) -> list[JsonObject]:
    """The texts of an app's prompts, without those that a judge reads in the conversation."""
    said = {(message["role"], _text_of(message)) for message in conversation}
    texts = ((message["role"], _text_of(message)) for message in prompts)
    return [{"role": role, "content": text} for role, text in texts if text and (role, text) not in said]


def _text_of(message: Message) -> str:
    """An image or a file would fill the judge's context with base64."""
    content = message.get("content") or ""
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text", f"[{part.get('type')}]") if isinstance(part, dict) else part for part in parts)
    return "\n".join(map(as_text, texts))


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
