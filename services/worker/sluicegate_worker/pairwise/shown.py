"""What a pairwise judge sees of two episodes: the replies and their context, without the sides' names."""

from collections.abc import Sequence
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import ANSWER, REPLY
from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import EpisodeError
from sluicegate.core.values import JsonObject, Message
from sluicegate.envs.inputs import messages_in
from sluicegate.scorers.judging.images import images_given_to_app
from sluicegate.scorers.judging.transcript import SHOWN_TO_MODEL, prompts_beside
from sluicegate.store.plays.turns import Play
from sluicegate_worker.pairwise.asking import Shown

_INSTRUCTING = ("system", "developer")


def shown_pair(case: Case, baseline: Play, candidate: Play) -> Shown:
    """A side's own system prompt is left out, as the other side wasn't asked to follow it."""
    common = [*messages_in(case), *candidate.opening.messages]
    request = [m for m in baseline.opening.messages if m["role"] not in _INSTRUCTING or m in common]
    first, second = (prompts_beside(play.app_prompts, play.messages) for play in (baseline, candidate))
    shared = [message for message in first if message in second]
    own = [[message for message in prompts if message not in shared] for prompts in (first, second)]
    request = [*images_given_to_app(case, baseline.app_replies), *request]
    shown = [*map(_plain, request), *([{SHOWN_TO_MODEL: shared}] if shared else [])]
    return Shown(shown, _reply(baseline), _reply(candidate), own if any(own) else ())


def shown_control(plays: Sequence[Play], number: int) -> Shown:
    """A reply in the baseline's place, and in the candidate's a different one to another request."""
    answered = [(play.opening.messages, reply) for play in plays if (reply := _reply(play)) is not None]
    laps, start = divmod(number, max(len(answered), 1))
    for request, own in [*answered[start:], *answered[:start]]:
        ahead = [*answered[start + 1 :], *answered[: start + 1]]
        if others := [reply for asked, reply in ahead if reply != own and asked != request]:
            return Shown([*map(_plain, request)], own, others[laps % len(others)])
    raise EpisodeError(
        "no control can be made, as the baseline didn't give two different answers to different requests"
    )


def _reply(play: Play) -> Any:
    stop = play.outcome and play.outcome.detail("stop_reason")
    steps = play.steps
    if stop == StopReason.APP_ERROR or not (steps or stop == StopReason.DONE):
        return None
    said = [_plain(message) for turn in play.replies for message in turn.messages]
    while said and said[-1] == {"role": "tool"}:
        said.pop()
    if play.app_replies and (used := [s for s in steps if s.action.name not in (ANSWER, REPLY)]):
        calls = [
            {"name": s.action.name, "arguments": s.action.arguments, "result": s.observation} for s in used
        ]
        said.insert(0, {"app_tool_calls": calls})
    return said[0].get("content", "") if len(said) == 1 and "tool_calls" not in said[0] else said


def _plain(message: Message) -> JsonObject:
    """Without ids and a provider's own fields, which would give the side away."""
    content = message.get("content")
    calls = [
        {"name": function.get("name"), "arguments": function.get("arguments")}
        for call in message.get("tool_calls") or ()
        if isinstance(call, dict) and isinstance(function := call.get("function"), dict)
    ]
    plain = {"content": content.strip() if isinstance(content, str) else content, "tool_calls": calls}
    return {"role": message["role"], **{name: value for name, value in plain.items() if value}}
