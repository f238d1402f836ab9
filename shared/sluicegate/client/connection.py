"""Sends requests, tries them again when that may help, and turns refusals into errors."""

import ipaddress
import itertools
import json
import os
import random
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from sluicegate.client.channels import Channel
from sluicegate.client.owner import owner_token
from sluicegate.core.errors import (
    AccessDenied,
    Conflict,
    InvalidInput,
    NotFound,
    SluicegateError,
    Unavailable,
)
from sluicegate.resources import Page, Problem, Submitted
from sluicegate.resources.callers import OWNER_HEADER

Model = TypeVar("Model", bound=BaseModel)
Awaited = TypeVar("Awaited", bound=Submitted)

_PASSING_STATUSES = (429, 502, 503, 504)
_ERRORS = {401: AccessDenied, 403: AccessDenied, 404: NotFound, 409: Conflict}
_LONGEST_HOLD_SECONDS = 30
_OUTAGE_SECONDS = 120
"""How long a wait goes on with no answer, since the work itself outlives a restart of the API."""
_RESTART_SECONDS = 30
"""How long any other request waits for a server that answered earlier, and has gone."""


class _Gone(Unavailable):
    """Nothing listens, or a proxy answers in the server's place."""


@dataclass(frozen=True, slots=True)
class Paced(Generic[Awaited]):
    """An `on_progress` that needs news less often than every second, which spares the server."""

    show: Callable[[Awaited], object]
    seconds: float

    def __call__(self, found: Awaited) -> None:
        self.show(found)


class Connection:
    def __init__(
        self,
        channel: Callable[..., Channel],
        url: str | None,
        api_key: str | None,
        timeout: float,
        retries: int,
        transport: object,
    ) -> None:
        self.url = _checked_url(url or os.environ.get("SLUICEGATE_URL", ""))
        self._retries, self._timeout = retries, timeout
        self._has_answered = False
        self.channel = channel(
            base_url=self.url,
            headers=_authorization(os.environ.get("SLUICEGATE_API_KEY", "") if api_key is None else api_key),
            transport=transport,
            trust_env=not _is_loopback(self.url.host),  # A proxy's loopback isn't this machine's.
        )

    async def call(self, returns: type[Model], method: str, path: str, **request: Any) -> Model:
        content = await self.fetch(method, path, **request)
        try:
            return returns.model_validate_json(content)
        except ValidationError:
            raise SluicegateError(f"{self._name} doesn't answer {path} as sluicegate does") from None

    async def fetch(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: object = None,
        key: str | None = None,
    ) -> bytes:
        """Whatever is sent through here must be safe to send twice, by its nature or by its `key`."""
        content = None if body is None else await self.channel.compute(lambda: _encoded(body))
        request = self._request(method, path, query, content, key)
        # `wait` keeps its own time.
        patient_until = 0 if "wait" in (query or {}) else time.monotonic() + _RESTART_SECONDS
        for tries in itertools.count():
            try:
                return await self._read(await self._send(request))
            except NotFound:
                if method == "DELETE" and tries:
                    break  # An earlier try got through, and its answer was lost.
                raise
            except Unavailable as error:
                await self._back_off(tries, error, patient_until)
        return b""

    async def stream(self, path: str, query: Mapping[str, Any] | None = None) -> AsyncGenerator[bytes, None]:
        patient_until = time.monotonic() + _RESTART_SECONDS
        for tries in itertools.count():
            try:
                response = await self._send(self._request("GET", path, query))
                break
            except Unavailable as error:
                await self._back_off(tries, error, patient_until)
        try:
            with self._reachable("broke off"):
                async for chunk in self.channel.chunks(response):
                    yield chunk
        finally:
            await self.channel.release(response)

    async def items(
        self, page: type[Page[Model]], path: str, query: Mapping[str, Any] | None = None
    ) -> AsyncGenerator[Model, None]:
        # Pages grow, so that a reader who wants only the first few doesn't pay for a thousand.
        cursor, limit = None, 25
        while True:
            paged = {**(query or {}), "cursor": cursor, "limit": limit}
            found = await self.call(page, "GET", path, query=paged)
            for item in found.items:
                yield item
            if found.next_cursor is None:
                return
            cursor, limit = found.next_cursor, min(limit * 4, 1000)

    async def wait(
        self,
        returns: type[Awaited],
        path: str,
        timeout: float | None,
        on_progress: Callable[[Awaited], object] | None,
    ) -> Awaited:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        pace = on_progress.seconds if isinstance(on_progress, Paced) else 1
        silent_since = None
        while True:
            hold = max(0, min(pace if on_progress else _LONGEST_HOLD_SECONDS, deadline - time.monotonic()))
            try:
                found = await self.call(returns, "GET", path, query={"wait": round(hold, 3)})
            except Unavailable:
                silent_since = silent_since or time.monotonic()
                if time.monotonic() >= min(deadline, silent_since + _OUTAGE_SECONDS):
                    raise
                await self.channel.sleep(1)
                continue
            silent_since = None
            if on_progress:
                on_progress(found)
            if found.ended:
                return found
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{found.id} is still {found.status} after {timeout:g} seconds")

    @property
    def _name(self) -> str:
        return f"the server at {self.url}"

    def _request(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None,
        content: bytes | None = None,
        key: str | None = None,
    ) -> httpx.Request:
        params = {name: value for name, value in (query or {}).items() if value is not None}
        headers = {"Content-Type": "application/json"} if content else {}
        if key is not None:
            headers["Idempotency-Key"] = _header_value(key, "idempotency_key")
        timeout = httpx.Timeout(self._timeout + params.get("wait", 0), connect=min(self._timeout, 10))
        return self.channel.http.build_request(
            method, path, params=params, content=content, headers=headers, timeout=timeout
        )

    async def _send(self, request: httpx.Request) -> httpx.Response:
        # Read for each try, as a server makes a new one when it starts.
        if request.method != "GET" and (token := owner_token(self.url)):
            request.headers[OWNER_HEADER] = token
        with self._reachable():
            response = await self.channel.send(request)
        if not response.is_success:
            raise self._refusal(response.status_code, await self._read(response))
        self._has_answered = True
        return response

    async def _read(self, response: httpx.Response) -> bytes:
        try:
            with self._reachable("broke off"):
                return b"".join([chunk async for chunk in self.channel.chunks(response)])
        finally:
            await self.channel.release(response)

    async def _back_off(self, tries: int, error: Unavailable, patient_until: float) -> None:
        seconds = min(0.25 * 2**tries, 10)
        if tries >= self._retries:
            may_be_restarting = self._retries and self._has_answered and isinstance(error, _Gone)
            if not may_be_restarting or time.monotonic() >= patient_until:
                raise error
            seconds = 1
        await self.channel.sleep(seconds * random.uniform(0.75, 1.25))

    @contextmanager
    def _reachable(self, failure: str = "can't be reached") -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            kind = _Gone if isinstance(error, httpx.ConnectError) else Unavailable
            raise kind(f"{self._name} {failure}: {str(error) or type(error).__name__}") from error

    def _refusal(self, status: int, content: bytes) -> SluicegateError:
        try:
            problem = Problem.model_validate_json(content)
        except ValidationError:  # A proxy's page, or another program's.
            kind = _Gone if status in _PASSING_STATUSES else SluicegateError
            return kind(f"{self._name} answered {status} {httpx.codes.get_reason_phrase(status)}")
        if status in _PASSING_STATUSES:
            return Unavailable(problem.detail)
        if status in _ERRORS:
            return _ERRORS[status](problem.detail)
        if status >= 500:
            return SluicegateError(problem.detail)
        return InvalidInput(problem.detail.removeprefix(f"{problem.field}: "), field=problem.field)


