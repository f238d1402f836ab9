"""Two versions of an app with a tool loop. The new one has lost an order, and crashes over refunds."""

import json
import os
import sys
from urllib.request import Request, urlopen

TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("look", "answer")]


def old(messages):
    return _reply(messages, {1: "packed", 2: "shipped"})


def new(messages):
    if "Order 3" in messages[-1]["content"]:
        _ask(messages)
        raise RuntimeError("the tool broke")
    reply = _reply(messages, {1: "packed", 2: "unknown"})
    if "refund" in messages[-1]["content"]:
        print("\x1b[1;31mERROR\x1b[0m the ledger is locked", file=sys.stderr, flush=True)
        raise RuntimeError("\x1b[31mno ledger\x1b[0m")
    return reply


def _reply(messages, orders):
    messages = list(messages)
    while calls := (reply := _ask(messages)).get("tool_calls"):
        messages.append(reply)
        for call in calls:
            found = orders.get(json.loads(call["function"]["arguments"]).get("order"), "noted")
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": found})
    return reply["content"]


def _ask(messages):
    system = {"role": "system", "content": "Serve the customer."}
    body = json.dumps({"model": "any", "messages": [system, *messages], "tools": TOOLS}).encode()
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    with urlopen(Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)) as response:
        return json.load(response)["choices"][0]["message"]
