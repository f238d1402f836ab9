"""The one way to call a model: finds the route, keeps to the limits, retries, and prices the reply."""

import asyncio
import hashlib
import os
import time
from dataclasses import dataclass

from redis.asyncio import Redis

from sluicegate.config import Config, Endpoint
from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import EpisodeError, InvalidInput, Unusable
from sluicegate.core.text.replies import UnreadableReply
from sluicegate.core.values import clean_text
from sluicegate.providers import Target, check_agent, scripted_name, stated_price, target_of
from sluicegate.settings import Settings
from sluicegate.specs.agent import Agent
from sluicegate.telemetry.metrics import MODEL_RETRIES
from sluicegate.waits import WaitReporter
from sluicegate_worker.models.completions import read_reply
from sluicegate_worker.models.failures import CallFailed, Kind
from sluicegate_worker.models.http import Http, encode
from sluicegate_worker.models.limits import Limiter
from sluicegate_worker.models.retries import Retries, RetryPolicy, wait_to_retry
from sluicegate_worker.models.routes import Completion, DirectRoute, Route
from sluicegate_worker.models.scripted import scripted_reply
from sluicegate_worker.models.types import ChatRequest, Reply, Spend
from sluicegate_worker.runtime.slots import Waiter

_MOST_LINES = 1000
_LONGEST_DETAIL = 400
_BYTES_PER_TOKEN = 4


@dataclass(slots=True)
class _Line:
    """Everything that is the same for each call to one model."""

    label: str
    route: Route
    limiter: Limiter
    key_advice: str
    usual_output_tokens: float = 256


class Models:
    def __init__(
        self, settings: Settings, config: Config, redis: Redis, policy: RetryPolicy | None = None
    ) -> None:
        self._config = config
        self._redis = redis
        self.waits = WaitReporter(redis)
        self._lease_seconds = settings.lease_seconds
        self._policy = policy or RetryPolicy()
        self._http = Http(settings.call_timeout_seconds)
        self._lines: dict[tuple[str | None, ...], _Line] = {}
        self._limiters: dict[str, Limiter] = {}
        self._loading_litellm = asyncio.Lock()

    async def complete(self, agent: Agent, request: ChatRequest, waiter: Waiter) -> Reply:
        """Raises `EpisodeError`, `Unusable` if no call to this model can work, and what `waiter` raises."""
        if (name := scripted_name(agent)) is not None:
            await waiter.wait(0)
            self._check(agent)
            return scripted_reply(name, request)
        key = (agent.model, agent.base_url, agent.endpoint, agent.api_key_env, agent.via)
        line = self._lines.get(key) or await self._open(key, agent)
        retries = None
        while True:
            outcome, took = await self._attempt(line, agent, request, waiter)
            if isinstance(outcome, Reply):
                return outcome
            if (overflow := outcome.overflow) is not None:
                if overflow.blames_setting(request.occasion):
                    raise Unusable(_described(line, outcome, overflow.advice))
                return Reply(None, failure=StopReason.CONTEXT_OVERFLOW)
            if outcome.kind is Kind.UNPARSED:
                return Reply.not_parsed(_safe_detail(line, outcome))
            if outcome.kind is Kind.FILTERED:
                return Reply({"role": "assistant", "content": ""}, failure=StopReason.CONTENT_FILTER)
            retries = retries or Retries(self._policy)
            delay = self._delay_or_raise(line, outcome, took, retries)
            MODEL_RETRIES.labels(outcome.kind.value).inc()
            await wait_to_retry(waiter, delay, _described(line, outcome, None))

    async def close(self) -> None:
        await asyncio.gather(*(limiter.close() for limiter in self._limiters.values()))
        await self._http.close()

    async def _attempt(
        self, line: _Line, agent: Agent, request: ChatRequest, waiter: Waiter
    ) -> tuple[Reply | CallFailed, float]:
        """A failure is returned, so that no error raised later is chained to one that holds a key."""
        expected = _expected_tokens(line, request) if line.limiter.counts_tokens else 0
        await line.limiter.acquire(expected, waiter)
        began = time.monotonic()
        answered, throttled, used = False, False, expected
        try:
            completion = await line.route.send(agent, request)
            answered = True
            if expected and completion.input_tokens is not None and completion.output_tokens is not None:
                used = completion.input_tokens + completion.output_tokens
                line.usual_output_tokens += (completion.output_tokens - line.usual_output_tokens) / 4
            took = time.monotonic() - began
            spend = self._spend(agent, completion, took)
            return read_reply(completion.choice, request, spend, line.route.redactor), took
        except (RecursionError, UnreadableReply):
            return CallFailed(Kind.REJECTED, "the reply is nested too deeply"), 0
        except CallFailed as failure:
            throttled = failure.kind is Kind.THROTTLED
            used = expected if failure.kind is Kind.TIMEOUT else 0
            return failure, time.monotonic() - began
        finally:
            line.limiter.release(answered=answered, throttled=throttled, token_correction=used - expected)

    def _spend(self, agent: Agent, completion: Completion, seconds: float) -> Spend:
        _, sent, received, cost = completion
        if (price := stated_price(agent, self._config)) is not None:
            cost = None if sent is None or received is None else price.of(sent, received)
        return Spend(sent, received, cost, seconds * 1000)

    def _delay_or_raise(self, line: _Line, failure: CallFailed, took: float, retries: Retries) -> float:
        worked = time.monotonic() - line.limiter.answered_at < self._policy.patience_seconds
        final = failure.kind in (Kind.UNUSABLE, Kind.REJECTED)
        if not final and (delay := retries.delay_after(failure, took, server_worked=worked)) is not None:
            return delay
        advice = failure.advice or (line.key_advice if failure.status in (401, 403) else None)
        message = _described(line, failure, advice if final else f"gave up after {retries.failures} attempts")
        unusable = failure.kind is Kind.UNUSABLE or (failure.kind is Kind.UNREACHABLE and not worked)
        raise (Unusable if unusable else EpisodeError)(message)

    def _check(self, agent: Agent) -> None:
        """The API has checked too, but its config may not be this worker's."""
        try:
            check_agent(agent, self._config, field="agent")
        except InvalidInput as error:
            raise Unusable(error.message) from None

    async def _open(self, key: tuple[str | None, ...], agent: Agent) -> _Line:
        self._check(agent)
        target = target_of(agent, self._config)
        if not target.through_litellm:
            return self._add(key, agent, target, DirectRoute(target, self._http))
        async with self._loading_litellm:
            if key in self._lines:
                return self._lines[key]
            return self._add(key, agent, target, await asyncio.to_thread(_litellm_route, target, self._http))

    def _add(self, key: tuple[str | None, ...], agent: Agent, target: Target, route: Route) -> _Line:
        if len(self._lines) >= _MOST_LINES:  # callers choose the names
            self._lines.clear()
            self._limiters = {
                name: limiter
                for name, limiter in self._limiters.items()
                if name in self._config.endpoints or not limiter.idle
            }
        # Providers throttle each model and key apart, and one run's 429s shouldn't slow another's model.
        unnamed = hashlib.sha256(encode([target.base_url, target.model, target.api_key_env])).hexdigest()
        name = agent.endpoint or f"~{unnamed[:16]}"
        if name not in self._limiters:
            limits = self._config.endpoints.get(name) or Endpoint()
            self._limiters[name] = Limiter(name, limits, self._redis, self._lease_seconds)
        place = f"endpoint {agent.endpoint}" if agent.endpoint else agent.base_url
        label = f"{agent.model} at {place}" if place else agent.model
        line = self._lines[key] = _Line(label, route, self._limiters[name], _key_advice(agent, target))
        return line


