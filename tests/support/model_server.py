"""A scripted OpenAI-compatible chat server, cheap enough not to show in a benchmark.

It solves the three classic release tasks in eight turns each, by tool call if the request offers tools
and by JSON otherwise. Options follow any prefix in the model's name, as in `m,delay=0.2,throttle=0.1`:

    delay=S     wait S seconds before each reply
    spread=S    vary that by up to S either way, so that episodes don't move in step
    throttle=P  answer a share P of requests with 429 and `Retry-After: 1`
    fail=P      answer a share P of requests with 500
    status=N    answer every request with status N
    slip=P      pick the wrong release channel in a share P of episodes
    style=NAME  reply in text, with the JSON action wrapped by one of STYLES
    echo=P      repeat what the last user message has between [[ and ]]; wrong for a share P of inputs

`python model_server.py [PORT]` listens on loopback and prints its port. `GET /stats` gives the counters
and `POST /reset` zeroes them. It needs only the standard library. `/messages` replies as Anthropic does.
"""

import asyncio
import json
import random
import re
import subprocess
import sys
import time
import zlib
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPConnection
from typing import Any, Self, cast

Json = dict[str, Any]


def _solution(documents: str, channel: str, **fields: str) -> list[Json]:
    reads = [{"action_type": "inspect", "target": name} for name in documents.split()]
    writes = [{"action_type": "set_field", "target": name, "value": text} for name, text in fields.items()]
    return [*reads, *writes, {"action_type": "set_decision", "value": channel}, {"action_type": "submit"}]


# Keyed by a document that only that task has, so a byte search of the request tells the task.
SOLUTIONS = {
    b"risk_note": _solution(
        "release_brief eval_sheet risk_note",
        channel="beta",
        base_model="Qwen2.5-7B-Instruct",
        eval_summary="gsm8k=0.78; math500=0.61; aime24=0.18",
        limitations="long derivations; medical advice",
    ),
    b"license_audit": _solution(
        "license_audit safety_report policy_note",
        channel="beta",
        license="apache-2.0",
        safety_guardrails="prompt_injection_filter; pii_redaction",
        blocked_use_cases="legal advice; medical advice",
    ),
    b"red_team_note": _solution(
        "regression_report red_team_note launch_policy",
        channel="hold",
        known_regressions="latency; throughput",
        launch_blockers="chain-of-thought extraction bypass",
        public_summary="release on hold pending latency and safety fixes.",
    ),
}

# The text before and after the action.
STYLES = {
    "plain": ("", ""),
    "fenced": ("```json\n", "\n```"),
    "prose": ("Next step {as planned}:\n", "\nThat should do {it}."),
    "think": ('<think>Perhaps {"action_type": "submit"}? Not yet.</think>\n', ""),
    "openthink": ('Perhaps {"action_type": "submit"}? Not yet.\n</think>\n\n', ""),
    "nul": ("note \x00 \ud83d\n", ""),
}

_CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)")
_REPLY_HEAD = b"HTTP/1.1 %d X\r\ncontent-type: application/json\r\n%scontent-length: %d\r\n\r\n"


class _Model:
    """Decides each reply and keeps the counters."""

    def __init__(self) -> None:
        self.in_flight = 0
        self.reset()

    def reset(self) -> None:
        self._random = random.Random(0)
        self._counts = Counter(requests=0, replies=0)
        self._by_model: Counter[str] = Counter()
        self._times: dict[str, float] = {}
        self._peak_in_flight = 0

    def stats(self) -> Json:
        load = {"in_flight": self.in_flight, "peak_in_flight": self._peak_in_flight}
        return {**self._counts, **self._times, **load, "by_model": self._by_model}

    def complete(self, raw: bytes) -> tuple[float, int, Json]:
        """The delay, status and body of the reply to one chat request."""
        request = json.loads(raw)
        model = request["model"]
        options = dict(option.split("=") for option in model.split(",")[1:])
        delay = float(options.get("delay", 0))
        if "spread" in options:
            delay += self._random.uniform(-1, 1) * float(options["spread"])
        self._count_request(model, delay)
        status = self._status(options)
        if status != 200:
            self._counts[f"status_{status}"] += 1
            return 0, status, {"error": {"message": f"scripted {status}", "type": "scripted"}}
        self._counts["replies"] += 1
        message = _echo(request, options) if "echo" in options else self._play(request, raw, options)
        finish_reason = "tool_calls" if "tool_calls" in message else "stop"
        tokens = len(raw) // 4
        completion = {
            "id": f"chatcmpl-{self._counts['requests']}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20},
        }
        return delay, 200, completion

    def _count_request(self, model: str, delay: float) -> None:
        self._counts["requests"] += 1
        self._by_model[model] += 1
        now = time.time()
        self._times.setdefault("first_at", now)
        self._times["last_at"] = now + delay
        self.in_flight += 1
        self._peak_in_flight = max(self._peak_in_flight, self.in_flight)

    def _happens(self, option: str, options: dict[str, str]) -> bool:
        return self._random.random() < float(options.get(option, 0))

    def _status(self, options: dict[str, str]) -> int:
        if self._happens("throttle", options):
            return 429
        return 500 if self._happens("fail", options) else int(options.get("status", 200))

    def _play(self, request: Json, raw: bytes, options: dict[str, str]) -> Json:
        steps = SOLUTIONS[next((document for document in SOLUTIONS if document in raw), b"risk_note")]
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        action = dict(steps[min(turn, len(steps) - 1)])
        if action["action_type"] == "set_decision" and self._happens("slip", options):
            action["value"] = "public"
        if "style" in options or not request.get("tools"):
            before, after = STYLES[options.get("style", "plain")]
            return {"role": "assistant", "content": before + json.dumps(action) + after}
        function = {"name": action.pop("action_type"), "arguments": json.dumps(action)}
        call = {"id": f"call_{self._counts['requests']}", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}


