"""Checks on how a model is reached. No message repeats the value, which may be a pasted secret."""

import re
from typing import Annotated
from urllib.parse import parse_qsl

from pydantic import AfterValidator

from sluicegate.core.urls import split_url
from sluicegate.core.values import JsonObject, clean_text

_MAX_PARAMS_DEPTH = 16

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
_RANDOM_RUN = re.compile(r"[A-Za-z0-9]{20}")
_URL_INSIDE = re.compile(r"[a-z]://[\w\[/]", re.IGNORECASE)
_KEY_INSIDE = re.compile(r"\b(sk-[\w-]{16}|(hf|gsk)_\w{20}|AIza[\w-]{20}|A[KS]IA[A-Z0-9]{16}|Bearer \S{16})")

_LITELLM_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:@/+,=-]*")
# Some providers take a URL as the model, put the model in a path, or put an ARN's region in a host name.
_ADDRESS_IN_NAME = re.compile(r"//|\.\.|https?:|arn:(?![a-z-]+:[a-z-]+:[a-z0-9-]*:\d*:)", re.IGNORECASE)

_SECRET_NAME = re.compile(
    r"(?!prompt_cache_key$)(.*_)?(apikey|key|secret|password|auth|authorization|credential|cookie|header)s?"
    r"|((.*_)?(access|ad|api|auth|bearer|hf|id|refresh|session)_)?token"
)
_MAY_NAME_A_KEY = {"code", "jwt", "pass", "pwd", "sig", "signature"}
_SHORTEST_KEY = 16

_REFUSED_PARAMS = {
    "is set by sluicegate": re.compile(
        r"models?|messages|contents|prompt|tools|functions|function_call|stream|stream_options|n|candidate_count"
    ),
    "is not needed: write its settings directly in params": re.compile(r"extra_body"),
    "can't be set here: name the key with api_key_env, or use an endpoint": _SECRET_NAME,
    "can't be set here: use base_url or an endpoint": re.compile(
        r"(.*_)?(url|uri|api_base|endpoint|host|proxy|extra_query)s?"
    ),
    "is a switch of litellm, not a setting of the model": re.compile(
        r"(litellm|mock|aws|azure|vertex|langfuse|ssl)(_.*)?|(.*_)?(callback|fallback|retries|timeout|drop_param)s?"
        r"|.*_cost_per_.*|custom_llm_provider|model_list|deployment_id|api_version|organization|client|caching"
        r"|shared_session|allowed_openai_params|logger_fn|no_log|prompt_id|retry_policy|base_model|fake_stream"
    ),
}


def check_litellm_name(model: str) -> None:
    if not _LITELLM_NAME.fullmatch(model) or _ADDRESS_IN_NAME.search(model):
        raise ValueError("model must be a name such as openai/gpt-4o; a server's address goes in base_url")


def names_a_secret(name: str) -> bool:
    return _SECRET_NAME.fullmatch(_snake_case(name)) is not None


def has_key_in_query(query: str) -> bool:
    """Some names, such as Azure Functions' `code`, stand for a key only when their value is long."""
    return any(
        names_a_secret(name) or (name.lower() in _MAY_NAME_A_KEY and len(value) >= _SHORTEST_KEY)
        for name, value in parse_qsl(query, keep_blank_values=True)
    )


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name.strip()).lower()


def _check_base_url(url: str) -> str:
    parts = split_url(url, key_advice="; name the key with api_key_env")
    if any(name != "api-version" for name, _ in parse_qsl(parts.query, keep_blank_values=True)):
        raise ValueError("can't have a query other than api-version; name a key with api_key_env")
    if ";" in url:
        raise ValueError("can't hold a semicolon")
    return url


def _check_variable_name(name: str) -> str:
    if not _VARIABLE.fullmatch(name) or _RANDOM_RUN.search(name):
        raise ValueError("must be the name of an environment variable, such as MY_KEY, not the key itself")
    return name


def _check_params(params: JsonObject) -> JsonObject:
    _check_param(params, ())
    return params


def _check_param(value: object, path: tuple[str, ...]) -> None:
    if len(path) > _MAX_PARAMS_DEPTH:
        raise ValueError(f"can't be nested more than {_MAX_PARAMS_DEPTH} deep")
    if isinstance(value, dict):
        for name, item in value.items():
            _check_param(name, path)
            _check_param_name(str(name), path)
            _check_param(item, (*path, str(name)))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _check_param(item, (*path, str(index)))
    elif problem := _problem_with(value):
        raise ValueError(f"{_dotted(path) or 'a name'} {problem}")


def _check_param_name(name: str, path: tuple[str, ...]) -> None:
    snake_case = _snake_case(name)
    for problem, pattern in _REFUSED_PARAMS.items():
        if pattern.fullmatch(snake_case):
            raise ValueError(f"{_dotted((*path, name))} {problem}")


def _problem_with(value: object) -> str | None:
    if isinstance(value, str):
        if _URL_INSIDE.search(value):
            return "can't hold a URL"
        if _KEY_INSIDE.search(value):
            return "can't hold a key; name it with api_key_env"
        return None if clean_text(value) == value else "can't hold NUL or half a surrogate pair"
    if isinstance(value, int | float):
        return None if -(2**63) <= value < 2**63 else "must be a finite number of at most 64 bits"
    return None if value is None else "must be a JSON value"


def _dotted(path: tuple[str, ...]) -> str:
    return ".".join(" ".join(part[:60].split()) for part in path)


BaseUrl = Annotated[str, AfterValidator(_check_base_url)]
VariableName = Annotated[str, AfterValidator(_check_variable_name)]
Params = Annotated[JsonObject, AfterValidator(_check_params)]
