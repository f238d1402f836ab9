"""Fits an app's everyday settings to a model that it wasn't written for, by what that model refuses."""

import re
from dataclasses import dataclass, replace
from typing import Any

from sluicegate.core.values import JsonObject
from sluicegate_worker.models.failures import CallFailed, Kind
from sluicegate_worker.models.http import encode
from sluicegate_worker.models.types import ChatRequest

# How servers name each setting that may be left out. Of two that are refused together, the first goes.
_WORDING = {
    name: re.compile(rf"(?<![a-z])({name.replace('_', '[_. -]?')}{other})(?![a-z])", re.IGNORECASE)
    for name, other in {
        "logprobs": "|responseLogprobs",
        "top_logprobs": "",
        "logit_bias": "",
        "stop": "",
        "parallel_tool_calls": "",
        "presence_penalty": "|penalty is",
        "frequency_penalty": "|penalty is",
        "seed": "",
        "top_k": "",
        "top_p": "",
        "temperature": "",
        "truncation": "",
        "service_tier": "",
        "verbosity": "",
        "reasoning_effort": "|support thinking",
        "store": "",
    }.items()
}
# Any other value of these changes the reply's form.
_IDLE_VALUES: dict[str, tuple[Any, ...]] = {
    "logprobs": (False,),
    "top_logprobs": (0,),
    "logit_bias": ({},),
    "stop": ([], ""),
    "parallel_tool_calls": (True,),
}
# Outside these, no model takes the value: it is a fault of the app, which mustn't be hidden.
_RANGES = {"temperature": (0, 2), "top_p": (0, 1), "presence_penalty": (-2, 2), "frequency_penalty": (-2, 2)}
_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}

_UNKNOWN = (
    r"unsupported (param|field|arg)|(not|n't) (be )?(support|permit|allow|sent)|unknown|unrecognized|extra"
)
_UNKNOWN_WORDING = re.compile(_UNKNOWN, re.IGNORECASE)
_REFUSAL_WORDING = re.compile(
    rf"{_UNKNOWN}|unsupported|unexpected|invalid|deprecated|only|cannot|must|should|range"
    r"|not (enabled|available)",
    re.IGNORECASE,
)
_MOST_REMEMBERED = 256


@dataclass(frozen=True, slots=True)
class Fit:
    """How one call's settings are changed."""

    left_out: tuple[str, ...] = ()
    renamed: str | None = None
    """The limit on the reply's length, if the server knows it only by its other name."""

    def applied_to(self, request: ChatRequest) -> ChatRequest:
        if not (request.settings and (self.left_out or self.renamed)):
            return request
        settings = {
            _OTHER_NAME[name] if name == self.renamed else name: value
            for name, value in request.settings.items()
            if name not in self.left_out
        }
        return replace(request, settings=settings)

    def after(self, failure: CallFailed, request: ChatRequest, params: JsonObject) -> "Fit | None":
        """The next to try, if `failure` refuses one of the app's settings. The agent's `params` stay."""
        refused = failure.kind in (Kind.REJECTED, Kind.UNUSABLE) and failure.status in (None, 400, 422)
        complaint = f"{failure.param} {failure.detail}"
        if not (request.settings and refused and _REFUSAL_WORDING.search(complaint)):
            return None
        own = request.settings.keys() - params.keys() - set(self.left_out)
        for name, wording in _WORDING.items():
            if name in own and wording.search(complaint) and _may_go(name, request.settings[name]):
                return replace(self, left_out=(*self.left_out, name))
        if self.renamed is None and not params.keys() & _OTHER_NAME and _UNKNOWN_WORDING.search(complaint):
            for name in _OTHER_NAME:
                if name in own and name in complaint:
                    return replace(self, renamed=name)
        return None


AS_GIVEN = Fit()


class KnownFits:
    """What one model has taken, so that later calls aren't refused first."""

    def __init__(self) -> None:
        self._fits: dict[bytes, Fit] = {}

    def of(self, request: ChatRequest, params: JsonObject) -> Fit:
        if not (self._fits and request.settings):
            return AS_GIVEN
        return self._fits.get(_key(request, params), AS_GIVEN)

    def remember(self, request: ChatRequest, params: JsonObject, fit: Fit) -> None:
        if len(self._fits) >= _MOST_REMEMBERED:
            self._fits.clear()
        self._fits[_key(request, params)] = fit


def _may_go(name: str, value: Any) -> bool:
    if name in _RANGES:
        least, most = _RANGES[name]
        return isinstance(value, int | float) and least <= value <= most
    return name not in _IDLE_VALUES or value in _IDLE_VALUES[name]


def _key(request: ChatRequest, params: JsonObject) -> bytes:
    """All the settings count, since a model may take one of them only without another."""
    unseeded = [
        each | {"seed": None} if "seed" in each else each for each in (request.settings or {}, params)
    ]
    return encode([unseeded, bool(request.tools)])
