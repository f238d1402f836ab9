"""Models whose every reply a test decides, on a loopback server."""

import asyncio
import json
import threading
from itertools import count

from tests.models.stub import Answer, Stub, says


class Puppets:
    def __init__(self):
        self._stub = Stub()
        self._stub.will(self._answer)
        self._behaviours = {}
        self._serial = count()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def agent(self, behaviour, **settings):
        """A new model. `behaviour` is a reply, a list with one for each turn, or a function of the request."""
        agent = {"model": f"puppet-{next(self._serial)}", "base_url": self._stub.url, **settings}
        self.change(agent, behaviour)
        return agent

    def change(self, agent, behaviour):
        self._behaviours[agent["model"]] = behaviour

    def requests(self, agent):
        return [seen.body for seen in list(self._stub.seen) if seen.body["model"] == agent["model"]]

    def _answer(self):
        request = self._stub.seen[-1].body
        reply = self._behaviours[request["model"]]
        if isinstance(reply, list):
            turn = sum(message["role"] == "assistant" for message in request["messages"])
            reply = reply[min(turn, len(reply) - 1)]
        if callable(reply):
            reply = reply(request)
        return (
            reply
            if isinstance(reply, Answer)
            else says(reply if isinstance(reply, str) else json.dumps(reply))
        )

    def __enter__(self):
        self._loop.run_until_complete(self._stub.start())
        self._thread.start()
        return self

    def __exit__(self, *exc_info):
        asyncio.run_coroutine_threadsafe(self._stub.stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


HANGS = says(delay=600)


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
