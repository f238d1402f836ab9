"""A stand-in for a model server, so that a gate on logs can be tried with no key. In one terminal:

    python examples/last_week/stand_in.py

and in another:

    sluicegate gate --baseline logged:examples/last_week/chats.jsonl --candidate terse \
      --base-url http://127.0.0.1:8080/v1 --judge judge --judge-url http://127.0.0.1:8080/v1 --pairwise

The model `terse` sends every question about a refund to the help pages, and is blocked. `thorough` is
approved. `judge` only looks for the order's number in each reply.
"""

import json
import re
import sys
from typing import Any

from aiohttp import web


def judge(document: dict[str, Any]) -> str:
    [order] = re.findall(r"\d+", document["request"][-1]["content"])
    on_topic = [place for place in ("first", "second") if order in document[place]]
    if len(on_topic) == 1:
        return json.dumps({"reason": f"Only the {on_topic[0]} names {order}.", "winner": on_topic[0]})
    return json.dumps({"reason": f"Neither says more about {order}.", "winner": "tie"})


def reply(model: str, asked: str) -> str:
    if model == "judge":
        return judge(json.loads(asked))
    if model == "terse" and "refund" in asked:
        return "Please see our help pages."
    return f'You asked: "{asked}" I have looked it up and sent you the details.'


async def complete(request: web.Request) -> web.Response:
    body = await request.json()
    message = {"role": "assistant", "content": reply(body["model"], body["messages"][-1]["content"])}
    return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]) if sys.argv[1:] else 8080)
