"""Trades a key for a cookie that can only read, and answer reviews."""

import re
from urllib.parse import parse_qs, quote

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from sluicegate_api.access import guard as access
from sluicegate_api.access.throttle import Throttled
from sluicegate_api.ui.rendering import page_router, render

router = page_router()

_A_PAGE = re.compile(r"/(?:ui|docs)(?:[/?][!-\[\]-~]*)?")
_WRONG_KEY = "That key isn't valid. Give the secret alone, without its name and role."


def sign_in_form(request: Request) -> Response:
    """Shown in place of a page, to which it then leads back."""
    query = request.scope["query_string"].decode("latin-1")
    page = quote(request.scope["path"], safe="/@") + (f"?{query}" if query else "")
    return render(request, "sign_in", next=_own_page(page), refusal=None)


@router.get("/ui/sign-in")
async def sign_in_page(request: Request) -> Response:
    if not access.has_keys(request):
        return _onward(request)
    return render(request, "sign_in", next=_next(request), refusal=None)


@router.post("/ui/sign-in")
async def sign_in(request: Request) -> Response:
    onward = _onward(request)
    if not access.has_keys(request):
        return onward
    form = parse_qs((await request.body()).decode(errors="replace"))
    try:
        if access.sign_in(request, onward, form.get("key", [""])[0]):
            return onward
    except Throttled as error:
        wait = f"Not signed in: {error}."
        refusal = render(request, "sign_in", status=429, next=_next(request), refusal=wait)
        refusal.headers["Retry-After"] = str(error.seconds)
        return refusal
    refusal = render(request, "sign_in", status=401, next=_next(request), refusal=_WRONG_KEY)
    refusal.headers["WWW-Authenticate"] = "Bearer"
    return refusal


@router.post("/ui/sign-out")
async def sign_out() -> Response:
    response = RedirectResponse("/ui/sign-in", 303)
    access.sign_out(response)
    return response


@router.get("/ui/sign-out")
async def after_signing_out() -> Response:
    """A tab that signs out after another has is asked for a key at this address, and led back to it."""
    return RedirectResponse("/ui", 303)


def _onward(request: Request) -> Response:
    return RedirectResponse(_next(request), 303)


def _next(request: Request) -> str:
    return _own_page(request.query_params.get("next", ""))


def _own_page(address: str) -> str:
    """So that a crafted link can't send a user elsewhere."""
    return address if _A_PAGE.fullmatch(address) and "/." not in address.partition("?")[0] else "/ui"
