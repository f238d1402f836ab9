"""What the caller of the request in hand may see and name. The API's guard sets it for each request."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from sluicegate.core.values import JsonObject

OWNER_HEADER = "Sluicegate-Owner-Token"


@dataclass(frozen=True, slots=True)
class Rights:
    only_reads: bool = False
    is_owner: bool = False
    """The caller could read the server's data for itself, as it has shown by the owner's token."""


RIGHTS: ContextVar[Rights] = ContextVar("rights", default=Rights())  # noqa: B039  It is frozen.


def as_caller_sees(request: JsonObject) -> JsonObject:
    """A webhook's path and query often are its password."""
    if RIGHTS.get().only_reads and "://" in (request.get("webhook") or ""):
        return request | {"webhook": urlsplit(request["webhook"]).netloc}
    return request


ShownRequest = Annotated[JsonObject, AfterValidator(as_caller_sees)]
