"""What the ways to a model have in common, and the direct one."""

import os
from typing import Any, NamedTuple, Protocol

from yarl import URL

from sluicegate.core.errors import Unusable
from sluicegate.core.values import JsonObject
from sluicegate.providers import Target
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.completions import first_choice, tokens_used
from sluicegate_worker.models.failures import CallFailed, Kind, failure_of
from sluicegate_worker.models.finishes import Finish, finish_of, stated_reason
from sluicegate_worker.models.http import Http, Response, decode, encode
from sluicegate_worker.models.redaction import Redactor
from sluicegate_worker.models.types import ChatRequest
from sluicegate_worker.models.window import REPLY_LIMITS


class Completion(NamedTuple):
    choice: JsonObject
    """In OpenAI's format, and not yet checked."""
    input_tokens: int | None
    output_tokens: int | None
    listed_cost: float | None = None


class Route(Protocol):
    redactor: Redactor

    async def send(self, agent: Agent, request: ChatRequest) -> Completion:
        """One attempt. Raises `CallFailed`."""


class DirectRoute:
    """An OpenAI-compatible server."""

    def __init__(self, target: Target, http: Http) -> None:
        assert target.base_url is not None
        base = URL(target.base_url)
        path = base.raw_path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._url = base.with_path(path, encoded=True, keep_query=True)
        self._http = http
        self._headers = {"content-type": "application/json"}
        key = read_key(target)
        if key is not None:
            self._headers["authorization"] = f"Bearer {key}"
        self.redactor = Redactor([key] if key else [])

    async def send(self, agent: Agent, request: ChatRequest) -> Completion:
        body = encode({"model": agent.model, "messages": request.messages, **options_of(agent, request)})
        response = await self._http.send("POST", self._url, self._headers, body)
        return completion_in(decode(response.body), response, agent)


def options_of(agent: Agent, request: ChatRequest) -> JsonObject:
    """Everything in a request but the model and the messages."""
    options = dict(agent.params)
    if request.settings:
        # Servers refuse a limit that comes under two names.
        replaced = REPLY_LIMITS if options.keys() & REPLY_LIMITS else ()
        options = {name: value for name, value in request.settings.items() if name not in replaced} | options
    if request.tools:
        options["tools"] = request.tools
    else:  # servers refuse these without tools
        options.pop("tool_choice", None)
        options.pop("parallel_tool_calls", None)
    if request.schema is not None and agent.json_schema:
        schema = {"name": "reply", "schema": request.schema}
        options["response_format"] = {"type": "json_schema", "json_schema": schema}
    return options


def completion_in(body: Any, response: Response, agent: Agent) -> Completion:
    """Raises `CallFailed` unless `body` is an OpenAI chat completion."""
    if response.status < 300:
        if (choice := first_choice(body)) is not None:
            return Completion(choice, *tokens_used(body))
        choices = body.get("choices") if isinstance(body, dict) else None
        choice = choices[0] if isinstance(choices, list) and choices else None
        if isinstance(choice, dict) and choice.get("error"):
            body = choice
        elif isinstance(choice, dict) and not is_error(body) and finish_of(choice) is Finish.ABORTED:
            raise CallFailed(Kind.SERVER_ERROR, f"the server broke off its reply ({stated_reason(choice)})")
        if not is_error(body):
            raise CallFailed(Kind.SERVER_ERROR, f"HTTP {response.status} without a chat completion")
    raise failure_in(body, response, agent)


def failure_in(body: Any, response: Response, agent: Agent) -> CallFailed:
    failure = failure_of(response.status, response.headers, body, agent.params)
    if response.status in (404, 405) and (url := response.url) is not None:
        # Some providers take their key in the query.
        query = {name: value for name, value in url.query.items() if name == "api-version"}
        failure.advice = f"the call went to {url.with_user(None).with_query(query)}"
    return failure


def is_error(body: Any) -> bool:
    return isinstance(body, dict) and bool(body.get("error") or body.get("object") == "error")


def read_key(target: Target) -> str | None:
    if target.api_key_env is None:
        return None
    key = os.environ.get(target.api_key_env, "").strip()
    if not key:
        raise Unusable(f"{target.model}: the variable {target.api_key_env} is not set on the worker")
    if not (key.isascii() and key.isprintable()):
        raise Unusable(f"{target.model}: the variable {target.api_key_env} holds characters that no key has")
    return key
