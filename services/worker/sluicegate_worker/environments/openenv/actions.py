"""What a model may do on a server, and what it is shown in return."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sluicegate.core.episode.environment import Action, ActionSpec
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.core.values import JsonObject
from sluicegate_worker.environments.openenv.schemas import portable_schema
from sluicegate_worker.environments.openenv.wire import Connection, Refusal, one_line

_PLAIN_ACTION = "act"
_BOOKKEEPING = ("reward", "done", "metadata")
_TOOL_OUTAGES = ("timeout", "transport_error")


@dataclass(frozen=True, slots=True)
class Actions:
    specs: dict[str, ActionSpec]
    tool_names: dict[str, str]
    """The server's name for each action. Empty for a plain server."""

    def payload(self, action: Action) -> JsonObject:
        if not self.tool_names:
            return action.arguments
        return {"type": "call_tool", "tool_name": self.tool_names[action.name], "arguments": action.arguments}


async def discover_actions(connection: Connection, schema: JsonObject, url: str) -> Actions:
    parameters = portable_schema(schema)
    fields = parameters["properties"]
    if fields.get("metadata", {}).get("type") == "object" and "metadata" not in parameters.get(
        "required", ()
    ):
        del fields["metadata"]  # Every OpenEnv action inherits it; it is for the caller's own notes.
    kinds = json.dumps(fields.get("type"))
    takes_tools = '"call_tool"' in kinds or '"list_tools"' in kinds
    # A tool environment may also be served with OpenEnv's base action, which has no fields.
    if takes_tools or not fields:
        if tools := await _list_tools(connection):
            return _tool_actions(tools)
        if takes_tools:
            raise Unusable(f"{url} is a tool environment, but lists no tools")
    description = parameters.pop("description", "Take one action in the environment.")
    return Actions({_PLAIN_ACTION: ActionSpec(_PLAIN_ACTION, description, parameters)}, {})


async def _list_tools(connection: Connection) -> list[JsonObject]:
    listing: object = None
    try:
        listing = (await connection.observe("step", {"type": "list_tools"})).observation
    except Refusal:
        # A server with its own subclass of the tool action refuses that step, but still speaks MCP.
        with suppress(Refusal):
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
            listing = (await connection.ask("mcp", data=request)).get("result")
    match listing:
        case {"tools": list(tools)}:
            return [tool for tool in tools if isinstance(tool, dict) and isinstance(tool.get("name"), str)]
    return []


def _tool_actions(tools: list[JsonObject]) -> Actions:
    actions = Actions({}, {})
    for tool in tools:
        # MCP allows names that providers refuse, such as `files.read`.
        name = stem = re.sub(r"[^A-Za-z0-9_-]", "_", tool["name"])[:64] or "tool"
        copies = 1
        while name in actions.specs:
            copies += 1
            name = f"{stem[:56]}_{copies}"
        schema = tool.get("input_schema") or tool.get("inputSchema")
        parameters = portable_schema(schema if isinstance(schema, dict) else {})
        actions.specs[name] = ActionSpec(name, str(tool.get("description") or ""), parameters)
        actions.tool_names[name] = tool["name"]
    return actions


def for_model(observation: JsonObject) -> Any:
    """Metadata may give the answer away, so it is shown only if the observation has nothing else."""
    shown = {key: value for key, value in observation.items() if key not in _BOOKKEEPING}
    return shown or observation.get("metadata") or {}


def read_step(observation: JsonObject) -> tuple[Any, str | None]:
    """What the model is shown after a plain action, and its mistake if the server names one."""
    error = observation.get("last_action_error")
    return for_model(observation), one_line(error) if error and isinstance(error, str) else None


def read_tool_call(observation: JsonObject, url: str) -> tuple[Any, str | None]:
    """Likewise after a tool call, whose result MCP sends three times over."""
    if "tool_name" not in observation:
        return read_step(observation)
    shown = {key: value for key, value in observation.items() if key not in (*_BOOKKEEPING, "tool_name")}
    error, result = shown.pop("error", None), shown.pop("result", None)
    if isinstance(error, dict):
        if error.get("error_type") in _TOOL_OUTAGES:
            raise EpisodeError(f"a tool of {url} failed: {one_line(error.get('message'))}")
        error = error.get("message") or error
    if isinstance(result, dict) and isinstance(result.get("content"), list):
        failed = result.get("is_error") or result.get("isError")
        result = _tool_output(result)
        error = error or (failed and (result or "the tool failed"))
    if error:
        return {"error": one_line(error), **shown}, one_line(error)
    return {"result": result, **shown}, None


def _tool_output(result: JsonObject) -> Any:
    if result.get("data") is not None:
        return result["data"]
    blocks = [block for block in result["content"] if isinstance(block, dict)]
    text = "\n".join(str(block.get("text", f"[{block.get('type')} left out]")) for block in blocks)
    return text or result.get("structured_content") or result.get("structuredContent")
