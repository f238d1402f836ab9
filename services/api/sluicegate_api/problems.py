"""Every error leaves as `application/problem+json`."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, get_args

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from sluicegate.core.errors import Conflict, InvalidInput, NotFound, SluicegateError, Unavailable
from sluicegate.core.problems import first_problem
from sluicegate.core.values import clean_text
from sluicegate.resources import Problem

MEDIA_TYPE = "application/problem+json"
_STATUSES = {InvalidInput: 422, NotFound: 404, Conflict: 409, Unavailable: 503}

PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": text, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, text in {"4XX": "The request was refused.", "503": "The database can't be used."}.items()
}


def problem(
    status: int, detail: str, *, field: str | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=clean_text(detail), field=field)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(SluicegateError)
    async def ours(_request: Request, error: SluicegateError) -> Response:
        status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
        return problem(status, str(error), field=getattr(error, "field", None))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        place = error.errors()[0]["loc"][0]
        found = [each | {"loc": each["loc"][1:]} for each in error.errors() if each["loc"][0] == place]
        cause = first_problem(found, under=None, model=model_for(request, place))
        return problem(422, str(cause) if cause.field else f"{place}: {cause}", field=cause.field)

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        detail = (
            f"there is no route {request.url.path}; /docs lists them" if error.status_code == 404 else None
        )
        return problem(error.status_code, detail or str(error.detail), headers=error.headers)

    @app.exception_handler(ClientDisconnect)
    async def hung_up(_request: Request, _error: ClientDisconnect) -> Response:
        return problem(
            400, "the body was cut off"
        )  # Nobody reads it, but it keeps a traceback out of the log.

    @app.exception_handler(Exception)
    async def unexpected(_request: Request, error: Exception) -> Response:
        return problem(500, f"unexpected {type(error).__name__}; see the server's log")


def model_for(request: Request, place: str) -> type[BaseModel] | None:
    """The model that the route reads its body or query with."""
    parameters = getattr(request.scope["route"].dependant, f"{place}_params", [])
    kinds = [p.field_info.annotation for p in parameters] if len(parameters) == 1 else []
    members = [member for kind in kinds for member in (kind, *get_args(kind))]
    return next((kind for kind in members if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