def _key_advice(agent: Agent, target: Target) -> str:
    owner = "the endpoint's " if agent.endpoint else ""
    if target.api_key_env is not None:
        return f"the key in {target.api_key_env} was sent, as {owner}api_key_env says"
    if target.base_url is not None:
        return f"no key was sent; name its variable with {owner}api_key_env"
    if os.environ.get(usual := f"{target.model.partition('/')[0].upper()}_API_KEY"):
        return f"the key in {usual} was sent; check it, or name another with {owner}api_key_env"
    return f"check the provider's key on the worker, or name another with {owner}api_key_env"


def _described(line: _Line, failure: CallFailed, note: str | None) -> str:
    message = f"{line.label}: {_safe_detail(line, failure)}"
    return f"{message} ({line.route.redactor.text(note)})" if note else message


def _safe_detail(line: _Line, failure: CallFailed) -> str:
    """One short line without a key."""
    detail = " ".join(clean_text(line.route.redactor.error(failure.detail)).split())
    detail = "".join(filter(str.isprintable, detail))
    return detail[:_LONGEST_DETAIL] + "…" if len(detail) > _LONGEST_DETAIL else detail


def _litellm_route(target: Target, http: Http) -> Route:
    from sluicegate_worker.models.litellm_route import LitellmRoute

    return LitellmRoute(target, http)


def _expected_tokens(line: _Line, request: ChatRequest) -> int:
    """A guess, which is corrected once the reply says what was used."""
    size = len(encode([request.messages, request.tools]))
    return size // _BYTES_PER_TOKEN + int(line.usual_output_tokens)
