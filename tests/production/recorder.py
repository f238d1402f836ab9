"""A loopback server that keeps what it is sent. It stands in for webhook receivers, collectors and models."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.processes import free_port


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def json(self):
        return json.loads(self.body)


class Recorder:
    """`answers` maps a path's first segment to a function from `Received` to `(status, headers, body)`."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.received, self.answers = [], {}
        self._server = None

    def at(self, path):
        return [request for request in list(self.received) if request.path.startswith(path)]

    def hang(self, _request):
        """An answer that doesn't come while the server is up."""
        self._stopped.wait()
        return 503, {}, b""

    def spans(self):
        """What came as OTLP."""
        exports = (ExportTraceServiceRequest.FromString(request.body) for request in self.at("/v1/traces"))
        batches = (batch for export in exports for batch in export.resource_spans)
        return [span for batch in batches for scope in batch.scope_spans for span in scope.spans]

    def start(self):
        self._stopped = threading.Event()
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.recorder = self
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def stop(self):
        if self._server is not None:
            self._stopped.set()
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exc_info):
        self.stop()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        recorder = self.server.recorder
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.path, headers, body, time.monotonic())
        recorder.received.append(request)
        answer = recorder.answers.get(self.path.split("/")[1], lambda _: (200, {}, b""))
        status, reply_headers, reply = answer(request)
        with suppress(OSError):
            self.send_response(status)
            for name, value in {**reply_headers, "content-length": len(reply)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply)

    do_GET = do_POST

    def log_message(self, *_):
        """Quiet."""
