"""Finds the answer, the tool calls and the usage in an app's reply."""

from collections.abc import Iterable
from typing import Any

import orjson

from sluicegate.core.episode.environment import Action, ActionSpec
from sluicegate.core.episode.trajectory import Step
from sluicegate.core.text.json_text import MISSING, as_text, parse_path, value_at
from sluicegate.core.text.replies import UnreadableReply, read_arguments
from sluicegate.core.text.wording import shortened
from sluicegate.core.values import JsonObject, clean_json, clean_text
from sluicegate.specs.app import App
from sluicegate_worker.agents.apps.players import AppFailed

_COMPLETION = ["choices", "0", "message", "content"]
_DEEPEST = 100
_LONGEST_WRITTEN = 10_000


def as_data(text: str) -> Any:
    """The JSON that the text spells, or else the text."""
    try:
        data = orjson.loads(text)
    except orjson.JSONDecodeError:
        return text
    return data if isinstance(data, dict | list | str) and not _is_too_deep(data) else text


def is_completion(reply: Any) -> bool:
    return value_at(reply, _COMPLETION) is not MISSING


def answer_in(reply: Any, app: App) -> str:
    if app.answer is not None:
        answer = _at(reply, app.answer, "answer")
    else:
        answer = value_at(reply, _COMPLETION) if is_completion(reply) else reply
    if answer is None:
        raise AppFailed("it gave no answer", as_text(reply))
    return clean_text(as_text(answer))


def usage_in(reply: Any, app: App) -> JsonObject:
    """Empty if the app reports none."""
    usage = value_at(reply, parse_path(app.usage) if app.usage else ["usage"])
    return usage if isinstance(usage, dict) and (app.usage or is_completion(reply)) else {}


def steps_in(reply: Any, path: str) -> list[JsonObject]:
    """A path that leads nowhere fails, or a typing mistake would pass every check for a forbidden tool."""
    calls = _at(reply, path, "tool_calls") or []
    if not isinstance(calls, list):
        raise AppFailed(f"its reply has no list of tool calls at {path}", as_text(reply))
    steps = []
    for call in calls:
        call = call if isinstance(call, dict) else {"name": call}
        function = call["function"] if isinstance(call.get("function"), dict) else call
        if not isinstance(function.get("name"), str):
            raise AppFailed(f"a tool call at {path} has no `name`", as_text(reply))
        step = step_of(function["name"], function.get("arguments", function.get("args")))
        failed = {"error": as_text(call["error"])} if call.get("error") else {}
        steps.append(step | {"observation": call.get("result")} | failed)
    return steps


def step_of(name: str, arguments: Any) -> JsonObject:
    step: JsonObject = {"name": name, "arguments": {}, "observation": None}
    try:
        return step | {"arguments": read_arguments(as_text(arguments or {}))}
    except UnreadableReply as error:
        written = shortened(f"{name} {as_text(arguments)}", _LONGEST_WRITTEN)  # To tell such calls apart.
        return step | {"name": "", "arguments": {"written": written}, "error": f"{name}: {error.reason}"}


def as_step(stored: JsonObject) -> Step:
    stored = clean_json(stored)
    return Step(Action(stored["name"], stored["arguments"]), stored["observation"], error=stored.get("error"))


def actions_in(tools: Iterable[JsonObject]) -> list[ActionSpec]:
    functions = (tool["function"] for tool in tools)
    return [ActionSpec(each["name"], parameters=each.get("parameters") or {}) for each in functions]


def _at(reply: Any, path: str, setting: str) -> Any:
    if (found := value_at(reply, parse_path(path))) is MISSING:
        raise AppFailed(f"its reply has nothing at {path}, which `{setting}` names", as_text(reply))
    return found


def _is_too_deep(data: Any) -> bool:
    level = [data]
    for _ in range(_DEEPEST):
        holders = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [item for items in holders for item in items if isinstance(item, dict | list)]):
            return False
    return True
