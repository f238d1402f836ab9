"""What is left when no page matches: the way in, the static files and the missing page."""

from pathlib import PurePosixPath
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from sluicegate.core.errors import NotFound
from sluicegate_api.ui.rendering import STATIC, STATIC_VERSION, page_router

router = page_router()

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@router.get("/")
async def home() -> Response:
    return RedirectResponse("/ui")


@router.get("/ui/static/{name}")
async def static_file(name: str, v: str = "") -> Response:
    if name not in STATIC:
        raise NotFound(f"there is no file {name!r}")
    # During an upgrade, an old replica must not fill a browser's cache under the new version's address.
    caching = "max-age=31536000, immutable" if v == STATIC_VERSION else "no-cache"
    headers = {"Cache-Control": caching, "X-Content-Type-Options": "nosniff"}
    return Response(STATIC[name], headers=headers, media_type=_MEDIA_TYPES[PurePosixPath(name).suffix])


@router.get("/ui/{rest:path}")
async def missing_page(rest: str, request: Request) -> Response:
    if not rest or rest.endswith("/"):
        query = f"?{request.query_params}" if request.query_params else ""
        return RedirectResponse(quote(f"/ui/{rest}".rstrip("/"), safe="/@") + query)
    raise NotFound(f"there is no page /ui/{rest}")
