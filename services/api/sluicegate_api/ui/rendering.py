"""What every page shares: its templates, its security headers, its query string and its errors."""

import hashlib
import shlex
from collections.abc import Callable, Coroutine, Sequence
from http import HTTPStatus
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import structlog
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, ValidationError

from sluicegate.core.episode.environment import CHECK
from sluicegate.core.errors import Conflict, InvalidInput, NotFound, Unavailable
from sluicegate.core.images import stored_images
from sluicegate.core.problems import first_problem
from sluicegate.core.scoring.pair_costs import methods_in_words
from sluicegate.core.text import conversations
from sluicegate.wording import cases as case_wording
from sluicegate.wording import episodes as episode_wording
from sluicegate.wording import errors as error_wording
from sluicegate.wording import gates as gate_wording
from sluicegate.wording import reviews as review_wording
from sluicegate.wording import verdicts
from sluicegate.wording.agents import changed_settings, clipped, match_of
from sluicegate.wording.breakdowns import tag_figures
from sluicegate.wording.command_line import with_flags
from sluicegate.wording.next_steps import next_steps
from sluicegate_api.access.guard import has_keys
from sluicegate_api.bodies import JsonRoute
from sluicegate_api.ui import plots
from sluicegate_api.ui.confusion import confusion_matrix
from sluicegate_api.ui.formats import FILTERS

log = structlog.get_logger(__name__)

Query = TypeVar("Query", bound=BaseModel)

ROWS = 50
STATIC = {file.name: file.read_bytes() for file in sorted(Path(__file__).with_name("static").iterdir())}
STATIC |= {
    name: (files("fastapi_offline") / "static" / name).read_bytes()
    for name in ("swagger-ui-bundle.js", "swagger-ui.css")
}
STATIC_VERSION = hashlib.sha256(b"".join(STATIC.values())).hexdigest()[:12]

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_TEMPLATES = Environment(
    loader=PackageLoader("sluicegate_api.ui"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= FILTERS | {"with_flags": with_flags}
_TEMPLATES.globals |= {"plots": plots, "wording": gate_wording, "static_version": STATIC_VERSION}
_TEMPLATES.globals |= {
    "CHECK": CHECK,
    "confusion_matrix": confusion_matrix,
    "stored_images": stored_images,
    "next_steps": next_steps,
    "alone": False,
    "only_reviews": False,
    "case_wording": case_wording,
    "episode_wording": episode_wording,
    "verdicts": verdicts,
    "conversations": conversations,
    "error_wording": error_wording,
    "tag_figures": tag_figures,
    "review_wording": review_wording,
    "clipped": clipped,
    "changed_settings": changed_settings,
    "match_of": match_of,
    "methods_in_words": methods_in_words,
}


def render(request: Request, template: str, *, status: int = 200, **values: Any) -> HTMLResponse:
    def link(**changes: Any) -> str:
        """This page with some parameters changed, from its first rows on. `None` drops one."""
        kept = [item for item in request.query_params.multi_items() if item[0] not in ("cursor", *changes)]
        return "?" + urlencode([(name, value) for name, value in (*kept, *changes.items()) if value])

    def pasteable(arguments: Sequence[str]) -> str:
        """A command for this server, wherever it is typed."""
        server = shlex.quote(str(request.base_url).rstrip("/"))
        return f"SLUICEGATE_URL={server} sluicegate {shlex.join(arguments)}"

    page = fill(
        template,
        given=request.query_params,
        link=link,
        pasteable=pasteable,
        has_keys=has_keys(request),
        only_reviews=request.state.only_reviews,
        **values,
    )
    return HTMLResponse(page, status, _HEADERS)


def fill(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(**values)


def query_of(request: Request, model: type[Query], **fixed: Any) -> Query:
    """Unlike the API, a page takes an empty form field as left out, and ignores what it doesn't know."""
    given: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        if values := [value for value in request.query_params.getlist(name) if value]:
            given[name] = values if field.annotation == list[str] else values[-1]
    try:
        return model.model_validate(given | fixed)
    except ValidationError as error:
        raise first_problem(error.errors(), under=None, model=model) from None


def page_router() -> APIRouter:
    return APIRouter(route_class=_PageRoute, include_in_schema=False)


class _PageRoute(JsonRoute):
    """Errors leave as pages too."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_page(request: Request) -> Response:
            try:
                return await handle(request)
            except NotFound as error:
                status, cause = HTTPStatus.NOT_FOUND, str(error)
            except Conflict as error:
                status, cause = HTTPStatus.CONFLICT, str(error)
            except InvalidInput as error:
                status, cause = HTTPStatus.UNPROCESSABLE_ENTITY, str(error)
            except Unavailable as error:
                status, cause = HTTPStatus.SERVICE_UNAVAILABLE, str(error)
            except Exception as error:
                log.exception("a page failed", path=request.url.path)
                status = HTTPStatus.INTERNAL_SERVER_ERROR
                cause = f"unexpected {type(error).__name__}; see the server's log"
            return render(request, "error", status=status, code=status.value, cause=cause)

        return handle_as_page
