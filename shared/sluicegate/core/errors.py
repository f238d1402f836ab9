"""Errors, by whose fault they are. Every message is one line that names the cause."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The command must be able to report that pydantic is missing.
    from sluicegate.core.causes import Cause


class SluicegateError(Exception):
    """Base of every error that sluicegate raises on purpose."""


class InvalidInput(SluicegateError, ValueError):
    """The caller's request or file is wrong. `field` is a dotted path into the request, if there is one."""

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.message = message
        self.field = field


class NotFound(SluicegateError):
    """Nothing is stored under that id or name."""


class Conflict(SluicegateError):
    """The request is valid, but not in the resource's present state."""


class AccessDenied(SluicegateError):
    """The server wants a key, doesn't know this one, or doesn't let it do that."""


class Unavailable(SluicegateError):
    """A service that sluicegate needs can't be reached. Trying again may help."""


class EpisodeError(SluicegateError):
    """The infrastructure failed one episode, which ends `errored`. It is never the model's fault."""

    def __init__(self, message: str = "", cause: "Cause | None" = None) -> None:
        super().__init__(message)
        self.cause = cause


class Unusable(EpisodeError):
    """A model, judge or environment can't be used at all, so the whole run stops."""


def unknown_name(kind: str, name: object, choices: Iterable[str]) -> str:
    """The message for a name that isn't one of `choices`."""
    known = sorted(choices)
    if not known:
        return f"unknown {kind} {name!r}; there are none"
    close = get_close_matches(str(name), known, n=1)
    guess = f" (did you mean {close[0]!r}?)" if close else ""
    more = f" and {len(known) - 30} more" if len(known) > 30 else ""
    return f"unknown {kind} {name!r}{guess}; choose from {', '.join(known[:30])}{more}"
