"""Encodes leaves for OTLP. They repeat their attributes, which the exporter would build anew for each."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from opentelemetry.exporter.otlp.proto.common import trace_encoder
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from opentelemetry.sdk.trace import ReadableSpan

from sluicegate.telemetry.leaves import PlainLeaf

_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}


def encode_spans(spans: Sequence[ReadableSpan]) -> ExportTraceServiceRequest:
    """The same spans as from the exporter's function of this name, grouped in another way."""
    request: ExportTraceServiceRequest = trace_encoder.encode_spans(
        [span for span in spans if not isinstance(span, PlainLeaf)]
    )
    alike: dict[object, list[PlainLeaf]] = defaultdict(list)
    for span in spans:
        if isinstance(span, PlainLeaf):
            alike[id(span.resource), id(span.instrumentation_scope), span.kind].append(span)
    for first, *others in alike.values():
        request.MergeFrom(trace_encoder.encode_spans([first]))
        encoded = request.resource_spans[-1].scope_spans[0].spans
        shared = Span(kind=encoded[0].kind, flags=encoded[0].flags, status=encoded[0].status)
        start = shared.SerializeToString()
        for leaf in others:
            _fill(encoded.add(), leaf, start)
    return request


def _fill(span: Span, leaf: Any, start: bytes) -> None:
    # Messages that are joined are read as one, with their lists joined.
    span.MergeFromString(b"".join([start, *(_attribute(*each) for each in leaf.attributes.items())]))
    span.trace_id = leaf.context.trace_id.to_bytes(16)
    span.span_id = leaf.context.span_id.to_bytes(8)
    span.parent_span_id = leaf.parent.span_id.to_bytes(8)
    span.name, span.start_time_unix_nano, span.end_time_unix_nano = leaf.name, leaf.start_time, leaf.end_time


@lru_cache(maxsize=4096, typed=True)
def _attribute(key: str, value: Any) -> bytes:
    """A span that has nothing else."""
    try:
        return bytes(Span(attributes=[KeyValue(key=key, value=_value(value))]).SerializeToString())
    except ValueError:  # Such as a count of tokens that no integer holds.
        return b""


def _value(value: Any) -> AnyValue:
    if isinstance(value, tuple):
        return AnyValue(array_value=ArrayValue(values=map(_value, value)))
    field = next((name for kind, name in _FIELDS.items() if isinstance(value, kind)), None)
    return AnyValue(**{field: value}) if field else AnyValue()
