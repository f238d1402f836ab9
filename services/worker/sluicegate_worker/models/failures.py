"""Sorts a failed call by what to do about it. Status and fields decide; wording only refines a refusal."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from enum import StrEnum
from typing import Any

from sluicegate.core.causes import Cause, CauseCode
from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import JsonObject
from sluicegate_worker.models.window import OVERFLOW_WORDING, REPLY_LIMITS, Overflow, overflow_in


class Kind(StrEnum):
    """The first four are retried, and label the retry metric."""

    THROTTLED = "throttled"
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    SERVER_ERROR = "server_error"
    REJECTED = "rejected"
    """This request will never be answered, but others may."""
    UNUSABLE = "unusable"
    OVERFLOW = "overflow"
    FILTERED = "filtered"
    UNPARSED = "unparsed"
    """The model replied, and the server couldn't parse it. Asking again would hide the model's mistake."""


class CallFailed(Exception):
    """One attempt failed. `detail` may still hold a key, so this never leaves the package."""

    def __init__(
        self, kind: Kind, detail: str, *, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(kind)
        self.kind = kind
        self.detail = detail
        self.status = status
        self.retry_after = retry_after
        self.advice: str | None = None
        self.overflow: Overflow | None = None
        self.param = ""
        """The field of the request that the server blames."""
        self.written = ""
        """What the model wrote, if the server couldn't parse it and quotes it."""
        self.known_cause: Cause | None = None
        """Where the provider's words say more than the kind and the status."""

    def cause(self) -> Cause:
        if self.known_cause is not None:
            return self.known_cause.knowing(status=self.status)
        code = (
            _CODE_OF_STATUS.get(self.status) if self.kind is Kind.UNUSABLE else _CODE_OF_KIND.get(self.kind)
        )
        return Cause.of(code or CauseCode.OTHER, status=self.status)


_CODE_OF_KIND = {
    Kind.THROTTLED: CauseCode.THROTTLED,
    Kind.UNREACHABLE: CauseCode.UNREACHABLE,
    Kind.TIMEOUT: CauseCode.TIMEOUT,
    Kind.SERVER_ERROR: CauseCode.SERVER_ERROR,
    Kind.REJECTED: CauseCode.REQUEST_REJECTED,
}
_CODE_OF_STATUS: dict[int | None, CauseCode] = {
    401: CauseCode.KEY_REFUSED,
    403: CauseCode.KEY_REFUSED,
    404: CauseCode.UNKNOWN_MODEL,
    405: CauseCode.UNKNOWN_MODEL,
}


