"""The one way to call a model: finds the route, keeps to the limits, retries, and prices the reply."""

import asyncio
import hashlib
import os
import time
from dataclasses import dataclass, field

from redis.asyncio import Redis
from yarl import URL

from sluicegate.agents.providers import Target, check_agent, scripted_name, stated_price, target_of
from sluicegate.config import Config, Endpoint
from sluicegate.core.causes import Cause, CauseCode, Failure
from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import EpisodeError, InvalidInput, Unusable
from sluicegate.core.text.replies import UnreadableReply
from sluicegate.core.values import clean_text
from sluicegate.queue.waits import WaitReporter
from sluicegate.settings import Settings
from sluicegate.specs.agent import Agent
from sluicegate.telemetry.metrics import MODEL_RETRIES
from sluicegate_worker.models.app_settings import KnownFits
from sluicegate_worker.models.completions import as_kept, model_named, read_reply
from sluicegate_worker.models.dropped_prompts import PromptWatch
from sluicegate_worker.models.failures import CallFailed, Kind
from sluicegate_worker.models.http import Http, encode
from sluicegate_worker.models.limits import Limiter
from sluicegate_worker.models.listing import Listing
from sluicegate_worker.models.retries import Retries, RetryPolicy, wait_to_retry
from sluicegate_worker.models.routes import (
    ANY_SERVER,
    Completion,
    DirectRoute,
    Route,
    bearer,
    read_key,
    url_of,
)
from sluicegate_worker.models.scripted import scripted_reply
from sluicegate_worker.models.spend import spend_of
from sluicegate_worker.models.types import ChatRequest, Reply, Spend
from sluicegate_worker.runtime.slots import Waiter

_MOST_LINES = 1000
_LONGEST_DETAIL = 400
_LONGEST_NAME = 200
_BYTES_PER_TOKEN = 4


@dataclass(slots=True)
class _Line:
    """Everything that is the same for each call to one model."""

    label: str
    route: Route
    limiter: Limiter
    key_refusal: Failure
    listing: Listing | None
    """Of an OpenAI-compatible server that the agent names by its address."""
    echoes: tuple[str | None, ...]
    """What a reply may call its model without telling which one it is."""
    fits: KnownFits = field(default_factory=KnownFits)
    prompts: PromptWatch = field(default_factory=PromptWatch)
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
        self._listings: dict[tuple[URL, str | None], Listing] = {}
        self._loading_litellm = asyncio.Lock()

    async def complete(self, agent: Agent, request: ChatRequest, waiter: Waiter) -> Reply:
        """Raises `EpisodeError`, `Unusable` if no call to this model can work, and what `waiter` raises."""
        try:
            return await self._complete(agent, request, waiter)
        except EpisodeError as error:
            cause = error.cause or Cause()
            error.cause = cause.knowing(model=agent.model, base_url=agent.base_url, endpoint=agent.endpoint)
            raise

    async def _complete(self, agent: Agent, request: ChatRequest, waiter: Waiter) -> Reply:
        if (name := scripted_name(agent)) is not None:
            await waiter.wait(0)
            self._check(agent)
            return scripted_reply(name, request)
        key = (agent.model, agent.base_url, agent.endpoint, agent.api_key_env, agent.via)
        line = self._lines.get(key) or await self._open(key, agent)
        reply = await self._reply(line, agent, request, waiter)
        if request.verify_model and line.listing is not None and reply.served_model in line.echoes:
            reply.only_model = _safe_name(line.route, await line.listing.only_model(agent.model))
        return reply

    async def close(self) -> None:
        await asyncio.gather(*(limiter.close() for limiter in self._limiters.values()))
        await self._http.close()

    async def _reply(self, line: _Line, agent: Agent, request: ChatRequest, waiter: Waiter) -> Reply:
        fit = known_fit = line.fits.of(request, agent.params)
        retries = None
        while True:
            outcome, took = await self._attempt(line, agent, fit.applied_to(request), waiter)
            if isinstance(outcome, CallFailed):
                outcome = _as_reply(line, outcome, request) or outcome
            if isinstance(outcome, Reply):
                if fit is not known_fit:
                    line.fits.remember(request, agent.params, fit)
                outcome.left_out = fit.left_out
                return outcome
            if (closer := fit.after(outcome, request, agent.params)) is not None:
                fit = closer
                continue
            retries = retries or Retries(self._policy)
            delay = self._delay_or_raise(line, outcome, took, retries)
            MODEL_RETRIES.labels(outcome.kind.value).inc()
            await wait_to_retry(waiter, delay, _described(line, outcome, None))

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
            took = time.monotonic() - began
            spend = self._spend(line, agent, request, completion, took)
            if expected and spend.input_tokens is not None and spend.output_tokens is not None:
                used = spend.input_tokens + spend.output_tokens
                line.usual_output_tokens += (spend.output_tokens - line.usual_output_tokens) / 4
            if dropped := line.prompts.complaint(request.messages, spend.input_tokens, completion.body):
                raise Unusable(f"{line.label}: {dropped}")
            reply = read_reply(completion.choice, request, spend, line.route.redactor)
            reply.served_model = _safe_name(line.route, model_named(completion.body))
            return reply, took
        except (RecursionError, UnreadableReply):
            return CallFailed(Kind.REJECTED, "the reply is nested too deeply"), 0
        except CallFailed as failure:
            throttled = failure.kind is Kind.THROTTLED
            used = expected if failure.kind is Kind.TIMEOUT else 0
            return failure, time.monotonic() - began
        finally:
            line.limiter.release(answered=answered, throttled=throttled, token_correction=used - expected)

    def _spend(
        self, line: _Line, agent: Agent, request: ChatRequest, completion: Completion, seconds: float
    ) -> Spend:
        sources = (completion.body, agent.params, request.settings)
        tiers = (each.get("service_tier") for each in sources if isinstance(each, dict))
        price, tier = stated_price(agent, self._config), next(filter(None, tiers), None)
        return spend_of(completion.usage, seconds * 1000, price, line.route.tariff, tier)

    def _delay_or_raise(self, line: _Line, failure: CallFailed, took: float, retries: Retries) -> float:
        worked = time.monotonic() - line.limiter.answered_at < self._policy.patience_seconds
        final = failure.kind in (Kind.UNUSABLE, Kind.REJECTED)
        if not final and (delay := retries.delay_after(failure, took, server_worked=worked)) is not None:
            return delay
        advice, cause = failure.advice, failure.cause()
        if cause.code is CauseCode.KEY_REFUSED:
            advice, cause = line.key_refusal.message, cause.knowing(**line.key_refusal.cause.facts)
        message = _described(line, failure, advice if final else f"gave up after {retries.failures} attempts")
        unusable = failure.kind is Kind.UNUSABLE or (failure.kind is Kind.UNREACHABLE and not worked)
        raise (Unusable if unusable else EpisodeError)(message, cause)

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
            self._listings.clear()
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
        sent_name = target.model.partition("/")[2] if target.through_litellm else target.model
        echoes = (None, _safe_name(route, target.model), _safe_name(route, sent_name))
        key_refusal, listing = _key_refusal(agent, target), self._listing_of(target)
        line = self._lines[key] = _Line(label, route, self._limiters[name], key_refusal, listing, echoes)
        return line

    def _listing_of(self, target: Target) -> Listing | None:
        is_compatible = not target.through_litellm or target.model.partition("/")[0] in ANY_SERVER
        if target.base_url is None or not is_compatible:
            return None
        url = url_of(target, "models")
        listing = Listing(self._http, url, bearer(read_key(target)))
        return self._listings.setdefault((url, target.api_key_env), listing)


