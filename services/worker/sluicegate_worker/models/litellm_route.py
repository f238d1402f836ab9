"""Every provider that isn't called directly."""

import asyncio
import functools
import os
import re
from importlib.util import find_spec
from typing import Any

import httpx
import orjson
from yarl import URL

from sluicegate.core.errors import Unusable
from sluicegate.core.values import JsonObject
from sluicegate.providers import Target, listed_price, litellm_provider, load_litellm, unknown_provider
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.completions import first_choice
from sluicegate_worker.models.failures import CallFailed, Kind, failure_of
from sluicegate_worker.models.finishes import Finish, finish_of
from sluicegate_worker.models.http import Http, Response, encode
from sluicegate_worker.models.litellm_transport import EXCHANGE, Exchange, Transport
from sluicegate_worker.models.redaction import Redactor
from sluicegate_worker.models.routes import Completion, completion_in, options_of, read_key
from sluicegate_worker.models.types import ChatRequest

# The only options that litellm is shown, because it has to translate them for each provider.
_TRANSLATED = frozenset(
    {"tools", "tool_choice", "parallel_tool_calls", "response_format", "max_tokens", "max_completion_tokens"}
    | {"temperature", "top_p", "top_k", "stop", "seed", "presence_penalty", "frequency_penalty", "logit_bias"}
    | {"reasoning_effort", "thinking", "verbosity", "service_tier"}
)
# These stand for any server, so litellm can't know which options the model takes.
_ANY_SERVER = ("openai", "hosted_vllm", "litellm_proxy")
_THROUGH_OPENAI_SDK = ("azure", "azure_text", "text-completion-openai")
_CLOUDS = ("azure", "bedrock", "sagemaker", "vertex_ai")  # they have ways to sign in other than a key
_FINISH_FIELDS = ("stop_reason", "stopReason", "finish_reason", "done_reason")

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
        self._price = listed_price(target.model)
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
        # A copy, because litellm edits what it is given.
        options = orjson.loads(encode({"messages": request.messages, **options_of(agent, request)}))
        messages = options.pop("messages")
        translated = {name: options.pop(name) for name in _TRANSLATED & options.keys()}
        exchange = Exchange(self._http, agent, self._screen, options)
        result = error = None
        token = EXCHANGE.set(exchange)
        try:
            async with asyncio.timeout(self._http.timeout_seconds):
                result = await self._litellm.acompletion(messages=messages, **translated, **self._arguments)
        except TimeoutError:
            raise self._http.timed_out() from None
        except Exception as raised:
            error = raised
        finally:
            EXCHANGE.reset(token)
        if exchange.failure is not None:
            raise exchange.failure
        completion = self._read(exchange, request, result, error)
        return completion._replace(listed_cost=self._cost_of(completion, result))

    def _read(
        self, exchange: Exchange, request: ChatRequest, result: Any, error: Exception | None
    ) -> Completion:
        response, body = exchange.response, exchange.body
        if response is not None and isinstance(body, dict) and "choices" in body:
            # The server's own words are exact, unless litellm asked for the schema in the form of a tool.
            message = (first_choice(body) or {}).get("message") or {}
            if result is None or request.tools or not (request.schema and message.get("tool_calls")):
                return completion_in(body, response, exchange.agent)
        if error is not None:
            if (malformed := _malformed_by_gemini(body)) is not None:
                return completion_in(malformed, Response(200, {}, b""), exchange.agent)
            raise _failure_from(error, exchange, self._any_secret)
        if response is None and exchange.extra_params:
            raise CallFailed(Kind.UNUSABLE, f"this provider can't be sent {', '.join(exchange.extra_params)}")
        translation = result.model_dump(warnings=False)
        if isinstance(body, dict) and (reason := next(filter(None, map(body.get, _FINISH_FIELDS)), None)):
            # litellm calls a refusal a filter, and any reason that it doesn't know `stop`.
            field = "finish_reason" if reason == "refusal" else "native_finish_reason"
            translation["choices"][0][field] = reason
        return completion_in(translation, Response(200, {}, b""), exchange.agent)

    def _cost_of(self, completion: Completion, result: Any) -> float | None:
        if self._price is None or completion.input_tokens is None or completion.output_tokens is None:
            return None
        # litellm's documented place for its own figure, which knows about cached tokens and price tiers.
        exact = None if result is None else result._hidden_params.get("response_cost")
        if not exact:
            return self._price.of(completion.input_tokens, completion.output_tokens)
        uncounted = max(0, completion.output_tokens - result.usage.completion_tokens)
        return float(exact) + self._price.of(0, uncounted)

    def _fixed_arguments(self, model: str) -> JsonObject:
        arguments: JsonObject = {
            "model": model,
            "api_key": self._key,
            "timeout": self._http.timeout_seconds,
            "max_retries": 0,
            "no-log": True,
        }
        handler = _install_transport()
        if self._provider not in _THROUGH_OPENAI_SDK:
            arguments["client"] = handler
        if self._base is not None:
            arguments["api_key"] = self._key or _NO_KEY
            arguments["api_base"] = str(self._base.with_query(None)).rstrip("/")
            if self._provider == "azure":
                arguments["api_version"] = self._base.query.get("api-version")
            if self._provider in _ANY_SERVER:
                arguments["allowed_openai_params"] = ["reasoning_effort", "thinking", "verbosity"]
        return arguments

    def _require_provider_key(self, model: str) -> None:
        if self._provider.startswith(_CLOUDS):
            return
        found = self._litellm.validate_environment(model)
        missing = [name for name in found["missing_keys"] if _SECRET_VARIABLE.fullmatch(name)]
        if missing and not found["keys_in_environment"]:
            raise Unusable(f"{model}: the variable {' or '.join(missing)} is not set on the worker")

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


def _malformed_by_gemini(body: Any) -> JsonObject | None:
    """As a chat completion. litellm raises an error for it, which would be retried."""
    match body:
        case {"candidates": [{"finishReason": reason}, *_], "usageMetadata": dict(used)}:
            choice = {"finish_reason": reason}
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


def _failure_from(error: Exception, exchange: Exchange, redactor: Redactor) -> CallFailed:
    """For what went wrong inside litellm, or in a client of its own."""
    detail = redactor.text(str(error).partition("\nTraceback")[0])
    if exchange.response is not None:
        return CallFailed(
            Kind.SERVER_ERROR, f"HTTP {exchange.response.status} without a reply that can be read"
        )
    status = getattr(error, "status_code", 500)
    headers = getattr(error, "litellm_response_headers", None)
    if headers:
        return failure_of(status, headers, detail, exchange.agent.params)
    # No server was asked: the cause is a setting, unless a cloud's sign-in service was slow or busy.
    return CallFailed(Kind.SERVER_ERROR if status in (408, 429, 502, 503, 504) else Kind.UNUSABLE, detail)


@functools.cache
def _install_transport() -> Any:
    """Give the client to litellm's openai SDK, and return it wrapped as the other providers take it."""
    litellm = load_litellm()
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    litellm.aclient_session = httpx.AsyncClient(transport=Transport(), trust_env=False)
    return AsyncHTTPHandler(client=litellm.aclient_session, follow_redirects=False)
