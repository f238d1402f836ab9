"""The route to a provider that litellm knows."""

import asyncio
import os
import re
from importlib.util import find_spec
from typing import Any

import orjson
from yarl import URL

from sluicegate.agents.providers import (
    Target,
    listed_tariff,
    litellm_provider,
    load_litellm,
    unknown_provider,
)
from sluicegate.core.causes import key_missing
from sluicegate.core.errors import Unusable
from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.completions import first_choice
from sluicegate_worker.models.failures import CallFailed, Kind, failure_of
from sluicegate_worker.models.finishes import Finish, finish_of
from sluicegate_worker.models.http import Http, Response, decode, encode
from sluicegate_worker.models.litellm_transport import EXCHANGE, Exchange, Sent, install_transport
from sluicegate_worker.models.redaction import Redactor
from sluicegate_worker.models.responses_api import as_chat_completion, is_response
from sluicegate_worker.models.routes import (
    ANY_SERVER,
    Completion,
    completion_in,
    failure_in,
    is_error,
    options_of,
    read_key,
    without_developer,
)
from sluicegate_worker.models.shortcuts import SHORTCUT_PROVIDERS, Shortcut, Shortcuts, kind_of
from sluicegate_worker.models.types import ChatRequest

# The only options that litellm is shown, because it has to translate them for each provider.
_TRANSLATED = frozenset(
    {"tools", "tool_choice", "parallel_tool_calls", "response_format", "max_tokens", "max_completion_tokens"}
    | {"temperature", "top_p", "top_k", "stop", "seed", "presence_penalty", "frequency_penalty", "logit_bias"}
    | {"reasoning_effort", "thinking", "logprobs", "messages"}
)
# Where litellm doesn't know these for the model, they go as written, and the provider decides.
_PASSED_ON = frozenset({"verbosity", "service_tier"})
_THROUGH_OPENAI_SDK = ("azure", "azure_text", "text-completion-openai")
_CLOUDS = ("azure", "bedrock", "sagemaker", "vertex_ai")  # they have ways to sign in other than a key
_FINISH_FIELDS = ("stop_reason", "stopReason", "finish_reason", "done_reason")
_PRICING_FIELDS = ("speed", "service_tier")

_NO_KEY = "no-key"  # given none, litellm would take one from the environment
_PLAIN_HEADERS = ("accept", "content-type", "user-agent", "anthropic-version", "anthropic-beta")
_CREDENTIAL = re.compile(r"authorization|key|token|secret")
_SECRET_VARIABLE = re.compile(r".*(_KEY|_TOKEN|_SECRET|_PASSWORD)")


