"""The reply that a case's system gave in service, with what is known of its cost."""

from pydantic import BaseModel, Field, ValidationError

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.core.values import Message

LOGGED = "logged"


class Logged(BaseModel, allow_inf_nan=False):
    reply: str | Message
    """Its text, or the whole message if that calls tools."""
    model: str | None = None
    input_tokens: int | None = Field(default=None, ge=0, lt=2**53)
    output_tokens: int | None = Field(default=None, ge=0, lt=2**53)
    latency_ms: float | None = Field(default=None, ge=0)


def logged_in(case: Case) -> Logged:
    """Raises `InvalidInput` if the case has none that can be used."""
    if case.metadata.get(LOGGED) is None:
        raise InvalidInput(
            f"case {case.id!r} has no metadata.logged, which a logged side replies from; "
            "read the log with logged:FILE, or import it with --logged",
            field="cases",
        )
    try:
        return Logged.model_validate(case.metadata[LOGGED])
    except ValidationError as error:
        problem = invalid_input(error, under="metadata.logged")
        raise InvalidInput(f"case {case.id!r}, {problem}", field="cases") from None
