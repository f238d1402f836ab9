"""MCP servers that answer in unusual, but allowed, ways."""

import asyncio
import json
from pathlib import Path

import pytest
import uvicorn
from mcp import types
from mcp.server import MCPServer
from starlette.responses import JSONResponse

from sluicegate import Action
from sluicegate.specs.mcp import McpServer as Definition
from sluicegate_cli.servers.hosting import listen, url_of
from sluicegate_worker.environments.chat.mcp_connection import Connection
from sluicegate_worker.environments.chat.mcp_results import observation_of
from tests.api.fake_models import uses

FIELD = [json.loads(line) for line in (Path(__file__).parents[1] / "data/field/mcp.jsonl").open()]


@pytest.mark.parametrize("row", FIELD, ids=lambda row: row["kind"])
def test_the_agent_sees_a_whole_result_of_a_tool_that_is_listed_once(models, mcp, play, row):
    mcp.canned = row
    agent = models.agent([uses(("stock", {})), lambda asked: asked["messages"][-1]["content"]])
    _, episode = play(agent, row["target"], {"mcp": [f"{mcp.url}/canned"], "match": "contains"})
    assert (episode["scores"]["task"], len(episode["tools"])) == (1, 1)


@pytest.mark.parametrize(
    ("texts", "structured", "seen"),
    [
        (['{ "n": 1 }'], {"n": 1}, '{ "n": 1 }'),
        (["17"], {"result": "17"}, "17"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
        ([], {"n": 1}, {"n": 1}),
        (["Found 1 item"], {"n": 1}, 'Found 1 item\n{"n": 1}'),
    ],
)
def test_structured_content_is_shown_once(texts, structured, seen):
    content = [types.TextContent(text=text) for text in texts]
    assert observation_of(types.CallToolResult(content=content, structured_content=structured)) == seen


@pytest.mark.parametrize("tool", ["server_error", "http_500"])
def test_a_tool_that_reports_an_error_is_not_run_again(models, mcp, play, tool):
    _, episode = play(models.agent(uses((tool, {}))), "3", {"mcp": [mcp.url]})
    assert (episode["status"], mcp.calls.count(tool)) == ("errored", 1)


async def test_a_server_that_speaks_only_the_revision_without_a_handshake():
    tools = MCPServer("adder")

    @tools.tool()
    def add(a: int, b: int) -> int:
        return a + b

    app = tools.streamable_http_app()

    async def without_handshake(scope, receive, send):
        if scope["type"] != "http" or (b"mcp-protocol-version", b"2026-07-28") in scope["headers"]:
            return await app(scope, receive, send)
        error = {"code": types.UNSUPPORTED_PROTOCOL_VERSION, "message": "Unsupported protocol version"}
        return await JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(without_handshake, log_config=None))
    with listen("127.0.0.1", 0) as listener:
        connection = Connection("it", Definition(url=f"{url_of(listener)}/mcp"), timeout=30)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            assert [tool.name for tool in await connection.begin()] == ["add"]
            assert (await connection.call(Action("add", {"a": 1, "b": 2}))).observation == "3"
        finally:
            connection.hang_up()
            server.should_exit = True
            await asyncio.wait([connection.keeper, serving])
