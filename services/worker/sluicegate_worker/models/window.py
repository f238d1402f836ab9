"""Tells a prompt that is too long from a `max_tokens` that is too high. Servers word the two alike."""

import re
from dataclasses import dataclass

from sluicegate.core.values import JsonObject
from sluicegate_worker.models.types import Occasion

REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_new_tokens", "max_output_tokens")

OVERFLOW_WORDING = re.compile(
    r"maximum (context|model|prompt) length|(prompt|input) (is )?too long|context length is only"
    r"|exceed\w* (the |this )?(model's )?(available |maximum )?context|than the (max )?context"
    r"|context (length|size|window) (has been |is )?exceed|(input|prompt) token count.{0,40} exceeds"
    r"|longer than the model's context|inputs. tokens (\+|and) .max_new_tokens|inputs. must have less than"
    r"|input length.{0,40} exceeds the max|range of input length|exceeded model token limit"
    r"|reduce the length of the messages|when context (the )?overflows|too many input tokens"
    r"|max_tokens must be at least 1, got -",
    re.IGNORECASE,
)


def _figure(*spellings: str) -> re.Pattern[str]:
    return re.compile("|".join(spellings).replace("#", r"(?<![\d,])(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})"))


_WINDOW = _figure(r"(?:context|model) length (?:is only |is |of |\()#", r"(?:<=|not exceed) #", r"\+ \d+ > #")
_PROMPT = _figure(r"(?<!bound for )# `?inputs?`? tokens", r"limit: # \+")
_TOTAL = _figure(r"requested (?:about |a total of )?# tokens")
_REPLY = _figure(
    r"too large: #",
    r"# (?:tokens )?(?:in|for) the (?:completion|output)",
    r"# (?:output tokens|`max_new_tokens`)",
    r"\+ # >",
)


@dataclass(frozen=True, slots=True)
class Overflow:
    """The sizes, in tokens, of a request that didn't fit. Servers don't always give them."""

    window: int | None
    prompt: int | None
    reply: int | None
    setting: str
    """The param that reserves room for the reply."""

    def blames_setting(self, occasion: Occasion) -> bool:
        if self.window is None or not self.reply:
            return False
        if self.reply >= self.window:
            return True
        if self.prompt is None or self.prompt >= self.window:
            return False
        if occasion == "judging":
            # A transcript can be shortened, but shouldn't be for the sake of a few lines of grades.
            return self.reply > self.window / 2
        # Before its first reply, the model has done nothing to fill the window.
        return occasion == "first_turn"

    @property
    def advice(self) -> str:
        return (
            f"params.{self.setting} leaves too little of the {self.window:,}-token window for the prompt; "
            "lower or remove it, or serve a longer context"
        )


def overflow_in(message: str, params: JsonObject) -> Overflow:
    setting = next((name for name in REPLY_LIMITS if name in params), "max_tokens")
    window, prompt, total, reply = (_find(each, message) for each in (_WINDOW, _PROMPT, _TOTAL, _REPLY))
    if reply is None and isinstance(params.get(setting), int):
        reply = params[setting]
    elif prompt is None and total is not None and reply is not None:
        prompt = total - reply
    return Overflow(window, prompt, reply, setting)


def _find(figure: re.Pattern[str], message: str) -> int | None:
    found = figure.search(message)
    return int(next(filter(None, found.groups())).replace(",", "")) if found else None
