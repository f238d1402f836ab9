"""Why something failed or stopped. Code goes by the cause, and only people read the message."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from sluicegate.core.described import Described
from sluicegate.core.errors import Unusable
from sluicegate.core.values import JsonObject


class CauseCode(StrEnum):
    """What went wrong. A later release may add codes."""

    KEY_MISSING = "key_missing"
    """The worker has no key in the variable that `facts.variable` names."""
    KEY_REFUSED = "key_refused"
    """A model's server refused the key. `facts.key_sent` says whether one was sent."""
    OUT_OF_CREDIT = "out_of_credit"
    """The provider's account has spent its credit or reached its usage limit."""
    UNKNOWN_MODEL = "unknown_model"
    """The server doesn't know the model, or the URL is wrong."""
    SETTING_REFUSED = "setting_refused"
    """The server refused `facts.setting`. If a value is known to work, `facts.remedy` has it."""
    REQUEST_REJECTED = "request_rejected"
    """The server rejected one call for another reason."""
    THROTTLED = "throttled"
    """The server kept answering 429."""
    UNREACHABLE = "unreachable"
    """No connection could be made to a server."""
    TIMEOUT = "timeout"
    """The server kept taking too long."""
    SERVER_ERROR = "server_error"
    """The server kept failing."""
    APP_KEY_REFUSED = "app_key_refused"
    """An app at a URL answered 401 or 403."""
    APP_BROKEN = "app_broken"
    """An app can't be started, or its files have changed."""
    APP_NEVER_CALLED = "app_never_called"
    """An app didn't call the model that was swapped in."""
    WORKER_DIED = "worker_died"
    """Workers kept dying while they played the episode."""
    BUDGET_SPENT = "budget_spent"
    """The budget that `facts.limit` names, of `facts.amount`, is spent."""
    USAGE_UNKNOWN = "usage_unknown"
    """A reply reported no usage, so the budget can't be kept."""
    CONTROLS_FAILED = "controls_failed"
    """A pairwise judge got too many pairs with a known winner wrong."""
    GUARD_FAILED = "guard_failed"
    """The guard that `facts.guard` names found the comparison unsound."""
    CANCELLED = "cancelled"
    """Somebody cancelled it."""
    GATE_DECIDED = "gate_decided"
    """Its gate, `facts.gate_id`, reached a verdict and needed no more."""
    GATE_STOPPED = "gate_stopped"
    """Its gate, `facts.gate_id`, failed or was cancelled."""
    SOURCE_UNFINISHED = "source_unfinished"
    """It rescores a run that never finished some episodes."""
    OTHER_PART_BLOCKED = "other_part_blocked"
    """Another part of the same gate blocked first."""
    OTHER = "other"
    """Anything else."""

    @classmethod
    def _missing_(cls, value: object) -> "CauseCode":
        """So that this client can read a later server's answers."""
        return cls.OTHER


_STOPPED_EARLY = {
    CauseCode.GATE_DECIDED,
    CauseCode.GATE_STOPPED,
    CauseCode.SOURCE_UNFINISHED,
    CauseCode.OTHER_PART_BLOCKED,
}
_LASTING = {CauseCode.REQUEST_REJECTED, CauseCode.SETTING_REFUSED, CauseCode.GUARD_FAILED}
_VAGUE = {CauseCode.REQUEST_REJECTED, CauseCode.OTHER}
_ID = re.compile(r"\b(?=[\w-]*\d)[\w-]{6,}")


class Cause(Described, BaseModel):
    """Why something failed or stopped, for programs. `error` says the same to people."""

    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)

    code: CauseCode = CauseCode.OTHER
    """The kind of failure."""
    path: str | None = None
    """The part of the request at fault, as a dotted path, if there is one."""
    facts: JsonObject = {}
    """What else is known, such as the `model` and the HTTP `status`."""

    @classmethod
    def of(cls, code: CauseCode, **facts: Any) -> Self:
        return cls(code=code).knowing(**facts)

    def knowing(self, **facts: Any) -> Self:
        """With those of the further facts that aren't `None`."""
        known = {name: fact for name, fact in facts.items() if fact is not None}
        return self.model_copy(update={"facts": self.facts | known})

    def at(self, path: str | None) -> Self:
        return self.model_copy(update={"path": path})

    def stored(self) -> JsonObject:
        return self.model_dump(mode="json")

    @property
    def stopped_early(self) -> bool:
        """Nothing was wrong with it: what it depends on, or was played for, ended first."""
        return self.code in _STOPPED_EARLY

    @property
    def is_lasting(self) -> bool:
        """An episode that errored so is likely to do it again on a retry."""
        return self.code in _LASTING


class Failure(NamedTuple):
    """A cause with its message."""

    message: str
    cause: Cause = Cause()

    @classmethod
    def from_stored(cls, error: str | None, cause: JsonObject | None) -> Self:
        return cls(error or "unknown", Cause.model_validate(cause or {}))

    def after(self, words: str) -> Self:
        """The same cause, with `words` before its message."""
        return self._replace(message=f"{words}: {self.message}")

    def group(self) -> str:
        """Alike for errors that count as one. Where the code says little, the message tells them apart."""
        wording = _ID.sub("", self.message) if self.cause.code in _VAGUE else ""
        return hashlib.sha256(f"{self.cause.model_dump_json()}{wording}".encode()).hexdigest()[:16]

    def episode_columns(self) -> JsonObject:
        return {"error": self.message, "cause": self.cause.stored() | {"group": self.group()}}


CANCELLED_ON_REQUEST = Failure("cancelled on request", Cause(code=CauseCode.CANCELLED))


def commonest(failures: Sequence[Failure]) -> Failure:
    """The first of the largest group."""
    groups = [failure.group() for failure in failures]
    [(group, _)] = Counter(groups).most_common(1)
    return failures[groups.index(group)]


def key_missing(message: str, variable: str) -> Unusable:
    return Unusable(message, Cause.of(CauseCode.KEY_MISSING, variable=variable))