_NO_CREDIT = {
    *("insufficient_quota", "billing_hard_limit_reached", "billing_not_active", "billing_error"),
    *("exceeded_current_quota_error", "budget_exceeded", "insufficient_balance", "Arrearage"),
}
_FILTERED = {"content_filter", "content_policy_violation", "invalid_prompt", "data_inspection_failed"}
_UNPARSED = {"tool_use_failed", "output_parse_failed", "json_validate_failed"}
_OVERFLOWED = {"context_length_exceeded", "exceed_context_size_error"}
_STATUS_OF_CODE = {
    "invalid_api_key": 401,
    "authentication_error": 401,
    "permission_error": 403,
    "model_not_found": 404,
    "not_found_error": 404,
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "invalid_request_error": 400,
    **dict.fromkeys(_FILTERED | _OVERFLOWED | _UNPARSED, 400),
}
_UNPARSED_WORDING = re.compile(
    r"(error parsing|failed to parse) (the )?(tool[ _]call|input at pos)|tool call parsing failed"
    r"|model produced (output that does not match|invalid sequence)|invalid tool generation"
    r"|XML syntax error on line|unexpected tokens remaining in message header|while expecting start token"
    # Groq's, which OpenRouter passes on without their code.
    r"|failed to (call a function|generate json|validate json)|tool call validation failed"
    r"|see 'failed_generation'|from groq: (parsing failed|tool choice is \w+, but model)",
    re.IGNORECASE,
)
# Ollama's, llama.cpp's and Gemini's.
_QUOTE_START = re.compile(r"tool call: raw='|input at pos \d+: |malformed function call: ", re.IGNORECASE)
# Not "quota": some providers use that word for a limit per minute.
_NO_CREDIT_WORDING = re.compile(
    r"credit balance|insufficient (account )?(balance|credit|funds)|out of credits|budget has been exceeded"
    r"|credits (are )?(depleted|exhausted)|spend(ing)? (limit|cap)|余额不足"
    r"|reached your (specified|daily|weekly|monthly) .{0,20}usage limit",
    re.IGNORECASE,
)
_FILTERED_WORDING = re.compile(
    r"(input|prompt) was flagged|content (management|filtering) policy|content exists risk"
    r"|content violates (usage|safety)|(contain|contains) inappropriate content|considered high risk",
    re.IGNORECASE,
)
# llama.cpp's slots share one KV cache, which other requests may have filled.
_CACHE_FULL_WORDING = re.compile(r"context size has been exceeded", re.IGNORECASE)
_REPLY_LIMIT_WORDING = re.compile(r"max(imum)?[_ ]?(completion|new|output)?[_ ]?tokens", re.IGNORECASE)
# Some providers say with a 400 what others say with 401, 402 or 404.
_UNKNOWN_MODEL_WORDING = re.compile(
    r"invalid model|model.{0,100}(not found|not exist|is invalid|decommissioned)", re.IGNORECASE
)
_ACCOUNT_WORDING = re.compile(rf"api[ _-]key|{_UNKNOWN_MODEL_WORDING.pattern}", re.IGNORECASE)
_NO_TOOLS_WORDING = re.compile(
    r"tool[_ -]choice|support (tool|function)|tools param|tools? .{0,20}not supported"
)
_NO_SCHEMA_WORDING = re.compile(r"response_format|json_schema")


def failure_of(status: int, headers: Mapping[str, str], body: Any, params: JsonObject) -> CallFailed:
    """`body` is the reply's JSON, or else its text; `params` are the agent's settings."""
    error = _error_in(body)
    layers = [error, *_passed_on(error)]
    message = ": ".join(filter(None, map(_message_in, layers)))
    codes = [str(each[name]) for each in layers for name in ("code", "type", "status") if each.get(name)]
    if 300 <= status < 400:
        return CallFailed(Kind.UNUSABLE, f"HTTP {status}: redirects are not followed; use the final URL")
    detail = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    if status < 300:
        status = next(filter(None, map(_status_of, codes)), 500)
    kind = _kind_of(status, set(codes), message)
    failure = CallFailed(kind, detail, status=status, retry_after=_retry_after(headers))
    failure.param = str(layers[-1].get("param") or "")
    if kind is Kind.UNPARSED:
        failure.written = next(filter(None, map(_written_in, layers)), "")
    elif kind is Kind.OVERFLOW:
        failure.overflow = overflow_in(message, params)
    elif kind is Kind.UNUSABLE and _is_out_of_credit(status, set(codes), message):
        failure.advice = "the account's credit or quota is spent; raise it with the provider, then retry"
        failure.known_cause = Cause(code=CauseCode.OUT_OF_CREDIT)
    elif kind is Kind.UNUSABLE and status not in (401, 403) and _UNKNOWN_MODEL_WORDING.search(message):
        failure.known_cause = Cause(code=CauseCode.UNKNOWN_MODEL)
    elif kind is Kind.REJECTED or (kind is Kind.SERVER_ERROR and "--jinja" in message):
        _blame_settings(failure, f"{failure.param} {message}", params)
    return failure


def call_quoted_in(complaint: str) -> str:
    start = _QUOTE_START.search(complaint)
    quoted = complaint[start.end() :] if start else ""
    if start and start[0].endswith("'"):
        return quoted.rpartition("', err=")[0] or quoted.removesuffix("'")
    return quoted


def _written_in(error: JsonObject) -> str:
    for holder in (error, error.get("metadata")):
        if isinstance(holder, dict) and (written := holder.get("failed_generation")):
            return as_text(written)
    return call_quoted_in(str(error.get("message") or error.get("error")))


