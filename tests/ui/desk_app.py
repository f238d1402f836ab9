"""An app with a tool loop, which crashes when it is asked to."""

import json
import os
from urllib.request import Request, urlopen

TOOLS = [{"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}]


def answer(question):
    messages = [{"role": "system", "content": "Cite a source."}, {"role": "user", "content": question}]
    while calls := (reply := _ask(messages)).get("tool_calls"):
        messages += [reply, *({"role": "tool", "tool_call_id": c["id"], "content": "30 days"} for c in calls)]
    if "crash" in question:
        print("<b>opening</b> the index\n" * 40)
        raise RuntimeError("the index is gone")
    return {"text": reply["content"], "sources": ["returns.md"]}


def _ask(messages):
    body = json.dumps({"model": "any", "messages": messages, "tools": TOOLS}).encode()
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    with urlopen(Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)) as response:
        return json.load(response)["choices"][0]["message"]
