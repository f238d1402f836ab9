"""Models whose every reply a test decides, on a loopback server."""

import asyncio
import json
import threading
from collections import defaultdict
from itertools import count

from aiohttp import web

from tests.worker.models.stub import Answer, Stub, says

HANGS = object()
"""The call is held until the model's behaviour is changed."""


class FakeModels(Stub):
    """It runs in a thread of its own, as these tests block."""

    def __init__(self):
        super().__init__()
        self.listed = []
        """What /models gives, in place of the models made here."""
        self._behaviours = {}
        self._requests = defaultdict(list)
        self._serial = count()
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._thread = threading.Thread(target=self._loop.get_loop().run_forever)

    def agent(self, behaviour, **settings):
        """A new model. `behaviour` is a reply, a list of them by turn, or a function of the request."""
        agent = {"model": f"fake-{next(self._serial)}", "base_url": self.url, **settings}
        self.change(agent, behaviour)
        return agent

    def change(self, agent, behaviour):
        self._behaviours[agent["model"]] = behaviour

    def requests(self, agent):
        return list(self._requests[agent["model"]])

    async def _handle(self, request):
        if request.method == "GET":
            return web.json_response({"data": [{"id": name} for name in self.listed or self._behaviours]})
        body = await request.json()
        self._requests[body["model"]].append(body)
        while (reply := self._reply_to(body)) is HANGS:
            await asyncio.sleep(0.05)
        if not isinstance(reply, Answer):
            reply = says(reply if isinstance(reply, str) else json.dumps(reply))
        named = {"model": body["model"]} if reply.body.get("model") == "m" else {}
        return web.json_response(reply.body | named, status=reply.status)

    def _reply_to(self, request):
        reply = self._behaviours[request["model"]]
        if isinstance(reply, list):
            turn = sum(message["role"] == "assistant" for message in request["messages"])
            reply = reply[min(turn, len(reply) - 1)]
        return reply(request) if callable(reply) else reply

    def __enter__(self):
        self._loop.run(self.start())
        self._thread.start()
        return self

    def __exit__(self, *exc_info):
        loop = self._loop.get_loop()
        loop.call_soon_threadsafe(loop.stop)
        self._thread.join()
        self._loop.run(self.stop())
        self._loop.close()


def uses(*actions, finish="tool_calls"):
    """A reply that calls tools, all under one id. Each action is a name and its arguments."""
    calls = [
        {"id": "same", "type": "function", "function": {"name": name, "arguments": _as_text(arguments)}}
        for name, arguments in actions
    ]
    return says(None, finish=finish, tool_calls=calls)


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def questions(number, **fields):
    """Cases for the `answer` environment, which `echo` models and `solver` get right."""
    return [{"id": f"q{n}", "input": f"Say [[{n}]]", "target": str(n), **fields} for n in range(number)]


def solver(otherwise=None, unless=lambda number: False):
    """Answers `questions`, except that it gives `otherwise` for those picked by `unless`."""

    def answer(request):
        number = int(request["messages"][-1]["content"].partition("[[")[2].partition("]]")[0])
        return otherwise if unless(number) else str(number)

    return answer


def results(scores):
    """A gate's side, from each of `questions`' task score in order."""
    return {"results": [{"case_id": f"q{n}", "scores": {"task": score}} for n, score in enumerate(scores)]}
