"""Reads OpenTelemetry spans, as OTLP's JSON or as an SDK's console exporter prints them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sluicegate.core.values import JsonObject
from sluicegate.files.logs.call import FAILED, MALFORMED, Call, Found, Link, Skipped, attempt, moment
from sluicegate.files.logs.conventions import conversation_of, is_model_call, span_call

_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR", "ERROR")


class _Span(NamedTuple):
    trace: str
    start: float
    end: float
    status: Any
    attributes: JsonObject


def holds_spans(entry: JsonObject) -> bool:
    context = entry.get("context")
    is_printed = isinstance(context, dict) and "span_id" in context and "attributes" in entry
    return is_printed or "resourceSpans" in entry


def read_spans(entry: JsonObject) -> Iterator[Found]:
    if not holds_spans(entry):
        yield Skipped("entries that aren't spans")
        return
    try:
        for span in _exported(entry) if "resourceSpans" in entry else [_printed(entry)]:
            conversation = conversation_of(span.attributes)
            if conversation and span.trace:
                yield Link(span.trace, conversation)
            is_call = is_model_call(span.attributes)
            yield attempt(_call, span) if is_call else Skipped("spans that aren't model calls")
    except MALFORMED:
        yield Skipped("entries whose spans can't all be read")


def _call(span: _Span) -> Call:
    if span.status in _ERROR_CODES or span.attributes.get("error.type"):
        raise Skipped(FAILED)
    call = span_call(span.attributes)
    call.conversation, call.trace, call.time = conversation_of(span.attributes), span.trace, span.start
    if 0 < span.start <= span.end:
        call.latency_ms = (span.end - span.start) * 1000
    return call


def _printed(span: JsonObject) -> _Span:
    attributes: JsonObject = {}
    for holder in (*(span.get("events") or ()), span):
        attributes |= holder.get("attributes") or {}
    return _Span(
        span["context"]["trace_id"].removeprefix("0x"),
        moment(span.get("start_time")),
        moment(span.get("end_time")),
        (span.get("status") or {}).get("status_code"),
        attributes,
    )


def _exported(batch: JsonObject) -> Iterator[_Span]:
    for resource in batch["resourceSpans"]:
        for span in (span for scope in resource.get("scopeSpans", ()) for span in scope.get("spans", ())):
            holders = (*span.get("events", ()), span)
            yield _Span(
                str(span.get("traceId", "")),
                moment(span.get("startTimeUnixNano")) / 1e9,
                moment(span.get("endTimeUnixNano")) / 1e9,
                span.get("status", {}).get("code"),
                _pairs([pair for holder in holders for pair in holder.get("attributes", ())]),
            )


def _pairs(pairs: list[JsonObject]) -> JsonObject:
    return {pair["key"]: _value(pair.get("value", {})) for pair in pairs}


def _value(typed: JsonObject) -> Any:
    if "arrayValue" in typed:
        return [_value(item) for item in typed["arrayValue"].get("values", ())]
    if "kvlistValue" in typed:
        return _pairs(typed["kvlistValue"].get("values", ()))
    return int(typed["intValue"]) if "intValue" in typed else next(iter(typed.values()), None)
