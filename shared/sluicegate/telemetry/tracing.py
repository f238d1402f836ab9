"""Sets up OpenTelemetry from the standard `OTEL_*` variables."""

import os
from dataclasses import dataclass, field
from threading import Thread
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import Sampler, SamplingResult
from opentelemetry.trace import NonRecordingSpan, Tracer, get_current_span, set_span_in_context

_FLUSH_SECONDS = 3


@dataclass
class _Tracing:
    # Without a collector the provider still hands out ids, which the logs and rows carry.
    provider: TracerProvider = field(default_factory=lambda: TracerProvider(shutdown_on_exit=False))
    tracer: Tracer = field(init=False)
    processor: BatchSpanProcessor | None = None
    exporting: bool = False
    captures_content: bool = False

    def __post_init__(self) -> None:
        self.tracer = self.provider.get_tracer("sluicegate")


TRACING = _Tracing()


class _OneResource(Resource):
    """The exporter hashes the resource for each span, and the SDK's hash serialises it every time."""

    __hash__ = object.__hash__


class _FollowsLink(Sampler):
    """An episode with a trace of its own is sampled as if it were a child of the span that it links to."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler

    def should_sample(
        self,
        parent_context: Context | None,
        trace_id: int,
        name: str,
        kind: Any = None,
        attributes: Any = None,
        links: Any = None,
        trace_state: Any = None,
    ) -> SamplingResult:
        if links and not get_current_span(parent_context).get_span_context().is_valid:
            parent_context = set_span_in_context(NonRecordingSpan(links[0].context), Context())
        return self._sampler.should_sample(parent_context, trace_id, name, kind, attributes, links)

    def get_description(self) -> str:
        return self._sampler.get_description()


def configure_tracing(service: str) -> None:
    """Export over OTLP/HTTP, only to a collector that was named: the SDK's default address isn't tried."""
    env = os.environ
    named = env.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or env.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    if not named or env.get("OTEL_TRACES_EXPORTER") == "none":
        return
    from opentelemetry.exporter.otlp.proto.http import trace_exporter

    from sluicegate.telemetry.encoding import encode_spans

    # Encoding is most of what a span costs, and the exporter takes no encoder as an argument.
    vars(trace_exporter)["encode_spans"] = encode_spans
    resource = Resource.create()
    if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        resource = resource.merge(Resource({SERVICE_NAME: service}))
    provider = TracerProvider(resource=_OneResource(resource.attributes), shutdown_on_exit=False)
    provider.sampler = _FollowsLink(provider.sampler)
    TRACING.processor = BatchSpanProcessor(
        trace_exporter.OTLPSpanExporter(),
        # The SDK's defaults drop spans behind a slow collector.
        max_queue_size=None if "OTEL_BSP_MAX_QUEUE_SIZE" in env else 32_768,
        max_export_batch_size=None if any(name.startswith("OTEL_BSP_MAX") for name in env) else 2_048,
    )
    provider.add_span_processor(TRACING.processor)
    TRACING.provider, TRACING.tracer, TRACING.exporting = provider, provider.get_tracer("sluicegate"), True
    capture = env.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower()
    TRACING.captures_content = capture in ("true", "span_only", "span_and_event")


def flush_traces() -> None:
    """Send what is left, without letting a dead collector hold up the exit."""
    if TRACING.exporting:
        flusher = Thread(target=TRACING.provider.shutdown, daemon=True)
        flusher.start()
        flusher.join(_FLUSH_SECONDS)
