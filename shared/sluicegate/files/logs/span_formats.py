"""Reads spans as they are saved: OTLP's JSON, which Tempo gives too, Jaeger's, or one span to an entry."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sluicegate.core.values import JsonObject
from sluicegate.files.logs.call import moment
from sluicegate.files.messages.values import by_plain_name, decoded, first_of

_ERROR_CODES = ("2", "STATUS_CODE_ERROR", "ERROR")
_BATCH_NAMES = ("resourceSpans", "resource_spans", "batches")
_SCOPE_NAMES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
# An attribute with such a name is one value, even where it is an object.
_WHOLE_VALUES = ("value", "json_schema", "arguments", "parameters", "invocation_parameters")


class Span(NamedTuple):
    trace: str
    id: str
    parent: str
    start: float
    end: float
    failed: bool
    attributes: JsonObject


def spans_in(entry: JsonObject) -> Iterator[Span] | None:
    """None if the entry is in no format of spans."""
    # The APIs of Tempo and Jaeger put OTLP under `trace` and `result`.
    for holder in (entry, entry.get("trace"), entry.get("result")):
        if isinstance(holder, dict) and _is_otlp(holder):
            return _from_otlp(first_of(holder, *_BATCH_NAMES))
    traces = entry.get("data") or [entry]
    if isinstance(traces, list) and isinstance(traces[0], dict) and {"traceID", "spans"} <= traces[0].keys():
        return (_from_jaeger(span) for trace in traces for span in trace["spans"])
    fields = by_plain_name(entry)
    context = fields.get("context")
    has_id = fields.keys() & {"span_id", "context_span_id"} or (
        isinstance(context, dict) and "span_id" in context
    )
    if has_id and any(name.startswith(("attributes", "span_attributes")) for name in fields):
        return map(_from_entry, [entry])
    return None


def _is_otlp(holder: JsonObject) -> bool:
    batches = holder.get("batches")
    if isinstance(batches, list) and batches and isinstance(batches[0], dict):
        return not batches[0].keys().isdisjoint(_SCOPE_NAMES)
    return "resourceSpans" in holder or "resource_spans" in holder


def _from_otlp(resources: list[JsonObject]) -> Iterator[Span]:
    for resource in resources:
        for scope in first_of(resource, *_SCOPE_NAMES) or ():
            yield from map(_from_entry, scope.get("spans", ()))


def _from_entry(span: JsonObject) -> Span:
    """A span of OTLP's, one that an SDK printed, or a row of a tracing tool's export."""
    fields = by_plain_name(span)
    fields |= fields["context"] if isinstance(fields.get("context"), dict) else {}
    attributes: JsonObject = {}
    events = fields.get("events")
    for event in events if isinstance(events, list) else ():
        attributes |= _attributes(event.get("attributes"))
    attributes |= _attributes(first_of(fields, "attributes", "span_attributes"))
    columns = {key.removeprefix("attributes."): v for key, v in span.items() if key.startswith("attributes.")}
    status = first_of(fields, "status_code", "status")
    code = first_of(status, "code", "status_code") if isinstance(status, dict) else status
    return Span(
        _id(first_of(fields, "trace_id", "context_trace_id")),
        _id(first_of(fields, "span_id", "context_span_id")),
        _id(first_of(fields, "parent_span_id", "parent_id")),
        _seconds(fields, "start_time"),
        _seconds(fields, "end_time"),
        str(code).upper() in _ERROR_CODES,
        attributes | _attributes(columns),
    )


def _from_jaeger(span: JsonObject) -> Span:
    events = (field for log in span.get("logs") or () for field in log["fields"])
    tags = {tag["key"]: tag.get("value") for tag in (*events, *(span.get("tags") or ()))}
    parents = (each["spanID"] for each in span.get("references") or () if each["refType"] == "CHILD_OF")
    start = moment(span.get("startTime")) / 1e6
    return Span(
        _id(span["traceID"]),
        _id(span.get("spanID")),
        _id(next(parents, None)),
        start,
        start + moment(span.get("duration")) / 1e6,
        tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR",
        tags,
    )


def _id(given: Any) -> str:
    return str(given or "").removeprefix("0x")


def _seconds(fields: JsonObject, name: str) -> float:
    if nanoseconds := fields.get(f"{name}_unix_nano"):
        return moment(nanoseconds) / 1e9
    time = moment(fields.get(name))
    while time > 1e11:  # No date is that late in seconds, so the unit is a smaller one.
        time /= 1000
    return time


def _attributes(given: Any) -> JsonObject:
    given = decoded(given) or {}
    if isinstance(given, list):
        return _pairs(given)
    return {key: value for name, held in given.items() for key, value in _dotted(name, held)}


def _dotted(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Phoenix saves `llm.input_messages.0.message.role` as objects and lists."""
    is_numbered = name.startswith("llm.") and name.endswith(("_messages", "tools", "contents", "tool_calls"))
    value = decoded(value) if is_numbered else value
    if isinstance(value, dict) and not name.endswith(_WHOLE_VALUES):
        for key, inner in value.items():
            yield from _dotted(f"{name}.{key}", inner)
    elif is_numbered and isinstance(value, list):
        for number, inner in enumerate(value):
            yield from _dotted(f"{name}.{number}", inner)
    elif value not in (None, ""):
        yield name, value


def _pairs(pairs: list[JsonObject]) -> JsonObject:
    return {pair["key"]: _value(pair.get("value", {})) for pair in pairs}


def _value(typed: JsonObject) -> Any:
    if array := first_of(typed, "arrayValue", "array_value"):
        return [_value(item) for item in array.get("values", ())]
    if pairs := first_of(typed, "kvlistValue", "kvlist_value"):
        return _pairs(pairs.get("values", ()))
    return next(iter(typed.values()), None)
