"""Who may call. One guard stands before the router, so a new route is closed until it is listed here."""

import hmac
import ipaddress
from collections.abc import Callable
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp, Receive, Scope, Send

from sluicegate.core.errors import InvalidInput, Unavailable
from sluicegate.resources.callers import OWNER_HEADER, RIGHTS, Rights
from sluicegate.settings import Settings
from sluicegate_api.access.gate_keys import KEY_IN_BODY, is_open_to_gate_keys
from sluicegate_api.access.keys import PASS_SECONDS, Key, Keys
from sluicegate_api.access.reviewers import (
    REVIEWS_PAGE,
    is_about_reviews,
    is_for_reviewers,
    is_from_another_site,
)
from sluicegate_api.access.throttle import Throttle, Throttled
from sluicegate_api.problems import problem

_PROBES = ("/healthz", "/readyz")
_READS = ("GET", "HEAD")
_COOKIE = "sluicegate_pass"
_SIGN_IN_BYTES = 16_384
_CHALLENGE = {"WWW-Authenticate": "Bearer"}

BEARER_SCHEME = Depends(
    HTTPBearer(
        scheme_name="key",
        description="A secret from `SLUICEGATE_API_KEYS`. A server without keys needs none.",
        auto_error=False,
    )
)
"""Only describes the guard in the OpenAPI document."""


async def _caller(request: Request) -> str | None:
    name: str | None = request.state.caller
    return name


Caller = Annotated[str | None, Depends(_caller)]
"""The name of the caller's key, or `None` when the server has no keys."""


def check_binding(settings: Settings, host: str) -> None:
    """Refuse to serve other machines without keys."""
    if not (Keys(settings.api_keys) or _is_loopback(host) or settings.allow_anonymous):
        raise InvalidInput(
            f"anyone who can reach {host or 'this machine'} could spend your model keys; "
            "set SLUICEGATE_API_KEYS, or accept that with SLUICEGATE_ALLOW_ANONYMOUS=true"
        )


def guard(app: FastAPI, settings: Settings, owner_token: str | None) -> None:
    app.state.owner_token = owner_token
    app.state.keys, app.state.sign_in_page = Keys(settings.api_keys), None
    app.state.throttle = Throttle()
    app.add_middleware(_Guard, allowed_hosts={_host_name(host) for host in settings.allowed_hosts} - {""})


def offer_sign_in(app: FastAPI, page: Callable[[Request], Response]) -> None:
    """Answer a request for a page that comes without a key with `page`. The guard sets the status to 401."""
    app.state.sign_in_page = page


def has_keys(request: Request) -> bool:
    return bool(request.app.state.keys)


def sign_in(request: Request, response: Response, secret: str) -> bool:
    """If `secret` is a key's, give the browser a cookie that can't spend or ship. May raise `Throttled`."""
    key: Key | None = request.app.state.keys.with_secret(secret)
    request.app.state.throttle.admit(request, secret, key)
    if key is None or key.scope == "gate":
        return False
    secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    # Lax, so that a link in a pull request opens its page.
    response.set_cookie(_COOKIE, key.new_pass(), PASS_SECONDS, secure=secure, httponly=True, samesite="lax")
    return True


def sign_out(response: Response) -> None:
    response.delete_cookie(_COOKIE, httponly=True, samesite="lax")


