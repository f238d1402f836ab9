"""What a completion's finish reason means. Each server has names of its own, so their words decide."""

import functools
import re
from enum import Enum, auto

from sluicegate.core.values import JsonObject


class Finish(Enum):
    COMPLETE = auto()
    UNPARSED = auto()
    """The server couldn't parse what the model wrote."""
    FILTERED = auto()
    REFUSED = auto()
    ABORTED = auto()
    """The server gave up, through no fault of the model."""
    CUT_OFF = auto()


# The first that fits counts: `error_toxic` is a filter, `error_limit` a cut, and `time_limit` an abort.
_WORDS = {
    Finish.UNPARSED: re.compile(r"malformed|(unexpected|invalid|too_many)_(tool|function)"),
    Finish.FILTERED: re.compile(
        r"filter|safety|sensitive|toxic|guardrail|moderat|prohibited|block|recitation|spii|censor"
    ),
    Finish.REFUSED: re.compile(r"refus"),
    Finish.ABORTED: re.compile(
        r"error(?!_limit)|abort|cancel|fail|interrupt|terminat|kill|preempt|evict|shut_?down|disconnect|crash"
        r"|exception|time_?(d_?)?(out|limit)|deadline|rate_limit|resource|insufficient|overload|capacity"
        r"|unavailable|unload|memory|missing"
    ),
    Finish.CUT_OFF: re.compile(r"length|max|limit|context|truncat|repetition|incomplete"),
}


def finish_of(choice: JsonObject) -> Finish:
    given, native = _meaning(str(choice.get("finish_reason"))[:100]), _meaning(stated_reason(choice))
    return native if given is Finish.COMPLETE or native is Finish.UNPARSED else given


def stated_reason(choice: JsonObject) -> str:
    """Gateways, litellm among them, write `stop` for what they can't translate, and keep the original."""
    extras = choice.get("provider_specific_fields")
    kept = extras.get("native_finish_reason") if isinstance(extras, dict) else None
    return str(choice.get("native_finish_reason") or kept or choice.get("finish_reason"))[:100]


@functools.lru_cache(maxsize=256)
def _meaning(reason: str) -> Finish:
    name = re.sub(r"[ -]", "_", reason.lower())
    return next((finish for finish, words in _WORDS.items() if words.search(name)), Finish.COMPLETE)
