"""One loopback server that stands for a model, for the provider that an app would use, and for URL apps."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SEARCH_KEY = "the-real-key-for-search"
SIGNED_THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((self.path, dict(self.headers), body))
        status, reply = self._answer(body)
        is_text = isinstance(reply, str)
        content = (reply if is_text else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/plain" if is_text else "application/json")
        if status == 429:
            self.send_header("retry-after", "5")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def _answer(self, body):
        if self.path.endswith("/embeddings") and body["input"] == "locked":
            return (200, {}) if self.headers["authorization"] == f"Bearer {SEARCH_KEY}" else (401, {})
        if self.path.endswith("/embeddings") and body["input"] == "echo":
            return 400, {"error": {"message": f"Incorrect key: {self.headers['authorization']}"}}
        if self.path.endswith("/embeddings") and body["input"] == "flaky":
            return (503, {}) if len(self.server.bodies(self.path)) == 1 else (200, {})
        if self.path.endswith("/embeddings"):
            return (503, {}) if body["input"] == "down" else (200, {"data": [{"embedding": [0.5]}]})
        if self.path.endswith("/chat/completions"):
            return self._complete(body)
        if self.path.endswith("/v1/messages"):
            return 200, self._as_claude(body)
        question = body.get("question") or body["messages"][-1]["content"]
        if question == "busy" and len(self.server.bodies(self.path)) < 3:
            return 503, "starting"
        if question.isdigit():
            return int(question), "it broke"
        calls = [{"name": "search", "arguments": {"q": question}, "result": ["a.md"]}]
        data = {"result": {"text": question}, "calls": calls, "used": {"input_tokens": 7, "output_tokens": 3}}
        return 200, question if self.path.endswith("/text") else data

    def _complete(self, body):
        """Calls the first tool that it may once in each turn, then repeats the last message."""
        model, last = body["model"], body["messages"][-1]
        if model.isdigit():
            return int(model), {"error": {"message": "no"}}
        if model == "slow":
            time.sleep(1)
        while last["content"] == "hold" and self.server.holding:
            time.sleep(0.02)
        message = {"role": "assistant", "content": "wrong" if model == "worse" else last["content"]}
        tools = [each["function"] for each in body.get("tools") or ()]
        tools = [tool for tool in tools if "Never" not in tool.get("description", "")]
        if tools and last["role"] == "user":
            parcel = re.search(r"parcel (\d+)", str(last["content"]))
            arguments = {"order": int(parcel[1]) if parcel else 17}
            function = {"name": tools[0]["name"], "arguments": json.dumps(arguments)}
            message = {"role": "assistant", "tool_calls": [{"id": "c1", "function": function}]}
        usage = {"prompt_tokens": 10, "completion_tokens": 5}
        if model == "thinker":
            message["reasoning_content"] = "Let me see."
            usage["prompt_tokens_details"] = {"cached_tokens": 4}
            usage["completion_tokens_details"] = {"reasoning_tokens": 3}
        return 200, {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}

    def _as_claude(self, body):
        """Thinks and calls the first tool, then repeats its result."""
        last = body["messages"][-1]["content"][-1]
        block = {"type": "tool_use", "id": "c1", "name": body["tools"][0]["name"], "input": {"order": 17}}
        if last["type"] == "tool_result":
            block = {"type": "text", "text": last["content"]}
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
        usage = {"input_tokens": 6, "cache_read_input_tokens": 4, "output_tokens": 5}
        stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
        return head | {"content": [SIGNED_THOUGHT, block], "stop_reason": stop, "usage": usage}

    def log_message(self, *arguments):
        pass


class Upstream(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.seen, self.holding = [], False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def bodies(self, prefix):
        return [body for path, _, body in self.seen if path.startswith(prefix)]

    def handle_error(self, request, client_address):
        pass  # Tests kill its clients.