class LitellmRoute:
    def __init__(self, target: Target, http: Http) -> None:
        """Imports litellm: call it in a thread."""
        self._http = http
        self._key = read_key(target)
        self._litellm = load_litellm()
        provider = litellm_provider(target.model)
        if provider is None:
            raise Unusable(unknown_provider(target.model))
        if provider.startswith("vertex_ai") and not _has_google_auth():
            raise Unusable(
                f"{target.model}: Vertex AI needs the extra `vertex`: pip install 'sluicegate[vertex]'"
            )
        self._provider = provider
        self._reasons = self._litellm.supports_reasoning(target.model.replace("/responses/", "/"))
        self.tariff = listed_tariff(target.model)
        self._translated = _TRANSLATED | (_PASSED_ON & self._known_params(target.model))
        self._shortcuts = Shortcuts()
        self._base = None if target.base_url is None else URL(target.base_url)
        self._arguments = self._fixed_arguments(target.model)
        secrets = [self._key] if self._key else []
        if self._base is None and self._key is None:
            self._require_provider_key(target.model)
            secrets = [
                value.strip() for name, value in os.environ.items() if _SECRET_VARIABLE.fullmatch(name)
            ]
        # litellm's own errors may quote any secret. A server can echo only what `_screen` sees it being sent.
        self.redactor = self._any_secret = Redactor(secrets)
        # litellm falls back to OpenAI's key for some providers that have none of their own.
        openai_key = os.environ.get("OPENAI_API_KEY", "").strip()
        foreign = not provider.endswith("openai") and not self._key and secrets.count(openai_key) == 1
        self._foreign_key = openai_key if foreign else None

    async def send(self, agent: Agent, request: ChatRequest) -> Completion:
        messages, options = without_developer(request.messages), options_of(agent, request)
        kind = kind_of(messages, options) if self._provider in SHORTCUT_PROVIDERS else None
        if (shortcut := self._shortcuts.find(kind)) and (body := shortcut.body(messages, options)):
            return await self._send_directly(agent, shortcut, body)
        # A copy, because litellm edits what it is given.
        extra = orjson.loads(encode({"messages": messages, **options}))
        shown = {name: extra.pop(name) for name in self._translated & extra.keys()}
        exchange = Exchange(self._http, agent, self._screen, extra, self._reasons)
        result, error = await self._call_litellm(exchange, shown)
        if kind is not None and len(exchange.sent) == 1 and self._has_lasting_key(exchange.sent[0]):
            self._shortcuts.learn(kind, messages, options, exchange.sent[0])
        if exchange.failure is not None:
            raise exchange.failure
        schema_as_tool = "response_format" in shown and not request.tools
        return self._read(exchange, result, error, schema_as_tool)

    async def _send_directly(self, agent: Agent, shortcut: Shortcut, content: bytes) -> Completion:
        response = await self._http.send("POST", shortcut.url, shortcut.headers, content)
        body = decode(response.body)
        if response.status >= 300 or is_error(body):
            raise failure_in(body, response, agent)
        try:
            result = shortcut.dialect.translation(body)
        except Exception:
            raise _unreadable(response) from None
        return completion_in(_as_completion(body, result), response, agent)._replace(body=body)

    async def _call_litellm(self, exchange: Exchange, shown: JsonObject) -> tuple[Any, Exception | None]:
        token = EXCHANGE.set(exchange)
        try:
            async with asyncio.timeout(self._http.timeout_seconds):
                return await self._litellm.acompletion(**shown, **self._arguments), None
        except TimeoutError:
            raise self._http.timed_out() from None
        except Exception as error:
            return None, error
        finally:
            EXCHANGE.reset(token)

    def _read(
        self, exchange: Exchange, result: Any, error: Exception | None, schema_as_tool: bool
    ) -> Completion:
        body = exchange.body
        if isinstance(body, dict) and "choices" in body:
            # The server's own words are exact, unless litellm asked for the schema in the form of a tool.
            message = (first_choice(body) or {}).get("message") or {}
            result = result if schema_as_tool and message.get("tool_calls") else None
        elif error is not None and not is_response(body) and _malformed_by_gemini(body) is None:
            raise _failure_from(error, exchange, self._any_secret)
        if exchange.response is None and exchange.extra_params:
            raise CallFailed(Kind.UNUSABLE, f"this provider can't be sent {', '.join(exchange.extra_params)}")
        response = exchange.response or Response(200, {}, b"")
        return completion_in(_as_completion(body, result), response, exchange.agent)._replace(body=body)

    def _has_lasting_key(self, sent: Sent) -> bool:
        """A token that litellm got by signing in would run out."""
        return _credentials_in(sent.url, sent.headers) <= self._any_secret.keys

    def _fixed_arguments(self, model: str) -> JsonObject:
        arguments: JsonObject = {
            "model": model,
            "api_key": self._key,
            "timeout": self._http.timeout_seconds,
            "max_retries": 0,
            "no-log": True,
        }
        handler = install_transport()
        if self._provider not in _THROUGH_OPENAI_SDK:
            arguments["client"] = handler
        if self._base is not None:
            arguments["api_key"] = self._key or _NO_KEY
            arguments["api_base"] = str(self._base.with_query(None)).rstrip("/")
            if self._provider == "azure":
                arguments["api_version"] = self._base.query.get("api-version")
            if self._provider in ANY_SERVER:  # litellm can't know which options the model takes
                arguments["allowed_openai_params"] = ["reasoning_effort", "thinking"]
        return arguments

    def _known_params(self, model: str) -> set[str]:
        bare = model.removeprefix(f"{self._provider}/")
        return set(self._litellm.get_supported_openai_params(bare, self._provider) or ())

    def _require_provider_key(self, model: str) -> None:
        if self._provider.startswith(_CLOUDS):
            return
        found = self._litellm.validate_environment(model)
        missing = [name for name in found["missing_keys"] if _SECRET_VARIABLE.fullmatch(name)]
        if missing and not found["keys_in_environment"]:
            either = " or ".join(missing)
            raise key_missing(f"{model}: the variable {either} is not set on the worker", either)

    def _screen(self, url: URL, headers: dict[str, str]) -> dict[str, str]:
        if self._base is None:
            if self._foreign_key and headers.get("authorization") == f"Bearer {self._foreign_key}":
                raise CallFailed(
                    Kind.UNUSABLE, f"no key for {self._provider} is set; name one with api_key_env"
                )
            if (sent := _credentials_in(url, headers)) != self.redactor.keys:
                self.redactor = Redactor(sent)
            return headers
        same_server = (url.scheme, url.host, url.port) == (
            self._base.scheme,
            self._base.host,
            self._base.port,
        )
        if not same_server or not f"{url.path}/".startswith(f"{self._base.path.rstrip('/')}/"):
            raise CallFailed(Kind.UNUSABLE, "litellm would send this call outside base_url")
        own = (self._key, f"Bearer {self._key}") if self._key else ()
        return {name: value for name, value in headers.items() if name in _PLAIN_HEADERS or value in own}


