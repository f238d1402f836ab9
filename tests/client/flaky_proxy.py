"""Stands between a client and a real server, and misbehaves on request."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class FlakyProxy(ThreadingHTTPServer):
    """Each request takes the next of `faults`: `lose` the reply, `cut` it short, `junk`, or a status."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.faults, self.requests = upstream, [], 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exc_info):
        self.shutdown()
        super().__exit__(*exc_info)


class _Handler(BaseHTTPRequestHandler):
    def _relay(self):
        self.server.requests += 1
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if isinstance(fault, int) or fault == "junk":
            self._answer(200 if fault == "junk" else fault, b"<html>")
            return
        url = self.server.upstream + self.path
        reply = httpx.request(self.command, url, content=body, headers=dict(self.headers), trust_env=False)
        if fault != "lose":
            self._answer(reply.status_code, reply.content, missing=fault == "cut")

    def _answer(self, status, content, missing=0):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content) + missing))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = _relay

    def log_message(self, *_):
        pass
