"""A loopback server that gives the replies a test lines up, and what tests need to call it."""

import asyncio
import json
import time
from dataclasses import dataclass, field

from aiohttp import web

from sluicegate_worker.models.types import ChatRequest

ASK = ChatRequest([{"role": "user", "content": "Go."}])
TOOL = {"type": "function", "function": {"name": "look", "parameters": {"type": "object", "properties": {}}}}
ASK_WITH_TOOLS = ChatRequest(ASK.messages, tools=[TOOL])
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


@dataclass
class Answer:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    hangs_up: bool = False


@dataclass
class Seen:
    url: object
    headers: dict
    body: dict
    at: float


def says(content="ok", *, finish="stop", usage=USAGE, delay=0, **fields):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **fields},
        "finish_reason": finish,
    }
    body = {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
    return Answer(body | ({"usage": usage} if usage else {}), delay=delay)


def calls(*arguments, finish="tool_calls", **fields):
    made = [
        {"id": "same", "type": "function", "function": {"name": "look", "arguments": a}} for a in arguments
    ]
    return says(None, finish=finish, tool_calls=made, **fields)


def fails(status, message="no", headers=None, **fields):
    return Answer({"error": {"message": message, **fields}}, status, headers or {})


class Stub:
    """Gives `answers` in order and repeats the last. An answer may be a function that returns one."""

    def __init__(self):
        self.answers = [says()]
        self.seen = []
        self.in_flight = self.peak = self.port = 0

    def will(self, *answers):
        self.answers = list(answers)

    async def start(self):
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/v1"
        return self

    async def stop(self):
        await self._runner.cleanup()

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        sent = await request.json() if request.can_read_body else None
        self.seen.append(Seen(request.rel_url, headers, sent, time.monotonic()))
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        answer = answer() if callable(answer) else answer
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            await asyncio.sleep(answer.delay)
        finally:
            self.in_flight -= 1
        if answer.hangs_up:
            request.transport.close()
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        return web.Response(
            body=body, status=answer.status, headers=answer.headers, content_type="application/json"
        )


class Sleeper:
    async def wait(self, seconds):
        if seconds:
            await asyncio.sleep(seconds)


class Hurrier:
    """Notes each wait in place of sitting through it."""

    def __init__(self):
        self.waits = []

    async def wait(self, seconds):
        if seconds:
            self.waits.append(seconds)
            await asyncio.sleep(0)
