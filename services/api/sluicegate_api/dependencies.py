"""What routes ask for: the backend, an idempotency key, paging and waiting."""

import hashlib
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request
from pydantic import Field

from sluicegate.backend import Backend
from sluicegate.core.described import field_docstring
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import Spec
from sluicegate.resources import Status
from sluicegate.store.idempotency import RequestKey
from sluicegate.store.suites import digest_of
from sluicegate_api.access.guard import Caller
from sluicegate_api.bodies import JsonRoute
from sluicegate_api.long_polls import Shown, Waiters
from sluicegate_api.problems import PROBLEM_RESPONSES


def api_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=JsonRoute, responses=PROBLEM_RESPONSES)


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    await backend.schema.require()
    return backend


ReadyBackend = Annotated[Backend, Depends(_backend)]

RunId = Annotated[str, Path(description="The run's `id`.")]
GateId = Annotated[str, Path(description="The gate's `id`.")]

KeyHeader = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=255, description="Sent twice, a request takes effect once."),
]


def request_key(request: Request, caller: str | None, key: str | None, body_digest: str) -> RequestKey | None:
    """Each caller has its own keys, so that two can't collide."""
    if not key:
        return None
    return RequestKey(digest_of([caller, key]), digest_of([request.url.path, request.url.query, body_digest]))


async def _idempotency(request: Request, caller: Caller, key: KeyHeader = None) -> RequestKey | None:
    if not key:
        return None
    has_json = request.scope["route"].body_field is not None
    body_digest = digest_of(await request.json()) if has_json else hashlib.sha256().hexdigest()
    return request_key(request, caller, key, body_digest)


Idempotency = Annotated[RequestKey | None, Depends(_idempotency)]


class QuerySpec(Spec):
    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        """FastAPI describes query parameters one by one, and never asks for their model's schema."""
        for name, field in cls.model_fields.items():
            field.description = field.description or field_docstring(cls, name)


class Paging(QuerySpec):
    limit: int = Field(default=100, ge=1, le=1000)
    """The most items on one page."""
    cursor: str | None = Field(default=None, max_length=200)
    """The `next_cursor` of the page before."""


class SubmittedFilter(Paging):
    status: Status | None = None
    """Only those with this status."""
    model: str | None = None
    """Only those of this model. A gate matches by either side."""
    label: list[str] = Field(default_factory=list, max_length=20)
    """`NAME=VALUE`. Repeat it to ask for several."""

    def labels(self) -> dict[str, str]:
        pairs = [label.partition("=") for label in self.label]
        if not all(equals and name and not {'"', "\\"} & set(name) for name, equals, _ in pairs):
            raise InvalidInput("must look like NAME=VALUE", field="label")
        return {name: value for name, _, value in pairs}


_waiting_request: ContextVar[Request] = ContextVar("waiting_request")


async def _wait(
    request: Request,
    wait: Annotated[
        float, Query(ge=0, le=60, description="Hold the reply until it ends, for up to this many seconds.")
    ] = 0,
) -> float:
    _waiting_request.set(request)
    return wait


Wait = Annotated[float, Depends(_wait)]


async def once_ended(read: Callable[[], Awaitable[Shown]], seconds: float) -> Shown:
    """For a route with `Wait` and one id in its path. A hang-up or the process's stop also ends it."""
    if (request := _waiting_request.get(None)) is None:  # Another route has called it, for its own reply.
        return await read()
    waiters: Waiters = request.app.state.waiters
    return await waiters.once_ended(request, read, seconds)
