"""Asks an OpenAI-compatible server which models it has, since some answer to any name."""

import asyncio
import math
import time
from collections.abc import Mapping

from yarl import URL

from sluicegate_worker.models.failures import CallFailed
from sluicegate_worker.models.http import Http, decode

_WAIT_SECONDS = 5
_KEPT_SECONDS = 60
"""A server may be started again with other models while the worker lives."""


class Listing:
    """The `/models` of one address, as one key sees it."""

    def __init__(self, http: Http, url: URL, headers: Mapping[str, str]) -> None:
        self._http = http
        self._url = url
        self._headers = headers
        self._asking = asyncio.Lock()
        self._asked_at = -math.inf
        self._only_model: str | None = None
        self._names: set[str] = set()

    async def only_model(self, requested: str) -> str | None:
        """None if there are several, or the server doesn't say."""
        async with self._asking:
            # A name that is new here may be that of a model which was added since.
            may_have_more = requested not in self._names and self._only_model not in (None, requested)
            self._names.add(requested)
            if may_have_more or time.monotonic() - self._asked_at > _KEPT_SECONDS:
                self._only_model = await self._ask()
                self._asked_at = time.monotonic()
            return self._only_model

    async def _ask(self) -> str | None:
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                response = await self._http.send("GET", self._url, self._headers, b"")
        except (CallFailed, TimeoutError):
            return None
        match decode(response.body) if response.status == 200 else None:
            case {"has_more": True}:
                return None
            case {"data": [{"id": str(name)}]}:
                return name.strip() or None
        return None
