"""Unfinished work of 0.2.0 that reaches beyond its models: apps, an MCP server and a webhook, with keys.

`python -m tests.releases.with_apps CHECKOUT PACKAGES` records it. CHECKOUT is a copy of that release, and
PACKAGES a folder with the version of `mcp` that it pins.
"""

import gzip
import json
import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.api.fake_models import questions
from tests.production.recorder import Recorder
from tests.releases.unfinished import BEHAVIOURS, BY_MEANS, NUMBERS, PACKAGE_FOLDERS, Lab
from tests.support.cluster import Api, Process
from tests.support.processes import wait_until

RECORDED = Path(__file__).parents[1] / "data" / "with_apps" / "0.2.0"
KEY = "k3y-0f-th3-t3am"
CONTEXT = "Add the numbers."
BOT = """
import json, os, pathlib, urllib.request

def answer(question):
    prompt = pathlib.Path(__file__).with_name("prompt.txt").read_text()
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": question}]
    body = json.dumps({"model": "any", "messages": messages}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
"""


def set_up(folder, lab):
    """Returns the server's variables."""
    (folder / "bot").mkdir()
    (folder / "bot/bot.py").write_text(BOT)
    (folder / "bot/prompt.txt").write_text(CONTEXT)
    apps = {"bot": {"python": "bot.py:answer", "directory": "bot", "concurrency": 1}}
    (folder / "config.json").write_text(
        json.dumps({"endpoints": {"lab": {"base_url": lab.url}}, "apps": apps})
    )
    return {
        "SLUICEGATE_DATA_DIR": str(folder / "data"),
        "SLUICEGATE_CONFIG": str(folder / "config.json"),
        "SLUICEGATE_WEBHOOK_SECRET": "whsec_" + "A" * 32,
    }


def services():
    """A URL app and an MCP server, which answer only to their key."""

    def locked(answer):
        def checked(request):
            if not request.path.endswith(f"={KEY}"):
                return 401, {}, b""
            if (reply := answer(request.json) if request.body else None) is None:
                return (202 if request.body else 405), {}, b""
            return 200, {"content-type": "application/json"}, json.dumps(reply).encode()

        return checked

    def as_app(body):
        return {"choices": [{"message": {"content": BEHAVIOURS["right"](body)}}]}

    def as_mcp(message):
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
        result = {
            "initialize": about | {"protocolVersion": "2025-06-18"},
            "tools/list": {"tools": [{"name": "find", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "packed"}]},
        }.get(message["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        return {"jsonrpc": "2.0", "id": message["id"], **body} if "id" in message else None

    recorder = Recorder()
    recorder.answers = {"app": locked(as_app), "mcp": locked(as_mcp)}
    return recorder


def work(api, lab, url):
    def judged(name, replies=None):
        judge = {"type": "judge", "name": "polite", "rubric": "Is it polite?"}
        return {**NUMBERS, "scorers": [judge | {"agent": lab.model(f"grader/{name}", replies)}]}

    def bot(name, replies=None):
        return {"app": "bot", **lab.model(f"right/{name}", replies)}

    remote = {"app": {"url": f"{url}/app/ask?code={KEY}"}}
    for name, agent in (("local", bot("local")), ("remote", remote)):
        api.put(f"/deployments/{name}", json={"agent": agent}).raise_for_status()
    stored = api.run(**judged("gate"), agent=bot("stored"))
    yield (
        "gate",
        "/gates",
        {"baseline": {"run": stored["id"]}, "candidate": bot("gate", 2), "policy": BY_MEANS},
    )
    yield "judged", "/runs", {**judged("run", 3), "agent": bot("run")}
    one_by_one = {"limits": {"concurrency": 1}, "webhook": f"{url}/hook/ended?token={KEY}"}
    yield "remote", "/runs", {**judged("remote", 1), "agent": remote, **one_by_one}
    shop = {"name": "chat", "options": {"mcp": [f"{url}/mcp/shop?api_key={KEY}"]}}
    cases = [{"input": case["input"], "params": {"expected_calls": ["find"]}} for case in questions(3)]
    yield (
        "mcp",
        "/runs",
        {"agent": lab.model("helper/mcp", 3), "environment": shop, "cases": cases, **one_by_one},
    )


def record(checkout, packages):
    with tempfile.TemporaryDirectory() as name, Lab() as lab, services() as recorder:
        variables = set_up(Path(name), lab)
        variables["PYTHONPATH"] = os.pathsep.join(
            [*(str(checkout / each) for each in PACKAGE_FOLDERS), str(packages)]
        )
        with Process("serve", env=variables) as server, Api(server.url) as api:
            ids = {kind: api.submit(path, body)["id"] for kind, path, body in work(api, lab, recorder.url)}
            wait_until(lambda: lab.held == set(lab.allowances))
            time.sleep(5)  # for every reply to be stored
            server.kill()
        with closing(sqlite3.connect(Path(name, "data/sluicegate.db"))) as database:
            dump = "\n".join(database.iterdump()).replace(recorder.url, "http://SERVICES")
    RECORDED.mkdir(parents=True)
    (RECORDED / "sluicegate.sql.gz").write_bytes(gzip.compress(dump.encode()))
    answered = sorted(" ".join(call) for call in lab.answered)
    (RECORDED / "work.json").write_text(json.dumps({"ids": ids, "answered": answered}, indent=1) + "\n")


if __name__ == "__main__":
    record(*(Path(each).resolve() for each in sys.argv[1:]))
