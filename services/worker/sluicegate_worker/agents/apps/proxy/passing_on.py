"""Sends an app's other calls where they would have gone without the proxy, with the key it would have had."""

import os
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web
from yarl import URL

from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.proxies import proxy_for
from sluicegate_worker.agents.apps.proxy.address import Address
from sluicegate_worker.agents.apps.proxy.stand_ins import STAND_IN
from sluicegate_worker.agents.apps.proxy.swap import Swap
from sluicegate_worker.agents.apps.proxy.wire import Provider
from sluicegate_worker.models.redaction import Redactor, declare_secret, worker_secrets

_PER_HOP = {
    "host",
    "connection",
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "accept-encoding",
}
_KEY_REFUSED = (401, 403)
_LASTING = (*_KEY_REFUSED, 404)


class PassingOn:
    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self, request: web.Request, provider: Provider, address: Address, swap: Swap | None
    ) -> web.StreamResponse:
        """A failure is noted in `swap`."""
        stand_in, replaces = address.key, address.replaces
        url = URL(f"{provider.real_url().rstrip('/')}/{request.raw_path.split('/', 4)[4]}", encoded=True)
        content = await request.read()
        key = os.environ.get(provider.key_variable, "").strip()
        declare_secret([provider.key_variable])
        # It has the other stand-in if it keeps this provider's key under a name of its own.
        given = ((name, value.replace(STAND_IN, stand_in)) for name, value in request.headers.items())
        headers = [
            (name, value.replace(stand_in, key))
            for name, value in given
            if name.lower() not in _PER_HOP and (key or stand_in not in value)
        ]
        unanswered, asked = swap.unanswered if swap else {}, (url, hash(content))
        response, secrets = web.StreamResponse(), worker_secrets()

        def note_failure(cause: str, kind: type[EpisodeError]) -> None:
            swapped = f" (only calls for {replaces!r} are swapped)" if replaces else ""
            place = url.with_user(None).with_query(None)
            unanswered[asked] = kind(secrets.error(f"the app's own call to {place} failed: {cause}{swapped}"))

        try:
            async with self._session.request(
                request.method,
                url,
                data=content or None,
                headers=headers,
                allow_redirects=False,
                proxy=proxy_for(url.scheme, url.raw_host),
            ) as upstream:
                status = upstream.status
                unanswered.pop(asked, None)
                if status in _LASTING or status == 429 or status >= 500:
                    note_failure(f"HTTP {status}", Unusable if status in _LASTING else EpisodeError)
                if status in _KEY_REFUSED and request.method == "POST":
                    address.refusal = _refusal(url, status, provider, has_key=bool(key))
                response.set_status(status)
                response.headers.extend(
                    (name, secrets.text(value))
                    for name, value in upstream.headers.items()
                    if name.lower() not in _PER_HOP
                )
                await response.prepare(request)
                async for lines in _whole_lines(upstream.content):
                    await response.write(_redacted(lines, secrets))
        except (aiohttp.ClientError, OSError) as error:
            # Otherwise it is the app that left. Its transport is closing for a while before it is gone.
            if request.transport is not None and not request.transport.is_closing():
                note_failure(type(error).__name__, EpisodeError)
                if not response.prepared:
                    return provider.error(502, f"{url.host} can't be reached")
                request.transport.abort()
        return response


def _refusal(url: URL, status: int, provider: Provider, *, has_key: bool) -> Unusable:
    """An app that catches it would answer without its retrieval, on both sides alike."""
    name = provider.key_variable
    why = f"check {name}" if has_key else f"export {name}, as one in the app's `.env` isn't passed on"
    text = f"the app's own call to {url.with_user(None).with_query(None)} failed: HTTP {status}; {why}"
    return Unusable(worker_secrets().error(text))


async def _whole_lines(content: aiohttp.StreamReader) -> AsyncIterator[bytearray]:
    """As they arrive. A key may lie across two chunks, but not across two lines."""
    pending = bytearray()
    async for chunk in content.iter_any():
        lines, newline, rest = chunk.rpartition(b"\n")
        if newline:
            yield pending + lines + newline
            pending.clear()
        pending += rest
    yield pending


def _redacted(content: bytearray, secrets: Redactor) -> bytes:
    return secrets.text(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
