"""Leaves reach a collector as the exporter's own encoder would send them."""

from opentelemetry.exporter.otlp.proto.common import trace_encoder
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from sluicegate.telemetry.encoding import encode_spans
from sluicegate.telemetry.leaves import Leaf


def by_id(request):
    return {
        span.span_id: (group.resource, scope.scope, span)
        for group in request.resource_spans
        for scope in group.scope_spans
        for span in scope.spans
    }


def test_leaves_are_encoded_as_any_span_is():
    kept, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(processor := SimpleSpanProcessor(kept))
    for scope in ("one", "other"):
        parent = provider.get_tracer(scope).start_span("episode")
        for kind in (SpanKind.CLIENT, SpanKind.INTERNAL):
            for value in ("first", "é", "", 1, 1.0, True, 0, -0.5, 2**70, ("stop", "length"), "fails"):
                leaf = Leaf(f"chat {value}", {"same": "text", "value": value}, kind, parent, processor)
                if value == "fails":
                    leaf.set_status(StatusCode.ERROR, "it broke")
                leaf.end()
        parent.end()
    spans = kept.get_finished_spans()

    encoded = by_id(encode_spans(spans))

    assert len(encoded) == 2 * (1 + 2 * 11)
    assert encoded == by_id(trace_encoder.encode_spans(spans))
