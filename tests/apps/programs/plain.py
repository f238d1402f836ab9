"""Apps that need only the standard library."""

import contextlib
import json
import os
import subprocess
import sys
import time
import urllib.request

TOOLS = [{"type": "function", "function": {"name": "get_order", "parameters": {"type": "object"}}}]
BASE = os.environ.get("OPENAI_BASE_URL")
chats = {}


def post(api, base=BASE, **body):
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    with urllib.request.urlopen(
        urllib.request.Request(f"{base}/{api}", json.dumps(body).encode(), headers)
    ) as r:
        return json.load(r)


def complete(messages, **options):
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    return post("chat/completions", **{"model": "own", "messages": messages, **options})["choices"][0][
        "message"
    ]


def ask(question):
    return "canned" if question == "canned" else complete(question, temperature=1, max_tokens=9)["content"]


def own_address(question):
    return complete(question, base=os.environ["OWN_BASE_URL"])["content"]


def apologises(question):
    with contextlib.suppress(OSError):
        return ask(question)
    return "sorry"


def mixed(question):
    post("embeddings", input=question)
    return complete(complete(question, model="small")["content"], model="big")["content"]


def remembers(input, conversation_id):
    chat = chats.setdefault(conversation_id, [])
    chat.append({"role": "user", "content": input})
    chat.append(complete(chat))
    return " ".join(message["content"] for message in chat[1::2])


def with_tool(messages, params, metadata):
    assert not params and "reference_path" not in metadata
    chat = list(messages)
    while calls := (reply := complete(chat, tools=TOOLS)).get("tool_calls"):
        chat += [reply, {"role": "tool", "tool_call_id": calls[0]["id"], "content": "shipped"}]
    return reply["content"]


def loops(count):
    chat = [{"role": "user", "content": "start"}]
    for number in range(int(count)):
        chat += [complete([{"role": "system", "content": str(number)}, *chat])]
        chat += [{"role": "user", "content": f"{number} " + "word " * 100}]
    return count


def unruly(order):
    print("about to", order)
    if order == "raise":
        raise KeyError("no such order")
    if order == "exit":
        os._exit(3)
    if order == "hang":
        print(subprocess.Popen(["sleep", "600"]).pid)
        time.sleep(600)
    while order == "print":
        sys.stderr.write("x" * 2**20)
    if order == "huge":
        return "x" * 2**25
    secrets = [name for name in os.environ if name.startswith("SLUICEGATE")]
    return {"text": order, "secrets": secrets, "prefix": sys.prefix} if order != "shapeless" else {}


if __name__ == "__main__":
    turn = json.load(sys.stdin)
    if turn["input"] == "fail":
        sys.exit("it went wrong")
    print(ask(turn["input"]))
