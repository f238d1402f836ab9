"""The HTTP client under both routes: no redirects, no cookies, and a bound on time and size."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp
import orjson
from yarl import URL

from sluicegate.core.values import clean_json
from sluicegate.proxies import proxy_for
from sluicegate_worker.models.failures import CallFailed, Kind

MAX_REPLY_BYTES = 16 * 2**20
_SMALL_REPLY_BYTES = 2**19
_LARGE_REPLIES = 4
"""Read at once. The others wait at `_SMALL_REPLY_BYTES`, and TCP makes their servers wait too."""
_CONNECT_SECONDS = 10


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    url: URL | None = None


class Http:
    def __init__(self, timeout_seconds: float) -> None:
        self.timeout_seconds = timeout_seconds
        self._session: aiohttp.ClientSession | None = None
        self._large_replies = asyncio.Semaphore(_LARGE_REPLIES)

    async def send(self, method: str, url: URL, headers: Mapping[str, str], body: bytes) -> Response:
        session = self._session or self._open()
        proxy = proxy_for(url.scheme, url.raw_host)
        try:
            async with session.request(
                method, url, data=body, headers=headers, allow_redirects=False, proxy=proxy
            ) as response:
                if (content := await self._read(response.content)) is None:
                    raise CallFailed(Kind.REJECTED, f"the reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
                return Response(response.status, response.headers, content, url)
        except aiohttp.ClientSSLError as error:
            raise CallFailed(Kind.UNUSABLE, str(error)) from None
        except aiohttp.ClientConnectorError as error:
            refused = isinstance(error.os_error, ConnectionRefusedError)
            cause = "connection refused" if refused else error.os_error.strerror or str(error.os_error)
            raise CallFailed(Kind.UNREACHABLE, f"can't connect: {cause}") from None
        except aiohttp.ConnectionTimeoutError:
            raise CallFailed(Kind.UNREACHABLE, f"can't connect within {_CONNECT_SECONDS} s") from None
        except TimeoutError:
            raise self.timed_out() from None
        except aiohttp.ClientResponseError as error:  # its own text shows the proxy's password
            raise CallFailed(Kind.SERVER_ERROR, f"not an HTTP reply: {error.message}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise CallFailed(Kind.SERVER_ERROR, f"the connection broke: {error}") from None

    def timed_out(self) -> CallFailed:
        return CallFailed(Kind.TIMEOUT, f"no reply within {self.timeout_seconds:g} s")

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    async def _read(self, content: aiohttp.StreamReader) -> bytes | None:
        """None if it is too large."""
        chunks: list[bytes] = []
        try:
            if not await _read_up_to(_SMALL_REPLY_BYTES, content, chunks):
                async with self._large_replies:
                    if not await _read_up_to(MAX_REPLY_BYTES, content, chunks):
                        return None
            return b"".join(chunks)
        finally:
            chunks.clear()  # A traceback would keep them for as long as the call is retried.

    def _open(self) -> aiohttp.ClientSession:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=self.timeout_seconds, sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        return self._session


def encode(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:
        return orjson.dumps(clean_json(value))


def decode(body: bytes) -> Any:
    """The body's JSON, or else its text."""
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        text = body.decode("utf-8-sig", errors="replace")
    try:
        return json.loads(text, strict=False)  # takes half a surrogate pair, NaN and raw control characters
    except (ValueError, RecursionError):
        return text


async def _read_up_to(limit: int, content: aiohttp.StreamReader, chunks: list[bytes]) -> bool:
    """Whether the reply ended within the limit."""
    size = sum(map(len, chunks))
    while size <= limit and not content.at_eof():
        chunks.append(await content.readany())
        size += len(chunks[-1])
    return size <= limit
