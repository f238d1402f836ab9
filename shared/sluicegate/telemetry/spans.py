"""Every span that sluicegate makes. The GenAI conventions still change, so their names stay in here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import TracebackType
from typing import Any, Self

import orjson
import structlog
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import Link, Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from sluicegate.core.errors import SluicegateError
from sluicegate.core.values import Message
from sluicegate.telemetry.leaves import Leaf
from sluicegate.telemetry.tracing import TRACING

log = structlog.get_logger(__name__)

ONE_TRACE_EPISODES = 50
"""Up to this many episodes share their run's trace. Beyond it, a trace would be too large to read."""

_PROPAGATOR = TraceContextTextMapPropagator()


class Timed:
    """A span that ends with its `with` block. Without a span it does nothing, at next to no cost."""

    __slots__ = ("_span",)

    def __init__(self, span: Span | Leaf | None) -> None:
        self._span = span

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._span is not None:
            if error is not None:
                self.failed(error)
            self._span.end()

    def failed(self, error: BaseException) -> None:
        if self._span is not None:
            self._span.set_attribute("error.type", type(error).__name__)
            # Only our own messages are known to be free of secrets.
            self._span.set_status(
                StatusCode.ERROR, str(error) if isinstance(error, SluicegateError) else None
            )

    def replied(self, finish_reason: str, input_tokens: int | None, output_tokens: int | None) -> None:
        if self._span is not None:
            attributes: dict[str, Any] = {"gen_ai.response.finish_reasons": (finish_reason,)}
            if input_tokens is not None:
                attributes["gen_ai.usage.input_tokens"] = input_tokens
            if output_tokens is not None:
                attributes["gen_ai.usage.output_tokens"] = output_tokens
            self._span.set_attributes(attributes)

    def exchanged(self, sent: Sequence[Message], received: Message | None) -> None:
        if self._span is not None and TRACING.captures_content:
            self._span.set_attribute("gen_ai.input.messages", _content(sent))
            self._span.set_attribute("gen_ai.output.messages", _content([received] if received else []))

    def acted(self, reward: float, rejected: bool) -> None:
        if self._span is not None:
            self._span.set_attribute("sluicegate.reward", reward)
            if rejected:
                self._span.set_attribute("sluicegate.rejected", True)

    def scored(self, value: float) -> None:
        if self._span is not None:
            self._span.set_attribute("gen_ai.evaluation.score.value", value)


_UNTIMED = Timed(None)


def _content(messages: Sequence[Message]) -> str:
    return orjson.dumps([{"role": m.get("role"), "parts": _parts(m)} for m in messages]).decode()


def _parts(message: Message) -> list[dict[str, Any]]:
    if message.get("role") == "tool":
        return [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
    text = [{"type": "text", "content": message["content"]}] if message.get("content") else []
    calls = message.get("tool_calls") or ()
    return [
        *text,
        *({"type": "tool_call", "id": call.get("id"), **call.get("function", {})} for call in calls),
    ]


def _start(name: str, attributes: dict[str, Any], kind: SpanKind = SpanKind.INTERNAL) -> Timed:
    parent = trace.get_current_span()
    # Content goes the SDK's way, which applies the operator's limits on its length.
    if isinstance(parent, ReadableSpan) and TRACING.processor and not TRACING.captures_content:
        return Timed(Leaf(name, attributes, kind, parent, TRACING.processor))
    return Timed(TRACING.tracer.start_span(name, kind=kind, attributes=attributes))


def chat_span(model: str, provider: str) -> Timed:
    if not TRACING.exporting:
        return _UNTIMED
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
    }
    return _start(f"chat {model}", attributes, SpanKind.CLIENT)


def action_span(name: str) -> Timed:
    if not TRACING.exporting:
        return _UNTIMED
    return _start(f"execute_tool {name}", {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name})


@contextmanager
def _current(span: Span) -> Iterator[Timed]:
    with trace.use_span(span, record_exception=False, set_status_on_exception=False), Timed(span) as timed:
        yield timed


@contextmanager
def scorer_span(name: str) -> Iterator[Timed]:
    if not TRACING.exporting:
        yield _UNTIMED
        return
    span = TRACING.tracer.start_span(f"score {name}", attributes={"gen_ai.evaluation.name": name})
    with _current(span) as timed:
        yield timed


@contextmanager
def submit_span(kind: str, resource_id: str) -> Iterator[str]:
    """The span that a run's episodes descend from. Yields its `traceparent`, which is stored with the run."""
    span = TRACING.tracer.start_span(
        f"submit {kind}", kind=SpanKind.PRODUCER, attributes={f"sluicegate.{kind}_id": resource_id}
    )
    with _current(span):
        carrier: dict[str, str] = {}
        _PROPAGATOR.inject(carrier)
        yield carrier.get("traceparent", "")
        log.info("submitted", **{f"{kind}_id": resource_id}, trace_id=current_trace_id())


@contextmanager
def episode_span(
    model: str, traceparent: str, *, own_trace: bool, run_id: str, episode_id: str
) -> Iterator[Timed]:
    run_context = _PROPAGATOR.extract({"traceparent": traceparent}, Context())
    span = TRACING.tracer.start_span(
        f"invoke_agent {model}",
        context=Context() if own_trace else run_context,
        kind=SpanKind.CONSUMER,
        links=[Link(trace.get_current_span(run_context).get_span_context())] if own_trace else (),
        attributes={
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.request.model": model,
            "sluicegate.run_id": run_id,
            "sluicegate.episode_id": episode_id,
        },
    )
    with _current(span) as timed:
        yield timed


def current_trace_id() -> str | None:
    context = trace.get_current_span().get_span_context()
    return trace.format_trace_id(context.trace_id) if context.is_valid else None


def trace_id_of(traceparent: str) -> str | None:
    return traceparent.split("-")[1] if traceparent else None
