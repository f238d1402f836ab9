"""Sorts a failed call by what to do about it. Status and fields decide; wording only refines a refusal."""

import math
import re
import time
from collections.abc import Collection, Mapping
from email.utils import mktime_tz, parsedate_tz
from enum import StrEnum
from typing import Any

from sluicegate.core.values import JsonObject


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


_NO_CREDIT = {"insufficient_quota", "billing_hard_limit_reached", "billing_not_active", "billing_error"}
_FILTERED = {"content_filter", "content_policy_violation", "invalid_prompt"}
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
    **dict.fromkeys(_FILTERED | _OVERFLOWED, 400),
}
_OVERFLOW_WORDING = re.compile(
    r"maximum (context|model|prompt) length|(prompt|input) is too long|context length is only"
    r"|exceed\w* (the |this )?(model's )?(available |maximum )?context|than the max context"
    r"|context (length|size|window) (has been |is )?exceed|input token count.{0,40} exceeds"
    r"|longer than the model's context|`inputs` tokens \+ `max_new_tokens`"
    r"|max_tokens must be at least 1, got -",
    re.IGNORECASE,
)
# Some providers say with a 400 what others say with 401, 402 or 404.
_ACCOUNT_WORDING = re.compile(
    r"api[ _-]key|credit balance|invalid model|model.{0,100}(not found|not exist|is invalid|decommissioned)",
    re.IGNORECASE,
)
_NO_TOOLS_WORDING = re.compile(
    r"tool[_ -]choice|support (tool|function)|tools param|tools? .{0,20}not supported"
)
_NO_SCHEMA_WORDING = re.compile(r"response_format|json_schema")


def failure_of(status: int, headers: Mapping[str, str], body: Any, params: Collection[str]) -> CallFailed:
    """`body` is the reply's JSON, or else its text; `params` names the agent's settings."""
    error = _error_in(body)
    message = _message_in(error)
    codes = [str(error[name]) for name in ("code", "type", "status") if error.get(name) is not None]
    if 300 <= status < 400:
        return CallFailed(Kind.UNUSABLE, f"HTTP {status}: redirects are not followed; use the final URL")
    detail = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    if status < 300:
        status = next(filter(None, map(_status_of, codes)), 500)
    kind = _kind_of(status, set(codes), message)
    failure = CallFailed(kind, detail, status=status, retry_after=_retry_after(headers))
    if kind is Kind.REJECTED or (kind is Kind.SERVER_ERROR and "--jinja" in message):
        _blame_settings(failure, f"{error.get('param') or ''} {message}", params)
    return failure


def _kind_of(status: int, codes: set[str], message: str) -> Kind:
    if codes & _NO_CREDIT or status in (401, 402, 403, 404, 405, 407, 410, 501):
        return Kind.UNUSABLE
    if status == 429:
        return Kind.THROTTLED
    if codes & _OVERFLOWED or (status <= 500 and _OVERFLOW_WORDING.search(message)):
        return Kind.OVERFLOW
    if status >= 500 or status in (408, 409, 425, 499):
        return Kind.SERVER_ERROR
    if codes & _FILTERED:
        return Kind.FILTERED
    return Kind.UNUSABLE if _ACCOUNT_WORDING.search(message) else Kind.REJECTED


def _blame_settings(failure: CallFailed, complaint: str, params: Collection[str]) -> None:
    """A setting that is refused once will be refused in every episode."""
    if _NO_TOOLS_WORDING.search(complaint):
        failure.advice = "for a model without tool calling, set `actions: json`"
    elif _NO_SCHEMA_WORDING.search(complaint):
        failure.advice = "to send no schema, set `json_schema: false`"
    elif named := set(params) & set(re.findall(r"\w+", complaint)):
        failure.advice = f"check params.{min(named)}"
    elif not re.search(
        r"(un(supported|known|recognized)|missing required) (param|field|request arg)", complaint, re.I
    ):
        return
    failure.kind = Kind.UNUSABLE


def _error_in(body: Any) -> JsonObject:
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return {"message": body}
    error = body.get("error")
    return error if isinstance(error, dict) else body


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
