"""Reads JSON bodies within limits, and cleans them so that whatever is accepted can be stored."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import clean_json
from sluicegate.files.limits import MAX_NESTING, MAX_UPLOAD_BYTES, MIB
from sluicegate_api.large_bodies import PIECE_BYTES, TOO_DEEP, check_in_pieces
from sluicegate_api.problems import model_for


async def limited(request: Request) -> AsyncIterator[bytes]:
    """The body's chunks, refused as soon as it is known to be too large."""
    too_large = HTTPException(413, f"the body is larger than {MAX_UPLOAD_BYTES // MIB} MiB")
    declared = request.headers.get("content-length", "")
    if declared.isdigit() and int(declared) > MAX_UPLOAD_BYTES:
        raise too_large
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > MAX_UPLOAD_BYTES:
            raise too_large
        yield chunk


class JsonRoute(APIRoute):
    """A body is JSON whatever its Content-Type says, since `curl -d` sends another by default."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_clean(request: Request) -> Response:
            if "\x00" in request.scope["path"] or b"%00" in request.scope["query_string"]:
                raise InvalidInput("the URL holds a NUL character")
            if self.body_field is not None:
                request = await _JsonRequest.read(request)
            return await handle(request)

        return handle_clean


class _JsonRequest(Request):
    _has_body = False
    _parsed: Any = None

    @classmethod
    async def read(cls, request: Request) -> "_JsonRequest":
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        clean = cls(request.scope, request.receive)
        raw = bytearray()
        async for chunk in limited(request):
            raw += chunk
        clean._has_body = bool(raw)
        if len(raw) > PIECE_BYTES:
            clean._parsed = await asyncio.to_thread(_parse_large, raw, model_for(request, "body"))
        elif raw:
            clean._parsed = _parse(raw)
        return clean

    async def body(self) -> bytes:
        """FastAPI only asks whether there is one, so the bytes needn't be kept."""
        return b"{}" if self._has_body else b""

    async def json(self) -> Any:
        return self._parsed


def _parse_large(raw: bytearray, model: type[BaseModel] | None) -> Any:
    if model is not None:
        check_in_pieces(raw, model, _parse)
    return _parse(raw)


def _parse(raw: bytearray, depth: int = 0) -> Any:
    """`depth` is how far inside the body this part of it lies."""
    try:
        value = json.loads(raw, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise InvalidInput(TOO_DEEP) from None
    except ValueError as error:
        raise InvalidInput(f"the body isn't valid JSON: {error}") from None
    level = [value]
    for _ in range(MAX_NESTING - depth):
        inner = (one.values() if type(one) is dict else one for one in level if type(one) in (dict, list))
        level = [item for items in inner for item in items if type(item) in (dict, list)]
    if level:
        raise InvalidInput(TOO_DEEP)
    return clean_json(value)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} isn't a finite number")
    return number
