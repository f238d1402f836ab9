"""JSON values, and the base class of everything that users write."""

import math
import re
from typing import Annotated, Any, TypeAlias

from pydantic import ConfigDict, StringConstraints

from sluicegate.core.described import Described

JsonObject: TypeAlias = dict[str, Any]
Message: TypeAlias = dict[str, Any]
"""A chat message in OpenAI's format."""

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=100)]

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_INT64 = 2**63


class Spec(Described):
    """Input from users: unknown fields and non-finite numbers are refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Options(Spec):
    """Base of the options of your own environment or scorer."""


def clean_text(text: str) -> str:
    """Replace NUL and halves of surrogate pairs, which PostgreSQL and UTF-8 can't hold."""
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


def clean_json(value: Any) -> Any:
    """A copy that any JSON column can hold: clean text, null for NaN, and huge integers as text."""
    if isinstance(value, str):
        return clean_text(value)
    if isinstance(value, dict):
        return {clean_text(str(key)): clean_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [clean_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, int) and not -_INT64 <= value < _INT64:
        return str(value)
    return value