class _Guard:
    def __init__(self, app: ASGIApp, allowed_hosts: set[str]) -> None:
        self._app, self._allowed_hosts = app, allowed_hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return
        refusal = None
        if scope["type"] == "http":
            request = Request(scope)
            refusal = self._refusal(request)
            if request.state.only_gates:
                refusal = await _refuse_gate_key(request)
            RIGHTS.set(Rights(only_reads=request.state.only_reads, is_owner=_is_owner(request)))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        request.state.caller, request.state.only_reads = None, has_keys(request)
        request.state.only_reviews = request.state.only_gates = False
        path = request.scope["path"]
        if path in _PROBES:  # A kubelet sends the pod's address as Host, and no key.
            return None
        if request.method not in _READS and is_about_reviews(path) and is_from_another_site(request):
            return problem(403, "a review can't be answered from another site's page")
        if not has_keys(request):
            return self._refuse_other_sites(request)
        if path in ("/ui/sign-in", *KEY_IN_BODY) or path.startswith("/ui/static/"):
            return _refuse_large_body(request)
        return _refuse_without_key(request)

    def _refuse_other_sites(self, request: Request) -> Response | None:
        """Without keys, any web page that the user opens could call a server on loopback."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        advice = "add its name to SLUICEGATE_ALLOWED_HOSTS, or set SLUICEGATE_API_KEYS"
        if not _is_loopback(name := _host_name(host)) and name not in self._allowed_hosts:
            return problem(403, f"a server without keys refuses the Host {host[:100]!r}; {advice}")
        site = host if origin is None else origin.partition("://")[2]
        if site.lower() != host.lower() and _host_name(site) not in self._allowed_hosts:
            return problem(403, f"a server without keys refuses the Origin {origin!r:.100}; {advice}")
        return None


def _is_owner(request: Request) -> bool:
    token: str | None = request.app.state.owner_token
    offered = request.headers.get(OWNER_HEADER, "")
    return token is not None and hmac.compare_digest(offered.encode(), token.encode())


def _refuse_without_key(request: Request) -> Response | None:
    keys: Keys = request.app.state.keys
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    is_bearer = scheme.lower() == "bearer"
    offered = secret if is_bearer else request.cookies.get(_COOKIE, "")
    key = keys.with_secret(offered) if is_bearer else keys.with_pass(offered)
    try:
        if offered:
            request.app.state.throttle.admit(request, offered, key)
    except Throttled as error:
        return problem(429, str(error), headers={"Retry-After": str(error.seconds)})
    if key is None:
        return _challenge(request, "this key isn't valid" if is_bearer else "a key is needed")
    request.state.caller, request.state.only_reads = key.name, not (is_bearer and key.may_write)
    request.state.only_reviews, request.state.only_gates = key.scope == "review", key.scope == "gate"
    return _refuse_beyond_scope(request, key, is_bearer=is_bearer)


def _refuse_beyond_scope(request: Request, key: Key, *, is_bearer: bool) -> Response | None:
    path = request.scope["path"]
    if key.scope == "review" and not is_for_reviewers(path):
        if request.method in _READS and path in ("/", "/ui"):
            return RedirectResponse(REVIEWS_PAGE, 303)
        return problem(403, f"the key {key.name!r} can only read and answer reviews; see {REVIEWS_PAGE}")
    if request.method in _READS or path == "/ui/sign-out":
        return None
    if is_about_reviews(path):
        return problem(403, f"the key {key.name!r} can only read") if key.scope == "read" else None
    if not is_bearer:
        return problem(
            403, "a browser's sign-in can only read, and answer reviews; send a write key as a bearer token"
        )
    return None if key.may_write else problem(403, f"the key {key.name!r} can only read")


async def _refuse_gate_key(request: Request) -> Response | None:
    """Apart from the other scopes, as only the database knows which gates are a deployment's own."""
    try:
        if await is_open_to_gate_keys(request):
            return None
    except Unavailable as error:
        return problem(503, str(error))
    return problem(403, f"the key {request.state.caller!r} can only start and read a deployment's own gates")


def _challenge(request: Request, cause: str) -> Response:
    path, page = request.scope["path"], request.app.state.sign_in_page
    if page is None or not (path in ("/", "/ui", "/docs") or path.startswith("/ui/")):
        advice = "send `Authorization: Bearer SECRET` (the CLI reads SLUICEGATE_API_KEY)"
        return problem(401, f"{cause}; {advice}", headers=_CHALLENGE)
    form: Response = page(request)
    form.status_code = 401
    form.headers.update(_CHALLENGE)
    return form


def _refuse_large_body(request: Request) -> Response | None:
    """A stranger must not be able to fill the server's memory."""
    if "transfer-encoding" in request.headers:
        return problem(411, "send the body with a Content-Length")
    if int(request.headers.get("content-length", 0)) > _SIGN_IN_BYTES:
        return problem(413, f"the body is larger than {_SIGN_IN_BYTES:,} bytes")
    return None


def _host_name(authority: str) -> str:
    """Without its port or brackets, in lower case. Empty if it is malformed."""
    try:
        parts = urlsplit(f"//{authority}")
    except ValueError:
        return ""
    return (parts.hostname or "") if parts.netloc == authority and "@" not in authority else ""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
