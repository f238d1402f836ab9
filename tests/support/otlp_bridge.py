"""Takes OTLP over HTTP and passes the spans on in Zipkin's format, which has no place for span links.

conda-forge's Jaeger is older than OTLP. With this in front, the product's real exporter is still tested.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.support.processes import open_local


class OtlpBridge(ThreadingHTTPServer):
    """Serves from a thread until `close`."""

    def __init__(self, zipkin_url: str) -> None:
        super().__init__(("127.0.0.1", 0), _ExportHandler)
        self.zipkin_url = zipkin_url
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _ExportHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        export = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/traces":
            self.send_error(404)
            return
        spans = [
            _zipkin_span(span, _tags(batch.resource.attributes))
            for batch in export.resource_spans
            for scope in batch.scope_spans
            for span in scope.spans
        ]
        headers = {"Content-Type": "application/json"}
        open_local(Request(self.server.zipkin_url, json.dumps(spans).encode(), headers), timeout=30).close()
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_request(self, *_):
        """Successful exports would only clutter a failed test's output."""


def _zipkin_span(span, resource):
    tags = _tags(span.attributes)
    if span.status.code == Status.STATUS_CODE_ERROR:
        tags |= {"error": "true", "otel.status_description": span.status.message}
    converted = {
        "traceId": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "name": span.name,
        "localEndpoint": {"serviceName": resource["service.name"]},
        "timestamp": span.start_time_unix_nano // 1000,
        "duration": max(1, (span.end_time_unix_nano - span.start_time_unix_nano) // 1000),
        "tags": tags,
        "annotations": [_annotation(event) for event in span.events],
    }
    if span.parent_span_id:
        converted["parentId"] = span.parent_span_id.hex()
    if span.kind > Span.SPAN_KIND_INTERNAL:
        converted["kind"] = Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_")
    return converted


def _annotation(event):
    # Jaeger turns an annotation that is a JSON object into log fields.
    fields = {"event": event.name, **_tags(event.attributes)}
    return {"timestamp": event.time_unix_nano // 1000, "value": json.dumps(fields)}


def _tags(attributes):
    values = {attribute.key: _plain(attribute.value) for attribute in attributes}
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}


def _plain(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_plain(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return {pair.key: _plain(pair.value) for pair in value.kvlist_value.values}
    return getattr(value, kind) if kind else None
