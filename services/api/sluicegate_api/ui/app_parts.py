"""Deals out what an app did in a turn among that turn's steps."""

from collections import defaultdict
from dataclasses import dataclass, field

from sluicegate.resources import AppCall, AppTurn, Transcript, UnreadableCall

NumberedCalls = list[tuple[int, AppCall]]


@dataclass(slots=True)
class AppPart:
    model_calls: NumberedCalls = field(default_factory=list)
    """Those that led to the step."""
    asked_for: UnreadableCall | None = None
    """The tool call as the model wrote it, in case it couldn't be read."""
    turn: AppTurn | None = None
    """Only with the app's reply."""


def model_calls_by_turn(transcript: Transcript) -> dict[int, NumberedCalls]:
    calls = defaultdict(list)
    for number, call in enumerate(transcript.app_calls, 1):
        calls[call.turn].append((number, call))
    return calls


def app_parts(turn: AppTurn, calls: NumberedCalls) -> dict[int, AppPart]:
    """By a step's place in the turn: one for each of the app's tool calls, then one for its reply."""
    parts = {place: AppPart() for place in range(turn.tool_calls)} | {turn.tool_calls: AppPart(turn=turn)}
    asked = [(call.message or {}).get("tool_calls") or () for _, call in calls]
    if (
        sum(map(len, asked)) != turn.tool_calls
    ):  # The app listed its tool calls itself, so their order is unknown.
        parts[turn.tool_calls].model_calls = calls
        return parts
    place = 0
    for call, tool_calls in zip(calls, asked, strict=True):
        parts[place].model_calls.append(call)
        for tool_call in tool_calls:
            parts[place].asked_for = UnreadableCall(**tool_call["function"])
            place += 1
    return parts
