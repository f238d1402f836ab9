"""What the ways to a model have in common, and the direct one."""

import os
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

from yarl import URL

from sluicegate.agents.providers import Target
from sluicegate.core.causes import key_missing
from sluicegate.core.episode.pricing import Tariff
from sluicegate.core.values import JsonObject, Message
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.completions import first_choice
from sluicegate_worker.models.failures import CallFailed, Kind, failure_of
from sluicegate_worker.models.finishes import Finish, finish_of, stated_reason
from sluicegate_worker.models.http import Http, Response, decode, encode
from sluicegate_worker.models.redaction import Redactor, declare_secret
from sluicegate_worker.models.types import ChatRequest
from sluicegate_worker.models.window import REPLY_LIMITS

ANY_SERVER = ("openai", "hosted_vllm", "litellm_proxy")
"""litellm's providers that, with a `base_url`, stand for any OpenAI-compatible server."""


class Completion(NamedTuple):
    choice: JsonObject
    """In OpenAI's format, and not yet checked."""
    usage: Any
    """In OpenAI's format."""
    body: Any
    """The whole reply as the server sent it, since a translation makes up what it lacks."""


class Route(Protocol):
    redactor: Redactor
    tariff: Tariff | None
    """The model's listed prices."""

    async def send(self, agent: Agent, request: ChatRequest) -> Completion:
        """One attempt. Raises `CallFailed`."""


class DirectRoute:
    """An OpenAI-compatible server."""

    tariff: Tariff | None = None

    def __init__(self, target: Target, http: Http) -> None:
        self._url = url_of(target, "chat/completions")
        self._http = http
        key = read_key(target)
        self._headers = {"content-type": "application/json", **bearer(key)}
        self.redactor = Redactor([key] if key else [])

    async def send(self, agent: Agent, request: ChatRequest) -> Completion:
        messages = without_developer(request.messages)
        body = encode({"model": agent.model, "messages": messages, **options_of(agent, request)})
        response = await self._http.send("POST", self._url, self._headers, body)
        return completion_in(decode(response.body), response, agent)


def url_of(target: Target, resource: str) -> URL:
    assert target.base_url is not None
    base = URL(target.base_url)
    root = base.raw_path.rstrip("/").removesuffix("/chat/completions")
    return base.with_path(f"{root}/{resource}", encoded=True, keep_query=True)


def bearer(key: str | None) -> dict[str, str]:
    return {} if key is None else {"authorization": f"Bearer {key}"}


def without_developer(messages: Sequence[Message]) -> Sequence[Message]:
    """Every server takes `system`. Many refuse `developer`, and some chat templates silently skip it."""
    if all(message.get("role") != "developer" for message in messages):
        return messages
    sent: list[Message] = []
    for message in messages:
        is_instruction = message.get("role") in ("system", "developer")
        if is_instruction and len(sent) == 1 and sent[0].get("role") == "system":
            # Some templates take only one.
            sent[0] = sent[0] | {"content": _joined(sent[0].get("content"), message.get("content"))}
        else:
            sent.append(message | {"role": "system"} if is_instruction else message)
    return sent


def _joined(*contents: Any) -> Any:
    if all(isinstance(content, str) for content in contents):
        return "\n\n".join(contents)
    parts = (
        each if isinstance(each, list) else [{"type": "text", "text": each}] for each in contents if each
    )
    return [*chain.from_iterable(parts)]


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
            return Completion(choice, body.get("usage"), body)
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
    variable = target.api_key_env
    declare_secret([variable])
    key = os.environ.get(variable, "").strip()
    if not key:
        raise key_missing(f"{target.model}: the variable {variable} is not set on the worker", variable)
    if not (key.isascii() and key.isprintable()):
        raise key_missing(
            f"{target.model}: the variable {variable} holds characters that no key has", variable
        )
    return key