def _has_google_auth() -> bool:
    return find_spec("google") is not None and find_spec("google.auth") is not None


def _as_completion(body: Any, result: Any) -> Any:
    """A reply as a chat completion. `result` is litellm's translation of it, where one is needed."""
    if is_response(body):
        return as_chat_completion(body)
    if (malformed := _malformed_by_gemini(body)) is not None:
        return malformed
    if result is None:
        return body
    translation = result.model_dump(warnings=False)
    if not isinstance(body, dict):
        return translation
    if reason := next(filter(None, map(body.get, _FINISH_FIELDS)), None):
        # litellm calls a refusal a filter, and any reason that it doesn't know `stop`.
        translation["choices"][0]["finish_reason" if reason == "refusal" else "native_finish_reason"] = reason
    if isinstance(used := body.get("usage"), dict) and translation.get("usage"):
        translation["usage"] |= {name: used[name] for name in _PRICING_FIELDS if name in used}
    return translation


def _malformed_by_gemini(body: Any) -> JsonObject | None:
    """As a chat completion. litellm raises an error for it, which would be retried."""
    match body:
        case {"candidates": [{"finishReason": reason} as candidate, *_], "usageMetadata": dict(used)}:
            choice = {"finish_reason": reason, "finish_message": candidate.get("finishMessage")}
            if finish_of(choice) is Finish.UNPARSED:
                sent, total = used.get("promptTokenCount"), used.get("totalTokenCount")
                usage = {"prompt_tokens": sent, "completion_tokens": 0, "total_tokens": total}
                return {"choices": [choice], "usage": usage}
    return None


def _credentials_in(url: URL, headers: dict[str, str]) -> set[str]:
    named = (*url.query.items(), *headers.items())
    values = (value for name, value in named if _CREDENTIAL.search(name))
    # An AWS signature is no secret, and differs for each request.
    return {value.rpartition(" ")[2] for value in values if not value.startswith("AWS4")}


def _unreadable(response: Response) -> CallFailed:
    return CallFailed(Kind.SERVER_ERROR, f"HTTP {response.status} without a reply that can be read")


def _failure_from(error: Exception, exchange: Exchange, redactor: Redactor) -> CallFailed:
    """For what went wrong inside litellm, or in a client of its own."""
    detail = redactor.text(str(error).partition("\nTraceback")[0])
    if exchange.response is not None:
        return _unreadable(exchange.response)
    status = getattr(error, "status_code", 500)
    headers = getattr(error, "litellm_response_headers", None)
    if headers:
        return failure_of(status, headers, detail, exchange.agent.params)
    # No server was asked: the cause is a setting, unless a cloud's sign-in service was slow or busy.
    return CallFailed(Kind.SERVER_ERROR if status in (408, 429, 502, 503, 504) else Kind.UNUSABLE, detail)
