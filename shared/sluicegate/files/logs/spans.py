"""Finds the model calls among spans, and the conversations that they belong to."""

from collections.abc import Iterator

from sluicegate.core.values import JsonObject
from sluicegate.files.logs.call import FAILED, Call, Found, Link, Skipped, attempt
from sluicegate.files.logs.conventions import conversation_of, is_model_call, span_call
from sluicegate.files.logs.span_formats import Span, spans_in
from sluicegate.files.messages.values import MALFORMED


def holds_spans(entry: JsonObject) -> bool:
    return spans_in(entry) is not None


def read_spans(entry: JsonObject) -> Iterator[Found]:
    if (spans := spans_in(entry)) is None:
        yield Skipped("entries that aren't spans")
        return
    try:
        for span in spans:
            conversation = conversation_of(span.attributes)
            if conversation and span.trace:
                yield Link(span.trace, conversation)
            # One trace of sluicegate's own holds many episodes.
            if episode := span.attributes.get("sluicegate.episode_id"):
                yield Link(f"{span.trace} {span.id}", str(episode))
            is_call = is_model_call(span.attributes)
            yield attempt(_call, span) if is_call else Skipped("spans that aren't model calls")
    except MALFORMED:
        yield Skipped("entries whose spans can't all be read")


def _call(span: Span) -> Call:
    if span.failed or span.attributes.get("error.type"):
        raise Skipped(FAILED)
    call = span_call(span.attributes)
    call.conversation, call.trace, call.time = conversation_of(span.attributes), span.trace, span.start
    call.parent = f"{span.trace} {span.parent}"
    if 0 < span.start <= span.end:
        call.latency_ms = (span.end - span.start) * 1000
    return call