def segment(name: str) -> str:
    """An id or name as one part of a path. It can't lead to another route."""
    if not name.strip(".") or "/" in name or not name.isprintable():
        raise NotFound(f"nothing has the id or name {name!r}")
    return quote(name, safe="@")


def _encoded(body: object) -> bytes:
    if isinstance(body, bytes):
        return body
    try:
        return json.dumps(body, default=_given_fields, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"the request can't be sent as JSON: {error}") from None


def _given_fields(value: object) -> dict[str, Any]:
    """Only what the caller set, since a gate takes what is left out from a stored run."""
    if isinstance(value, Mapping):
        return dict(value)
    if not isinstance(value, BaseModel):
        raise TypeError(f"it holds a {type(value).__name__}")
    return {
        field.alias or name: getattr(value, name)
        for name, field in type(value).model_fields.items()
        if name in value.model_fields_set
        or name == "type"  # It tells the kinds of scorer apart.
        or getattr(value, name) != field.get_default(call_default_factory=True)
    }


def _checked_url(url: str) -> httpx.URL:
    if not url:
        raise InvalidInput("pass the server's URL, or set SLUICEGATE_URL; `sluicegate serve` starts one")
    try:
        parsed = httpx.URL(url.strip())
        is_bare = not (parsed.userinfo or parsed.query)
        if parsed.scheme in ("http", "https") and parsed.host and is_bare and 0 <= (parsed.port or 0) < 2**16:
            return parsed
    except (httpx.InvalidURL, ValueError):
        pass
    raise InvalidInput("the server's URL (SLUICEGATE_URL) must look like http://host:8000")


def _authorization(api_key: str) -> dict[str, str]:
    key = api_key.strip()
    return {"Authorization": f"Bearer {_header_value(key, 'SLUICEGATE_API_KEY')}"} if key else {}


def _header_value(text: str, field: str) -> str:
    if not (text.isascii() and text.isprintable()) or text != text.strip():
        raise InvalidInput("must be printable ASCII, with no space at either end", field=field)
    return text


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
