"""OpenEnv's transport: one request and one reply at a time, with nothing taken on trust."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
from yarl import URL

from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.core.values import JsonObject, clean_json, clean_text
from sluicegate.envs.openenv import EPISODE_LOST
from sluicegate.proxies import proxy_for
from sluicegate_worker.environments.types import SessionLost

MAX_MESSAGE_BYTES = 4 * 2**20
_GOODBYE_SECONDS = 2.0
_SENT_ON_CONNECT = ("CAPACITY_REACHED", "FACTORY_ERROR")


class Unreachable(Exception):
    """The server did not answer, a proxy answered for it, or it could not make an environment."""


class Disconnected(SessionLost):
    """The server closed the connection."""


class Refusal(EpisodeError):
    """The server answered with an error message."""

    def __init__(self, url: str, data: JsonObject) -> None:
        self.code = one_line(data.get("code"))
        self.reason = _validation_problems(data.get("errors")) or one_line(data.get("message"))
        self.episode_lost = data.get(EPISODE_LOST) is True
        super().__init__(f"{url} answered {self.code}: {self.reason}")


@dataclass(frozen=True, slots=True)
class Observed:
    observation: JsonObject
    reward: float | None
    done: bool


def one_line(value: object) -> str:
    return clean_text(" ".join(str(value).split())[:500])


def http_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=[_check_status],
    )


def _proxy(url: str) -> str | None:
    address = URL(url)
    return proxy_for(address.scheme, address.raw_host)


async def _check_status(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    # A middleware, because `ws_connect` has no other way to refuse a redirect.
    response = await send(request)
    if response.status in (101, 200):
        return response
    response.close()
    problem = f"{request.url} answered {response.status}"
    if request.proxy:
        problem += f" through the proxy {request.proxy.host_port_subcomponent}"
    if response.status >= 500 or response.status == 429:
        raise Unreachable(problem)
    if 300 <= response.status < 400:
        raise Unusable(f"{problem}, and redirects are not followed; put the final address in options.url")
    raise Unusable(f"{problem}, so it is not an OpenEnv server that is open to this worker")


async def fetch_schemas(http: aiohttp.ClientSession, url: str, timeout: float) -> JsonObject:
    body = bytearray()
    try:
        async with asyncio.timeout(timeout), http.get(f"{url}/schema", proxy=_proxy(url)) as response:
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MAX_MESSAGE_BYTES:
                    raise Unusable(f"{url}/schema is over {MAX_MESSAGE_BYTES >> 20} MiB")
    except (aiohttp.ClientError, OSError, UnicodeError) as error:
        raise _unreachable(error, timeout) from None
    with suppress(ValueError, RecursionError):
        schemas: JsonObject = clean_json(json.loads(body))
        if isinstance(schemas, dict) and isinstance(schemas.get("action"), dict):
            return schemas
    raise Unusable(f"{url} is not an OpenEnv server: its /schema describes no action")


class Connection:
    """One WebSocket. Replies carry no ids, so any request that goes unanswered ends it."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, url: str, timeout: float) -> None:
        self._socket = socket
        self._url = url
        self._timeout = timeout
        self._inbox: asyncio.Queue[aiohttp.WSMessage] = asyncio.Queue(maxsize=1)
        # aiohttp answers pings only while it reads, and uvicorn hangs up on a client that is silent for
        # 40 seconds, which is less than a model may think.
        self._reader = asyncio.create_task(self._read())
        self._dropped = False

    @classmethod
    async def open(cls, http: aiohttp.ClientSession, url: str, timeout: float) -> "Connection":
        try:
            async with asyncio.timeout(timeout):
                socket = await http.ws_connect(f"{url}/ws", max_msg_size=MAX_MESSAGE_BYTES, proxy=_proxy(url))
        except aiohttp.WSServerHandshakeError:
            raise Unusable(f"{url} is not an OpenEnv server: its /ws is not a WebSocket") from None
        except (aiohttp.ClientError, OSError) as error:
            raise _unreachable(error, timeout) from None
        return cls(socket, url, timeout)

    async def observe(self, kind: str, data: JsonObject) -> Observed:
        """Send a reset or a step."""
        reply = await self._request({"type": kind, "data": data}, "observation")
        observation, reward, done = reply.get("observation"), reply.get("reward"), reply.get("done", False)
        if not (isinstance(observation, dict) and _is_reward(reward) and isinstance(done, bool)):
            await self._drop()
            raise self._junk("a malformed observation", reply)
        if reply.get("metadata"):
            observation.setdefault("metadata", reply["metadata"])
        return Observed(clean_json(observation), None if reward is None else float(reward), done)

    async def ask(self, kind: str, **fields: JsonObject) -> JsonObject:
        """Send a `stop` or `mcp` message, whose reply is of the same kind."""
        reply: JsonObject = clean_json(await self._request({"type": kind, **fields}, kind))
        return reply

    async def close(self) -> None:
        """Wait briefly for the server to hang up, which it does once the place is free again."""
        try:
            with suppress(aiohttp.ClientError, OSError):
                if not self._dropped:
                    async with asyncio.timeout(_GOODBYE_SECONDS):
                        await self._socket.send_str('{"type":"close"}')
                        await self._inbox.get()
        finally:
            await self._drop()

    async def _request(self, message: JsonObject, expected: str) -> JsonObject:
        if self._dropped:
            raise Disconnected(f"the connection to {self._url} is closed")
        try:
            asked = self._inbox.empty()
            kind, data = self._parse(await self._exchange(message) if asked else self._inbox.get_nowait())
            if kind != "error":
                if kind != expected or not asked:
                    raise self._junk("a message that was not asked for", kind)
                return data
            refusal = Refusal(self._url, data)
            if refusal.code == "SESSION_ERROR":
                raise Disconnected(str(refusal))
            if not asked and refusal.code not in _SENT_ON_CONNECT:
                raise self._junk("an error that was not asked for", refusal.reason)
        except BaseException:
            await self._drop()
            raise
        raise refusal

    async def _exchange(self, message: JsonObject) -> aiohttp.WSMessage:
        try:
            async with asyncio.timeout(self._timeout):
                # A server that has hung up may have said why, so read on after a failed send.
                with suppress(aiohttp.ClientError, OSError):
                    await self._socket.send_str(json.dumps(message))
                return await self._inbox.get()
        except TimeoutError:
            raise SessionLost(
                f"{self._url} did not answer a {message['type']} within {self._timeout:g} s "
                "(SLUICEGATE_STEP_TIMEOUT_SECONDS)"
            ) from None

    def _parse(self, frame: aiohttp.WSMessage) -> tuple[str, JsonObject]:
        if isinstance(frame.data, aiohttp.WebSocketError):
            if frame.data.code == aiohttp.WSCloseCode.MESSAGE_TOO_BIG:
                raise EpisodeError(f"{self._url} sent an observation over {MAX_MESSAGE_BYTES >> 20} MiB")
            raise self._junk("a broken WebSocket frame", frame.data)
        if frame.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
            raise Disconnected(f"{self._url} closed the connection in mid-episode")
        try:
            message = _loads(frame.data)
        except (ValueError, RecursionError):
            raise self._junk("unreadable JSON", frame.data) from None
        match message:
            case {"type": str(kind), "data": dict(data)}:
                return kind, data
        raise self._junk("something other than an OpenEnv message", frame.data)

    def _junk(self, what: str, sample: object) -> EpisodeError:
        return EpisodeError(f"{self._url} sent {what}: {one_line(str(sample)[:100])}")

    async def _read(self) -> None:
        while True:
            frame = await self._socket.receive()
            await self._inbox.put(frame)
            if frame.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                return

    async def _drop(self) -> None:
        self._dropped = True
        self._reader.cancel()
        try:
            await asyncio.wait([self._reader])
        finally:
            # aiohttp closes the socket itself if this is cut short.
            with suppress(TimeoutError):
                async with asyncio.timeout(_GOODBYE_SECONDS):
                    await self._socket.close()


def _loads(text: str | bytes) -> Any:
    # Unlike orjson, this reads the NaN and the half surrogate pairs that Python servers write.
    message = json.loads(text)
    if _too_deep(message, 100):
        raise RecursionError
    return message


def _too_deep(value: object, levels: int) -> bool:
    """Whether later encoders, which all limit nesting, might refuse it."""
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_too_deep(item, levels - 1) for item in items)


def _is_reward(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and abs(value) < 1e300)


def _unreachable(error: Exception, timeout: float) -> Unreachable:
    if isinstance(error, TimeoutError):
        return Unreachable(f"no answer within {timeout:g} s")
    if isinstance(error, aiohttp.ClientHttpProxyError):  # Its own text shows the proxy's password.
        return Unreachable(f"the proxy answered {error.status}")
    return Unreachable(one_line(error) or type(error).__name__)


def _validation_problems(errors: object) -> str:
    """pydantic's list of errors as one line; the message beside it only says "Invalid message"."""
    problems = []
    for error in errors if isinstance(errors, list) else ():
        match error:
            case {"loc": list(location), "msg": str(message)}:
                problems.append(f"{'.'.join(map(str, location)) or 'action'}: {message}")
    return one_line("; ".join(problems))
