"""The conversation between an agent and an environment: prompts out, actions in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import orjson

from sluicegate.core.episode.environment import ANSWER, Action, ActionSpec, as_tool
from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.text.replies import UnreadableReply, find_action, read_arguments
from sluicegate.core.values import JsonObject, Message
from sluicegate.specs.agent import Agent
from sluicegate_worker.environments.types import Opening
from sluicegate_worker.episode.active_runs import ActiveRun
from sluicegate_worker.models.types import ChatRequest, Occasion, Reply

_BY_TOOL = "Act by calling one tool in each reply. Its result is your next observation."
_BY_JSON = "Each reply must be one JSON object and nothing else."
_UNPARSED = "Your reply was malformed and could not be read. Nothing was done."


@dataclass(frozen=True, slots=True)
class Requested:
    """An action that a reply asks for, or the `problem` with reading one."""

    action: Action
    call_id: str | None = None
    problem: str | None = None


class Dialogue:
    def __init__(self, agent: Agent, opening: Opening) -> None:
        self._opening = opening
        self.uses_tools = bool(opening.actions) and agent.actions == "tools"
        self._tools = [as_tool(action) for action in opening.actions] if self.uses_tools else []
        self._schema: JsonObject | None = None
        parts = [opening.instructions if agent.system_prompt is None else agent.system_prompt]
        if self.uses_tools:
            parts.append(_BY_TOOL)
        elif opening.actions:
            parts.append(_json_guide(opening))
            if agent.json_schema:
                self._schema = opening.actions[0].parameters if opening.bare else _any_action(opening.actions)
        self._system_prompt = "\n\n".join(filter(None, parts))

    def fits(self, opening: Opening) -> bool:
        ours = self._opening
        return (
            ours.actions == opening.actions
            and ours.instructions == opening.instructions
            and ours.bare == opening.bare
            and ours.served_tools == opening.served_tools
        )

    def first_messages(self, observation: Any) -> list[Message]:
        system: list[Message] = (
            [{"role": "system", "content": self._system_prompt}] if self._system_prompt else []
        )
        if self._opening.actions or not (isinstance(observation, str) or _is_chat(observation)):
            return [*system, {"role": "user", "content": _json(observation)}]
        if isinstance(observation, str):
            return [*system, {"role": "user", "content": observation}]
        return [*system, *observation]

    def request(self, messages: Sequence[Message], *, first: bool) -> ChatRequest:
        occasion: Occasion = "first_turn" if first else "later_turn"
        return ChatRequest(messages, self._tools, self._schema, occasion, bool(self._opening.actions))

    def requested_actions(self, reply: Reply) -> list[Requested]:
        """What the reply asks for. None at all means that its `failure` ends the episode."""
        if reply.unparsed and self._opening.actions:
            return [Requested(Action(""), problem=_UNPARSED)]
        if reply.message is None or reply.failure not in (None, StopReason.TRUNCATED):
            return []
        if not self._opening.actions:
            return [] if reply.failure else [Requested(Action(ANSWER, {"text": reply.text}))]
        if calls := reply.message.get("tool_calls"):
            return [_tool_request(call, reply.unreadable_calls) for call in calls]
        asked = (
            Requested(Action(""), problem="Call one of the tools.")
            if self.uses_tools
            else self._json_request(reply.text)
        )
        return [] if asked.problem and reply.failure else [asked]

    def result(self, asked: Requested, observation: Any) -> Message:
        if asked.call_id is None:
            return {"role": "user", "content": _json(observation)}
        return {"role": "tool", "tool_call_id": asked.call_id, "content": _json(observation)}

    def _json_request(self, text: str) -> Requested:
        try:
            return Requested(self._json_action(text))
        except UnreadableReply as error:
            return Requested(Action(""), problem=str(error))

    def _json_action(self, text: str) -> Action:
        if self._opening.bare:
            return Action(self._opening.actions[0].name, find_action(text, key=None))
        served = self._opening.served_tools
        # A model that was trained on OpenEnv calls a tool as the server's own schema has it.
        if served and '"call_tool"' in text and '"tool_name"' in text and "call_tool" not in served:
            call = find_action(text, key="tool_name")
            if "call_tool" in (call.get("type"), call.get("action_type")):
                given = call.get("arguments")
                arguments = read_arguments(given if isinstance(given, str) else _json(given))
                return Action(served.get(call["tool_name"], call["tool_name"]), arguments)
        arguments = find_action(text)
        name = arguments.pop("action_type")
        return Action(served.get(name, name), arguments)


_LATEST: WeakKeyDictionary[ActiveRun, Dialogue] = WeakKeyDictionary()


def dialogue_for(run: ActiveRun, opening: Opening) -> Dialogue:
    """Most runs open every episode alike, so the last one's prompt and tools serve again."""
    if (dialogue := _LATEST.get(run)) is None or not dialogue.fits(opening):
        dialogue = _LATEST[run] = Dialogue(run.spec.agent, opening)
    return dialogue


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)


def _tool_request(call: JsonObject, unreadable: dict[str, str]) -> Requested:
    if problem := unreadable.get(call["id"]):
        return Requested(Action(""), call["id"], problem)
    return Requested(
        Action(call["function"]["name"], orjson.loads(call["function"]["arguments"])), call["id"]
    )


def _json_guide(opening: Opening) -> str:
    if opening.bare:
        action = opening.actions[0]
        guide = f"{_BY_JSON} It must fit this schema: {_json(action.parameters)}"
        return "\n".join(filter(None, [action.description, guide]))
    lines = [f"- {a.name}: {a.description} Arguments: {_json(a.parameters)}" for a in opening.actions]
    return "\n".join(
        [f'{_BY_JSON} "action_type" names the action, and the other keys are its arguments.', *lines]
    )


def _any_action(actions: Sequence[ActionSpec]) -> JsonObject:
    """One flat object for all actions, since providers refuse a choice between schemas at the top."""
    variants: dict[str, list[Any]] = {}
    definitions: JsonObject = {}
    for action in actions:
        definitions |= action.parameters.get("$defs", {})
        for name, schema in action.parameters.get("properties", {}).items():
            plain = (
                {k: v for k, v in schema.items() if k != "description"}
                if isinstance(schema, dict)
                else schema
            )
            if plain not in variants.setdefault(name, []):
                variants[name].append(plain)
    variants.pop("action_type", None)
    properties = {"action_type": {"type": "string", "enum": [action.name for action in actions]}}
    properties |= {
        name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in variants.items()
    }
    whole = {
        "type": "object",
        "properties": properties,
        "required": ["action_type"],
        "additionalProperties": False,
    }
    return whole | ({"$defs": definitions} if definitions else {})
