"""A model server that a test can stop at any call, so that a fault strikes at a known point.

It solves the classic release tasks, calls the only tool of any other environment, and answers "yes".
The model `weak` gets a quarter of its answers wrong, `judge…` gives full marks, and `throttled` gets 429.
"""

import json
import re
import threading
import time
import zlib
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.model_server import SOLUTIONS
from tests.support.processes import wait_until

INPUT_TOKENS, OUTPUT_TOKENS = 80, 20


class Call(NamedTuple):
    model: str
    turn: int
    """How many replies the conversation has had."""
    text: str
    at: float


class Hold:
    """Keeps back the replies to the calls that `matches` picks. They count as paid for."""

    def __init__(self, matches):
        self.matches = matches
        self.count = 0
        self.released = threading.Event()

    def reached(self, count):
        wait_until(lambda: self.count >= count, 60)
        return self

    def release(self):
        self.released.set()


class HeldModel(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"
        self._lock = threading.Lock()
        self._holds = []
        self.reset()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.reset()
        self.shutdown()
        self.server_close()

    def reset(self):
        for hold in self._holds:
            hold.release()
        self._holds, self.calls, self._load = [], [], Counter()

    def agent(self, model="m", **more):
        return {"model": model, "base_url": self.base_url, **more}

    def hold(self, matches=lambda call: True):
        self._holds.append(Hold(matches))
        return self._holds[-1]

    def count(self, model="m"):
        return sum(call.model == model for call in self.calls)

    @property
    def peak_in_flight(self):
        return self._load["peak"]

    def answer(self, text):
        request = json.loads(text)
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        call, load = Call(request["model"], turn, text, time.monotonic()), self._load
        with self._lock:
            self.calls.append(call)
            load["now"] += 1
            load["peak"] = max(load["peak"], load["now"])
            holds = [hold for hold in self._holds if hold.matches(call)]
            for hold in holds:
                hold.count += 1
        for hold in holds:
            hold.released.wait()
        with self._lock:
            load["now"] -= 1
        if call.model == "throttled":
            return 429, {"error": {"message": "slow down"}}
        choice = {"message": {"role": "assistant", **_reply(call, request)}, "finish_reason": "stop"}
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        return 200, {"choices": [choice], "usage": usage}

    def handle_error(self, request, client_address):
        """Killed workers leave broken connections behind."""


def _reply(call, request):
    if call.model.startswith("judge"):
        return {"content": json.dumps({"good": {"reason": "It is.", "score": 5}})}
    if not request.get("tools"):
        question = request["messages"][-1]["content"]
        is_odd = bool(re.search(r"[13579] even", question))
        errs = call.model == "weak" and zlib.crc32(question.encode()) % 4 == 0
        return {"content": "yes" if is_odd == errs else "no"}
    solution = next((steps for document, steps in SOLUTIONS.items() if document.decode() in call.text), None)
    action = (
        dict(solution[call.turn]) if solution else {"action_type": request["tools"][0]["function"]["name"]}
    )
    function = {"name": action.pop("action_type"), "arguments": json.dumps(action)}
    return {"tool_calls": [{"id": f"call_{call.turn}", "type": "function", "function": function}]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        status, reply = self.server.answer(self.rfile.read(int(self.headers["Content-Length"])).decode())
        body = json.dumps(reply).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
