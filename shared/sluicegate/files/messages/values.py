"""What the readers of every shape share."""

import json
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.records.columns import plain

MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError, OverflowError)
"""What reading a value raises when it hasn't the shape that its format promises."""


class Unreadable(InvalidInput):
    """Something that is a provider's, and can't be put in the shape of OpenAI's chat."""


class Unsendable(Unreadable):
    """A part, such as a video or an uploaded file, that another model can't be sent."""


class FailedCall(Unreadable):
    """A provider's error, in the place of its response."""


def decoded(value: Any) -> Any:
    """Logs and cells often hold an object as the text of its JSON."""
    return json.loads(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value


def object_or_text(value: Any) -> Any:
    """As `decoded`, for a text that may only look like JSON, or be cut off."""
    try:
        return decoded(value)
    except (ValueError, RecursionError):
        return value


def object_in(value: Any) -> JsonObject:
    """The object that a value is or spells, or else an empty one."""
    found = object_or_text(value)
    return found if isinstance(found, dict) else {}


def first_of(holder: JsonObject, *names: str) -> Any:
    """SDKs write null for what is absent, and spell one field in several ways."""
    for name in names:
        if (value := holder.get(name)) is not None:
            return value
    return None


def text_of(content: Any) -> str:
    """The text of a message's content, once that is in OpenAI's shape."""
    if not isinstance(content, list):
        return content or ""
    return "".join(str(part.get("text") or "") if isinstance(part, dict) else str(part) for part in content)


def by_plain_name(holder: JsonObject) -> JsonObject:
    return {plain(key): value for key, value in holder.items()}
