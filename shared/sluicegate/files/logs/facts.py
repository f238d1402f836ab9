"""Reads what an entry says of its call: the model, tokens, latency, time, conversation and outcome."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sluicegate.core.values import JsonObject
from sluicegate.files.logs.call import FAILED, Call, Skipped, moment
from sluicegate.files.messages import read_usage
from sluicegate.files.messages.figures import amount, milliseconds
from sluicegate.files.messages.usage import COUNT_NAMES, stated_cost
from sluicegate.files.messages.values import by_plain_name, first_of, object_in

_MODEL_NAMES = ("model", "model_name", "model_id")
_USAGE_NAMES = ("usage", "usage_metadata", "token_usage")
_CONVERSATION_NAMES = ("conversation_id", "session_id", "thread_id", "chat_id")
_TRACE_NAMES = ("trace_id", "case_id", "id", "sample_id", "request_id")
_TIME_NAMES = ("timestamp", "start_time", "created_at", "created", "time")
_LATENCY_UNITS = {
    f"{name}{suffix}": unit
    for suffix, unit in (("_ms", "ms"), ("_s", "s"), ("_seconds", "s"), ("", None))
    for name in ("latency", "duration", "response_time")
}
_FAILED_WORDS = ("error", "errored", "failure", "failed")
FACT_NAMES = frozenset(
    {*_MODEL_NAMES, *_USAGE_NAMES, *_CONVERSATION_NAMES, *_TRACE_NAMES, *_TIME_NAMES, *_LATENCY_UNITS}
    | {*COUNT_NAMES, "metadata", "status", "status_code", "error"}
)


def described(call: Call, fields: JsonObject, stated: JsonObject) -> Call:
    """The call, with what its entry's fields and its response say of it. Their names are plain."""
    known = metadata_of(fields) | fields | stated

    def first(*names: str, read: Callable[[Any], Any] = _as_name) -> Any:
        for name in names:
            if (given := known.get(name)) not in (None, ""):
                if (value := read(given)) is None:
                    call.unread[name] = given
                return value
        return None

    call.model = first(*_MODEL_NAMES) or call.model
    counts = {name: value for name, value in known.items() if name in COUNT_NAMES}
    call.usage = read_usage(object_in(first_of(known, *_USAGE_NAMES)) or counts, call.unread)
    call.cost_usd = stated_cost(stated.get("usage", {}))
    for name, unit in _LATENCY_UNITS.items():
        if name in known and call.latency_ms is None:
            call.latency_ms = first(name, read=partial(milliseconds, unit=unit))
    call.conversation, call.trace = first(*_CONVERSATION_NAMES) or "", first(*_TRACE_NAMES) or ""
    call.time = first(*_TIME_NAMES, read=lambda given: moment(given) or None) or 0.0
    return call


def refuse_failed(*holders: Any) -> None:
    for holder in (holder for holder in holders if isinstance(holder, dict)):
        status = holder.get("status_code") or holder.get("status")
        error = holder.get("error")
        if error and str(error).lower() not in ("false", "0", "none", "null", "no"):
            raise Skipped(FAILED)
        if str(status).lower() in _FAILED_WORDS or (amount(status) or 0) >= 400:
            raise Skipped(FAILED)


def metadata_of(holder: JsonObject) -> JsonObject:
    return by_plain_name(object_in(holder.get("metadata")))


def _as_name(given: Any) -> str:
    return str(int(given) if isinstance(given, float) and given.is_integer() else given)