def _kind_of(status: int, codes: set[str], message: str) -> Kind:
    # First, because these complaints quote the model, which may have written anything.
    if codes & _UNPARSED or (status in (400, 422, 424, 500, 502) and _UNPARSED_WORDING.search(message)):
        return Kind.UNPARSED
    if status in (400, 403, 422, 451) and (codes & _FILTERED or _FILTERED_WORDING.search(message)):
        return Kind.FILTERED
    if _is_out_of_credit(status, codes, message) or status in (401, 403, 404, 405, 407, 410, 501):
        return Kind.UNUSABLE
    if status == 429:
        return Kind.THROTTLED
    if _CACHE_FULL_WORDING.search(message):
        return Kind.SERVER_ERROR
    if codes & _OVERFLOWED or (status <= 500 and OVERFLOW_WORDING.search(message)):
        return Kind.OVERFLOW
    if status >= 500 or status in (408, 409, 425, 499):
        return Kind.SERVER_ERROR
    if codes & _FILTERED:
        return Kind.FILTERED
    return Kind.UNUSABLE if _ACCOUNT_WORDING.search(message) else Kind.REJECTED


def _is_out_of_credit(status: int, codes: set[str], message: str) -> bool:
    return status == 402 or bool(codes & _NO_CREDIT or (status < 500 and _NO_CREDIT_WORDING.search(message)))


def _blame_settings(failure: CallFailed, complaint: str, params: JsonObject) -> None:
    """A setting that is refused once will be refused in every episode."""
    if _NO_TOOLS_WORDING.search(complaint):
        failure.advice = "for a model without tool calling, set `actions: json`"
        failure.known_cause = Cause.of(CauseCode.SETTING_REFUSED, setting="actions", remedy="json")
    elif _NO_SCHEMA_WORDING.search(complaint):
        failure.advice = "to send no schema, set `json_schema: false`"
        failure.known_cause = Cause.of(CauseCode.SETTING_REFUSED, setting="json_schema", remedy="false")
    elif named := set(params) & set(re.findall(r"\w+", complaint)):
        _blame_param(failure, min(named))
    elif (limits := set(params) & set(REPLY_LIMITS)) and _REPLY_LIMIT_WORDING.search(complaint):
        _blame_param(failure, min(limits))  # The server knows it by another name.
    elif not re.search(
        r"(un(supported|known|recognized)|missing required) (param|field|request arg)", complaint, re.I
    ):
        return
    failure.kind = Kind.UNUSABLE


def _blame_param(failure: CallFailed, name: str) -> None:
    failure.advice = f"check params.{name}"
    failure.known_cause = Cause.of(CauseCode.SETTING_REFUSED, setting=f"params.{name}")


def _error_in(body: Any) -> JsonObject:
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return {"message": body}
    error = body.get("error")
    return error if isinstance(error, dict) else body


def _passed_on(error: JsonObject) -> list[JsonObject]:
    """The provider's own error, where OpenRouter has wrapped one."""
    metadata = error.get("metadata")
    raw = metadata.get("raw") if isinstance(metadata, dict) else None
    if isinstance(raw, str):
        with suppress(ValueError, RecursionError):
            raw = json.loads(raw)
    return [_error_in(raw)] if raw else []


def _message_in(error: JsonObject) -> str:
    message = error.get("message") or error.get("error") or error.get("detail") or error.get("code") or ""
    if isinstance(message, list):  # FastAPI's validation errors, which also repeat the whole input
        message = "; ".join(
            f"{each.get('loc')}: {each.get('msg')}" for each in message if isinstance(each, dict)
        )
    return str(message)[:4000]


def _status_of(code: str) -> int | None:
    return int(code) if re.fullmatch("[45][0-9][0-9]", code) else _STATUS_OF_CODE.get(code)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if math.isfinite(seconds) and seconds >= 0:
            return seconds
    try:
        date = parsedate_tz(headers.get("retry-after", ""))
        return None if date is None else max(0.0, mktime_tz(date) - time.time())
    except (ValueError, OverflowError):
        return None
