"""OpenEnv's routes."""

import inspect
import json
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Body, FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse

from sluicegate.core.case import with_ids
from sluicegate.core.episode.environment import Environment
from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.values import JsonObject, Spec, clean_json
from sluicegate_api.env_server.connections import Ask, Connections
from sluicegate_api.env_server.episodes import ProtocolError, ServedEnvironment
from sluicegate_api.env_server.schemas import schemas

_PROTOCOL_VERSION = "1.0.0"
"""`openenv validate` takes the OpenAPI document's version for the protocol's."""
_REPLY_TYPES = {"reset": "observation", "step": "observation", "state": "state", "stop": "stop"}
_HTTP_STATUS = {"VALIDATION_ERROR": 422, "CAPACITY_REACHED": 503}


def create_env_app(
    environment: type[Environment], options: Spec, *, capacity: int, default_params: JsonObject
) -> FastAPI:
    """An OpenEnv server for up to `capacity` connections. A reset's data override `default_params`."""
    if inspect.isabstract(environment):
        raise InvalidInput(f"{environment.name} is played on another server, so it can't be served")
    if capacity < 1:
        raise InvalidInput("must be at least 1", field="capacity")
    own_cases = {case.id: case for case in with_ids(environment.cases(options))}
    served = ServedEnvironment(environment, options, default_params, own_cases)
    if default_params:
        served.case({})  # A wrong default fails now, not at each reset.
    connections = Connections(served, capacity)

    # No /docs, whose page loads scripts from a third party.
    app = FastAPI(title=environment.name, version=_PROTOCOL_VERSION, docs_url=None, redoc_url=None)
    app.include_router(_description_routes(environment))
    app.include_router(_one_shot_routes(connections))

    @app.exception_handler(ProtocolError)
    async def protocol_error(_: Request, error: ProtocolError) -> JSONResponse:
        return JSONResponse({"detail": error.data}, _HTTP_STATUS.get(error.code, 500))

    @app.websocket("/ws")
    async def play(socket: WebSocket) -> None:
        with suppress(WebSocketDisconnect):
            await _serve_connection(socket, connections)

    return app


def _description_routes(environment: type[Environment]) -> APIRouter:
    router = APIRouter()
    published = schemas(environment)
    description = inspect.cleandoc(environment.__doc__ or environment.name)

    @router.get("/health")
    async def health() -> JsonObject:
        return {"status": "healthy"}

    @router.get("/metadata")
    async def metadata() -> JsonObject:
        return {"name": environment.name, "description": description, "version": environment.version}

    @router.get("/schema")
    async def schema() -> JsonObject:
        return published

    @router.post("/mcp")
    async def mcp(request: Request) -> JsonObject:
        try:
            return _mcp_reply(_json_object(await request.body()))
        except ProtocolError:
            return {"jsonrpc": "2.0", "id": None, "error": {"code": -32700, "message": "Parse error"}}

    return router


def _one_shot_routes(connections: Connections) -> APIRouter:
    """As in OpenEnv's own server, each of these requests gets a fresh environment."""
    router = APIRouter()

    @router.post("/reset")
    async def reset(params: Annotated[JsonObject | None, Body()] = None) -> JsonObject:
        async with connections.take() as ask:
            return await ask("reset", clean_json(params or {}))

    @router.post("/step")
    async def step(action: Annotated[JsonObject, Body(embed=True)]) -> JsonObject:
        async with connections.take() as ask:
            await ask("reset", {})
            return await ask("step", clean_json(action))

    @router.get("/state")
    async def state() -> JsonObject:
        async with connections.take() as ask:
            await ask("reset", {})
            return await ask("state", {})

    return router


async def _serve_connection(socket: WebSocket, connections: Connections) -> None:
    # Browsers let any site open a WebSocket to localhost, and say which site in Origin.
    origin = socket.headers.get("origin")
    if origin is not None and origin.partition("://")[2] != socket.headers.get("host"):
        await socket.close()
        return
    await socket.accept()
    try:
        async with connections.take() as ask:
            while reply := await _next_reply(socket, ask):
                await _send(socket, reply)
    except ProtocolError as full:
        await _send(socket, {"type": "error", "data": full.data})
    # Only now, so that a client that sees the close can count on its place being free.
    with suppress(RuntimeError):
        await socket.close()


async def _send(socket: WebSocket, message: JsonObject) -> None:
    try:
        await socket.send_json(message)
    except RuntimeError:  # How uvicorn reports a client that left while the environment was busy.
        raise WebSocketDisconnect from None


async def _next_reply(socket: WebSocket, ask: Ask) -> JsonObject | None:
    frame = await socket.receive()
    if frame["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    try:
        message = _json_object(frame.get("text") or frame.get("bytes") or "")
        kind = str(message.get("type"))
        data = message.get("data", None if kind == "step" else {})
        if kind == "close":
            return None
        if kind not in _REPLY_TYPES and kind != "mcp":
            raise ProtocolError("UNKNOWN_TYPE", unknown_name("type", kind[:80], [*_REPLY_TYPES, "close"]))
        if not isinstance(data, dict):
            raise ProtocolError("VALIDATION_ERROR", "data must be a JSON object")
        if kind == "mcp":
            return {"type": "mcp", "data": _mcp_reply(data)}
        return {"type": _REPLY_TYPES[kind], "data": await ask(kind, data)}
    except ProtocolError as error:
        return {"type": "error", "data": error.data}


def _json_object(text: str | bytes) -> JsonObject:
    try:
        message = clean_json(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise ProtocolError("INVALID_JSON", f"invalid JSON: {error}") from None
    if not isinstance(message, dict):
        raise ProtocolError("VALIDATION_ERROR", "a message must be a JSON object")
    return message


def _mcp_reply(request: JsonObject) -> JsonObject:
    error = {"code": -32601, "message": "this environment has no MCP tools; send its actions as steps on /ws"}
    return {"jsonrpc": "2.0", "id": request.get("id"), "error": error}
