"""One loopback server that stands for a model, for the provider that an app would use, and for URL apps."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((self.path, dict(self.headers), body))
        status, reply = self._answer(body)
        is_text = isinstance(reply, str)
        content = (reply if is_text else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/plain" if is_text else "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def _answer(self, body):
        if self.path.endswith("/embeddings"):
            return (503, {}) if body["input"] == "down" else (200, {"data": [{"embedding": [0.5]}]})
        if self.path.endswith("/chat/completions"):
            return self._complete(body)
        question = body.get("question") or body["messages"][-1]["content"]
        if question == "busy" and len(self.server.bodies(self.path)) < 3:
            return 503, "starting"
        if question.isdigit():
            return int(question), "it broke"
        calls = [{"name": "search", "arguments": {"q": question}, "result": ["a.md"]}]
        data = {"result": {"text": question}, "calls": calls, "used": {"input_tokens": 7, "output_tokens": 3}}
        return 200, question if self.path.endswith("/text") else data

    def _complete(self, body):
        """Calls the first tool once in each turn, then repeats the last message."""
        model, last = body["model"], body["messages"][-1]
        if model.isdigit():
            return int(model), {"error": {"message": "no"}}
        while last["content"] == "hold" and self.server.holding:
            time.sleep(0.02)
        message = {"role": "assistant", "content": "wrong" if model == "worse" else last["content"]}
        if body.get("tools") and last["role"] == "user":
            function = {"name": body["tools"][0]["function"]["name"], "arguments": '{"order": 17}'}
            message = {"role": "assistant", "tool_calls": [{"id": "c1", "function": function}]}
        usage = {"prompt_tokens": 10, "completion_tokens": 5}
        return 200, {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}

    def log_message(self, *arguments):
        pass


class Upstream(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen, self.holding = [], False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def bodies(self, prefix):
        return [body for path, _, body in self.seen if path.startswith(prefix)]

    def handle_error(self, request, client_address):
        pass  # Tests kill its clients.