def _echo(request: Json, options: dict[str, str]) -> Json:
    question = json.dumps(next(m for m in reversed(request["messages"]) if m["role"] == "user")["content"])
    # By hash, so an input that is wrong at one share is wrong at every higher share too.
    if zlib.crc32(question.encode()) / 2**32 < float(options["echo"]):
        return {"role": "assistant", "content": "WRONG"}
    marked = re.findall(r"\[\[(.*?)\]\]", question)
    return {"role": "assistant", "content": marked[-1] if marked else ""}


def _as_anthropic(completion: Json) -> Json:
    message, used = completion["choices"][0]["message"], completion["usage"]
    blocks = [{"type": "text", "text": message["content"]}] if message["content"] else []
    for call in message.get("tool_calls", ()):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return {
        "id": completion["id"],
        "type": "message",
        "role": "assistant",
        "model": completion["model"],
        "content": blocks,
        "stop_reason": "tool_use" if "tool_calls" in message else "end_turn",
        "usage": {"input_tokens": used["prompt_tokens"], "output_tokens": used["completion_tokens"]},
    }


class _Connection(asyncio.Protocol):
    """Just enough HTTP/1.1: a web framework would cost more than the clients being measured."""

    def __init__(self, model: _Model) -> None:
        self._model = model
        self._unread = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        while (head_end := self._unread.find(b"\r\n\r\n")) >= 0:
            head = self._unread[:head_end].lower()
            length = _CONTENT_LENGTH.search(head)
            body_start = head_end + 4
            body_end = body_start + (int(length[1]) if length else 0)
            if len(self._unread) < body_end:
                return
            body, self._unread = self._unread[body_start:body_end], self._unread[body_end:]
            self._route(head.split(b" ", 2)[1], body)

    def _route(self, path: bytes, body: bytes) -> None:
        if path.endswith((b"/chat/completions", b"/messages")):
            delay, status, reply = self._model.complete(body)
            if status == 200 and path.endswith(b"/messages"):
                reply = _as_anthropic(reply)
            if delay:
                asyncio.get_running_loop().call_later(delay, self._finish_call, status, reply)
            else:
                self._finish_call(status, reply)
        elif path == b"/stats":
            self._send(200, self._model.stats())
        elif path == b"/reset":
            self._model.reset()
            self._send(200, {})
        else:
            self._send(404, {"error": {"message": "no such route"}})

    def _finish_call(self, status: int, reply: Json) -> None:
        self._model.in_flight -= 1
        self._send(status, reply)

    def _send(self, status: int, reply: Json) -> None:
        if not self._transport.is_closing():
            body = json.dumps(reply).encode()
            retry_after = b"retry-after: 1\r\n" if status == 429 else b""
            self._transport.write(_REPLY_HEAD % (status, retry_after, len(body)) + body)


async def _serve(port: int) -> None:
    model = _Model()
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: _Connection(model), "127.0.0.1", port, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


class ModelServer:
    """The server in a process of its own: `with ModelServer() as server`, or `start` and `stop`."""

    def start(self) -> Self:
        self._process = subprocess.Popen([sys.executable, "-I", __file__], stdout=subprocess.PIPE)
        assert self._process.stdout is not None
        with self._process.stdout as output:
            self.port = int(output.readline())
        self.pid = self._process.pid
        self.base_url = f"http://127.0.0.1:{self.port}/v1"
        return self

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def stats(self) -> Json:
        """`requests`, `replies` (the 200s), `in_flight`, `peak_in_flight` and `by_model` {name: requests}.

        Once they have happened, also `status_N` for each error and the Unix times `first_at` and `last_at`.
        """
        return self._ask("GET", "/stats")

    def reset(self) -> None:
        """Zero the counters and start the random choices over."""
        self._ask("POST", "/reset")

    def _ask(self, method: str, path: str) -> Json:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, path)
            return cast(Json, json.load(connection.getresponse()))

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exc_info: object) -> None:
        self.stop()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(int(sys.argv[1]) if len(sys.argv) > 1 else 0))
