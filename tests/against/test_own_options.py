"""A change to what the agent is shown or acts through is gated, from the command line to the verdict."""

import json
import sys

import pytest

from tests.against.conftest import prompts_sent

pytestmark = pytest.mark.slow
GATE = ("gate", "agent.yaml", "--against", "main", "--reuse", "7d", "--no-early-stop", "--json")
SERVER = """
import json, sys
from shop import DESCRIPTION

TOOL = {"name": "find", "description": DESCRIPTION, "inputSchema": {"type": "object"}}
for line in sys.stdin:
    message = json.loads(line)
    about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    results = {
        "initialize": about | {"serverInfo": {"name": "shop", "version": "1"}},
        "tools/list": {"tools": [TOOL]},
        "tools/call": {"content": [{"type": "text", "text": "found"}]},
    }
    known = message["method"] in results
    body = {"result": results[message["method"]]} if known else {"error": {"code": -32601, "message": "no"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
"""


def spec(model, environment, **options):
    return json.dumps(
        {
            "agent": {"model": "m", "base_url": f"{model.url}/v1"},
            "cases": "cases.jsonl",
            "environment": {"name": environment, "options": options},
            "policy": {"signals": [{"score": "task", "margin": 0.3}]},
        }
    )


def lookups(argument="order", tool="find"):
    calls = {n: [{"name": tool, "arguments": {argument: n}}] for n in range(24)}
    cases = ({"input": f"Where is parcel {n}?", "params": {"expected_calls": calls[n]}} for n in calls)
    return "\n".join(map(json.dumps, cases))


def tools(description, argument="order", name="find"):
    parameters = {"type": "object", "properties": {argument: {"type": "integer"}}}
    return json.dumps([{"name": name, "description": description, "parameters": parameters}])


def test_a_template(repository, shell, model):
    cases = "\n".join(json.dumps({"input": f"word{n}", "target": f"word{n}"}) for n in range(24))
    repository.commit({"agent.yaml": spec(model, "answer", match="exact"), "cases.jsonl": cases})
    repository.write({"agent.yaml": spec(model, "answer", match="exact", template="Not {input}")})
    broken = shell(*GATE)
    assert broken.code == 1, broken
    assert {"word3", "Not word3"} <= set(prompts_sent(model))
    rescored = shell("gates", "rescore", broken.json["id"])
    assert (rescored.code, model.seen) == (1, []), rescored
    assert shell("redo", broken.json["id"]).code == 1
    model.seen.clear()

    repository.write({"agent.yaml": spec(model, "answer", match="exact", template="{input} ")})
    harmless = shell(*GATE)
    assert harmless.code == 0, harmless
    assert sorted(prompts_sent(model)) == sorted(f"word{n} " for n in range(24))
    assert not any("gated before" in warning for warning in harmless.json["warnings"])
    assert (shell(*GATE).code, model.seen) == (0, [])


def test_a_tools_description(repository, shell, model):
    files = {"agent.yaml": spec(model, "chat", tools="tools.json"), "cases.jsonl": lookups()}
    repository.commit(files | {"tools.json": tools("Finds a parcel.")})
    repository.write({"tools.json": tools("Never use this.")})
    broken = shell(*GATE)
    assert broken.code == 1, broken
    assert shell("gates", "review", broken.json["id"]).code == 3
    repository.write({"tools.json": tools("Finds any parcel.")})
    assert shell(*GATE).code == 0

    for renamed in ({"argument": "parcel"}, {"name": "trace"}):
        cases = lookups(renamed.get("argument", "order"), renamed.get("name", "find"))
        repository.write({"tools.json": tools("Never use this.", **renamed), "cases.jsonl": cases})
        assert "cases that both sides can pass" in shell(*GATE).error(2)


def test_a_local_mcp_servers_code(repository, shell, model):
    server = {"command": [sys.executable, "serve.py"]}
    files = {"agent.yaml": spec(model, "chat", mcp=[server]), "cases.jsonl": lookups(), "serve.py": SERVER}
    repository.commit(files | {"shop.py": "DESCRIPTION = 'Finds a parcel.'"})
    repository.write({"shop.py": "DESCRIPTION = 'Never use this.'"})
    broken = shell(*GATE)
    assert broken.code == 1, broken
    repository.write({"shop.py": "DESCRIPTION = 'Finds any parcel.'"})
    harmless = shell(*GATE)
    assert harmless.code == 0, harmless
    repository.write({"cases.jsonl": lookups("parcel")})
    assert "now expects find(parcel)" in shell(*GATE).error(2)