def _as_reply(line: _Line, failure: CallFailed, request: ChatRequest) -> Reply | None:
    """For a failure that is the model's own, and so is scored."""
    if (overflow := failure.overflow) is not None:
        if overflow.blames_setting(request.occasion):
            cause = Cause.of(CauseCode.SETTING_REFUSED, setting=f"params.{overflow.setting}")
            raise Unusable(_described(line, failure, overflow.advice), cause)
        return Reply(None, failure=StopReason.CONTEXT_OVERFLOW)
    if failure.kind is Kind.UNPARSED:
        return Reply.not_parsed(_safe_detail(line, failure), as_kept(failure.written, line.route.redactor))
    if failure.kind is Kind.FILTERED:
        return Reply({"role": "assistant", "content": ""}, failure=StopReason.CONTENT_FILTER)
    return None


def _key_refusal(agent: Agent, target: Target) -> Failure:
    """What to add to a 401 or a 403: which key was sent, if that is known."""
    setting = "the endpoint's api_key_env" if agent.endpoint else "api_key_env"
    refused = Cause(code=CauseCode.KEY_REFUSED)
    if (variable := target.api_key_env) is not None:
        advice = f"the key in {variable} was sent, as {setting} says"
        return Failure(advice, refused.knowing(key_sent=True, variable=variable))
    if target.base_url is not None:
        return Failure(f"no key was sent; name its variable with {setting}", refused.knowing(key_sent=False))
    if os.environ.get(usual := f"{target.model.partition('/')[0].upper()}_API_KEY"):
        advice = f"the key in {usual} was sent; check it, or name another with {setting}"
        return Failure(advice, refused.knowing(key_sent=True, variable=usual))
    return Failure(f"check the provider's key on the worker, or name another with {setting}", refused)


def _described(line: _Line, failure: CallFailed, note: str | None) -> str:
    message = f"{line.label}: {_safe_detail(line, failure)}"
    return f"{message} ({line.route.redactor.text(note)})" if note else message


def _safe_detail(line: _Line, failure: CallFailed) -> str:
    """One short line without a key."""
    detail = " ".join(clean_text(line.route.redactor.error(failure.detail)).split())
    detail = "".join(filter(str.isprintable, detail))
    return detail[:_LONGEST_DETAIL] + "…" if len(detail) > _LONGEST_DETAIL else detail


def _safe_name(route: Route, model: str | None) -> str | None:
    """The end of a long one is kept, since a path's end tells files apart."""
    return model and clean_text(route.redactor.text(model))[-_LONGEST_NAME:]


def _litellm_route(target: Target, http: Http) -> Route:
    from sluicegate_worker.models.litellm_route import LitellmRoute

    return LitellmRoute(target, http)


def _expected_tokens(line: _Line, request: ChatRequest) -> int:
    """A guess, which is corrected once the reply says what was used."""
    size = len(encode([request.messages, request.tools]))
    return size // _BYTES_PER_TOKEN + int(line.usual_output_tokens)
