"""The conversation between an agent and an environment: prompts out, actions in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import orjson

from sluicegate.core.episode.environment import ANSWER, REPLY, Action, ActionSpec, as_tool
from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.text.replies import UnreadableReply, find_action, read_arguments
from sluicegate.core.values import JsonObject, Message
from sluicegate.specs.agent import Agent
from sluicegate_worker.agents.tool_names import wire_names, with_wire_names
from sluicegate_worker.environments.types import Opening
from sluicegate_worker.episode.active_runs import ActiveRun
from sluicegate_worker.models.types import UNPARSED_CALL, ChatRequest, Occasion, Reply

_BY_TOOL = "Act by calling one tool in each reply. Its result is your next observation."
_BY_JSON = "Each reply must be one JSON object and nothing else."
_BY_JSON_OR_WORDS = (
    "Reply in words, or call a tool: reply with one JSON object and nothing else, and its result comes next."
)
_UNPARSED = "Your reply was malformed and could not be read. Nothing was done."


@dataclass(slots=True)
class Requested:
    """An action that a reply asks for, or the `problem` with reading one."""

    action: Action
    call_id: str | None = None
    problem: str | None = None


class Dialogue:
    def __init__(self, agent: Agent, opening: Opening) -> None:
        self._opening = opening
        self.uses_tools = bool(opening.actions) and agent.actions == "tools"
        offered = opening.actions if self.uses_tools else ()
        self._wire_names = wire_names([action.name for action in offered])
        self._true_names = {wire: name for name, wire in self._wire_names.items()}
        self.tools = [as_tool(replace(a, name=self._wire_names.get(a.name, a.name))) for a in offered]
        self._has_turns = bool(opening.actions) or opening.takes_replies
        self._schema: JsonObject | None = None
        parts = [opening.instructions if agent.system_prompt is None else agent.system_prompt]
        if self.uses_tools and not opening.takes_replies:
            parts.append(_BY_TOOL)
        elif opening.actions and not self.uses_tools:
            parts.append(_json_guide(opening))
            if agent.json_schema and not opening.takes_replies:
                self._schema = opening.actions[0].parameters if opening.bare else _any_action(opening.actions)
        self._system_prompt = "\n\n".join(filter(None, parts))

    def fits(self, opening: Opening) -> bool:
        ours = self._opening
        return (
            ours.actions == opening.actions
            and ours.instructions == opening.instructions
            and ours.bare == opening.bare
            and ours.served_tools == opening.served_tools
            and ours.takes_replies == opening.takes_replies
        )

    def first_messages(self, observation: Any) -> list[Message]:
        system: list[Message] = (
            [{"role": "system", "content": self._system_prompt}] if self._system_prompt else []
        )
        only_acts = self._opening.actions and not self._opening.takes_replies
        if only_acts or not (isinstance(observation, str) or _is_chat(observation)):
            return [*system, {"role": "user", "content": _json(observation)}]
        if isinstance(observation, str):
            return [*system, {"role": "user", "content": observation}]
        return [*system, *(with_wire_names(message, self._wire_names) for message in observation)]

    def request(self, messages: Sequence[Message], *, first: bool) -> ChatRequest:
        occasion: Occasion = "first_turn" if first else "later_turn"
        return ChatRequest(messages, self.tools, self._schema, occasion, self._has_turns)

    def requested_actions(self, reply: Reply) -> list[Requested]:
        """What the reply asks for. None at all means that its `failure` ends the episode."""
        if reply.unparsed and self._opening.actions:
            return [_unreadable(reply.written_arguments.get(UNPARSED_CALL), _UNPARSED)]
        if reply.message is None or reply.failure not in (None, StopReason.TRUNCATED):
            return []
        if not self._has_turns:
            return [] if reply.failure else [Requested(Action(ANSWER, {"text": reply.text}))]
        if calls := reply.message.get("tool_calls"):
            return [self._tool_request(call, reply) for call in calls]
        may_be_call = self._opening.actions and not self.uses_tools and '"action_type"' in reply.text
        if self._opening.takes_replies and not may_be_call:
            return [] if reply.failure else [Requested(Action(REPLY, {"text": reply.text}))]
        asked = (
            _unreadable(reply.text, "Call one of the tools.")
            if self.uses_tools
            else self._json_request(reply.text)
        )
        return [] if asked.problem and reply.failure else [asked]

    def goes_as_text(self, observation: Any) -> bool:
        return self._opening.takes_replies and isinstance(observation, str)

    def result(self, asked: Requested, observation: Any) -> Message:
        content = observation if self.goes_as_text(observation) else _json(observation)
        if asked.call_id is None:
            return {"role": "user", "content": content}
        return {"role": "tool", "tool_call_id": asked.call_id, "content": content}

    def _tool_request(self, call: JsonObject, reply: Reply) -> Requested:
        name = call["function"]["name"]
        if problem := reply.unreadable_calls.get(call["id"]):
            written = reply.written_arguments.get(call["id"])
            return _unreadable(None if written is None else f"{name} {written}", problem, call["id"])
        arguments = orjson.loads(call["function"]["arguments"])
        return _call(Action(self._true_names.get(name, name), arguments), call["id"])

    def _json_request(self, text: str) -> Requested:
        try:
            return _call(self._json_action(text))
        except UnreadableReply as error:
            return _unreadable(text, str(error))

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


def _call(action: Action, call_id: str | None = None) -> Requested:
    if action.is_reply:  # No call may pass for a reply in words.
        return _unreadable(f"{REPLY} {_json(action.arguments)}", f"There is no tool named {REPLY}.", call_id)
    return Requested(action, call_id)


def _unreadable(written: str | None, problem: str, call_id: str | None = None) -> Requested:
    return Requested(Action("", written=written), call_id, problem)


def _json_guide(opening: Opening) -> str:
    if opening.bare:
        action = opening.actions[0]
        guide = f"{_BY_JSON} It must fit this schema: {_json(action.parameters)}"
        return "\n".join(filter(None, [action.description, guide]))
    lines = [f"- {a.name}: {a.description} Arguments: {_json(a.parameters)}" for a in opening.actions]
    rule = _BY_JSON_OR_WORDS if opening.takes_replies else _BY_JSON
    return "\n".join(
        [f'{rule} "action_type" names the action, and the other keys are its arguments.', *lines]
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
