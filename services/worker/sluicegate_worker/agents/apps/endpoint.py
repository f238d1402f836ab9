"""An app behind a URL."""

import math
import os
import re
import time
from typing import Any

from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from yarl import URL

from sluicegate.core.causes import Cause, CauseCode, key_missing
from sluicegate.core.episode.body_templates import render_body
from sluicegate.core.episode.templates import field_value
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.core.text.json_text import MISSING
from sluicegate.core.values import clean_text
from sluicegate.specs.app import UrlApp
from sluicegate.specs.variables import VARIABLE
from sluicegate_worker.agents.apps.answers import as_data, is_completion
from sluicegate_worker.agents.apps.clock import AppClock
from sluicegate_worker.agents.apps.players import AppFailed, Player, Question
from sluicegate_worker.models.failures import CallFailed, Kind, failure_of
from sluicegate_worker.models.http import Http, Response, encode
from sluicegate_worker.models.redaction import declare_secret, worker_secrets
from sluicegate_worker.models.retries import Retries, RetryPolicy, wait_to_retry
from sluicegate_worker.runtime.slots import Waiter

_RETRIED = {429: Kind.THROTTLED} | dict.fromkeys((502, 503, 504), Kind.SERVER_ERROR)
_UNUSABLE = {*range(300, 400), 401, 403, 404, 405, 407}


class Endpoint(Player):
    """It keeps nothing of an episode, so one serves all of a run's."""

    def __init__(self, app: UrlApp, whole_url: str, model: str, http: Http) -> None:
        self._app, self._model, self._http = app, model, http
        self._url = URL(whole_url, encoded=True)
        self._policy = RetryPolicy()
        self._answered_at = -math.inf
        declare_secret(app.variables)
        given = {name.lower(): VARIABLE.sub(_filled_in, text) for name, text in app.headers.items()}
        self._headers = {"content-type": "application/json"} | given

    async def ask(self, question: Question, clock: AppClock, waiter: Waiter) -> Any:
        body = encode(render_body(self._app.body, lambda name: self._value(name, question)))
        headers = dict(self._headers)
        TraceContextTextMapPropagator().inject(headers)
        retries = Retries(self._policy)
        while True:
            clock.restart()
            try:
                return self._read(await self._http.send("POST", self._url, headers, body))
            except CallFailed as raised:
                failure = raised
            pause = clock.pause()
            delay = self._delay_or_raise(failure, retries, clock.seconds)
            await wait_to_retry(waiter, delay, f"the app at {self._address}: {self._safe_detail(failure)}")
            pause.end()

    def _value(self, name: str, question: Question) -> Any:
        own = question.fields() | {"model": self._model}
        value = own[name] if name in own else field_value(question.case, name)
        if value is MISSING:
            raise Unusable(f"the app's body names {{{name}}}, which case {question.case.id!r} lacks")
        return value

    def _read(self, response: Response) -> Any:
        status = response.status
        text = worker_secrets().text(response.body.decode("utf-8-sig", errors="replace"))
        if status in _RETRIED or status in _UNUSABLE:
            failure = failure_of(status, response.headers, text, {})
            failure.kind = _RETRIED.get(status, Kind.UNUSABLE)
            raise failure
        self._answered_at = time.monotonic()
        if status >= 400:
            raise AppFailed(f"it answered with HTTP {status}", text)
        data = as_data(text)
        if self._app.answer or is_completion(data):
            return data
        if "json" not in response.headers.get("content-type", ""):
            return text
        if isinstance(data, dict | list):  # Matching all of it would find the target in a retrieved source.
            raise AppFailed("its reply isn't a chat completion; say where the answer is with `answer`", text)
        return data

    @property
    def _address(self) -> str:
        """Without its query, where an app in the operator's config may have a key."""
        return self._app.url.partition("?")[0]

    def _safe_detail(self, failure: CallFailed) -> str:
        return " ".join(clean_text(worker_secrets().error(failure.detail)).split())[:400]

    def _delay_or_raise(self, failure: CallFailed, retries: Retries, took: float) -> float:
        detail = self._safe_detail(failure)
        if failure.kind is Kind.REJECTED:
            raise AppFailed(detail)
        message = f"the app at {self._address}: {detail}"
        cause = failure.cause()
        if cause.code is CauseCode.KEY_REFUSED:
            cause = Cause.of(CauseCode.APP_KEY_REFUSED, status=failure.status)
        if failure.kind is Kind.UNUSABLE:
            raise Unusable(message, cause)
        worked = time.monotonic() - self._answered_at < self._policy.patience_seconds
        if (delay := retries.delay_after(failure, took, server_worked=worked)) is not None:
            return delay
        error = Unusable if failure.kind is Kind.UNREACHABLE and not worked else EpisodeError
        raise error(f"{message} (gave up after {retries.failures} attempts)", cause)


def _filled_in(found: re.Match[str]) -> str:
    return _variable(found[1])


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not (value and value.isascii() and value.isprintable()):
        raise key_missing(
            f"the app's headers name the variable {name}, which holds no key on the worker", name
        )
    return value
