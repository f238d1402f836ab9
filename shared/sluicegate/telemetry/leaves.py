"""Spans that have no children: model calls and actions, which are nine in ten of all spans.

They go straight to the SDK's span processor. A span from its tracer also has locks, validation and a sampler
call, which together cost more than storing the turn.
"""

import random
import time
from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode

_UNSET = Status()


class PlainLeaf(ReadableSpan):
    """An ended leaf with no status and no trace state."""


class Leaf:
    """It has as much of a span's interface as `Timed` uses."""

    __slots__ = ("_attributes", "_began", "_kind", "_name", "_parent", "_processor", "_status")

    def __init__(
        self,
        name: str,
        attributes: dict[str, Any],
        kind: SpanKind,
        parent: ReadableSpan,
        processor: SpanProcessor,
    ) -> None:
        self._name = name
        self._attributes = attributes
        self._kind = kind
        self._parent = parent
        self._processor = processor
        self._status = _UNSET
        self._began = time.time_ns()

    def set_attribute(self, key: str, value: Any) -> None:
        self._attributes[key] = value

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        self._attributes.update(attributes)

    def set_status(self, code: StatusCode, description: str | None) -> None:
        self._status = Status(code, description)

    def end(self) -> None:
        parent, above = self._parent, self._parent.context
        assert above is not None
        span_id = random.getrandbits(64) or 1
        is_plain = self._status is _UNSET and not above.trace_state
        span = (PlainLeaf if is_plain else ReadableSpan)(
            self._name,
            SpanContext(above.trace_id, span_id, False, above.trace_flags, above.trace_state),
            above,
            parent.resource,
            self._attributes,
            kind=self._kind,
            status=self._status,
            start_time=self._began,
            end_time=time.time_ns(),
            instrumentation_scope=parent.instrumentation_scope,
        )
        self._processor.on_end(span)
