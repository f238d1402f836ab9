"""Turns pydantic's validation errors into one that names the field, the cause and the choices."""

from pydantic import ValidationError

from sluicegate.core.errors import InvalidInput


def invalid_input(error: ValidationError, *, under: str | None = None) -> InvalidInput:
    """The first problem in `error`, as a field below `under`."""
    first = error.errors(include_input=False, include_url=False)[0]
    field = ".".join([*([under] if under else []), *map(str, first["loc"])])
    return InvalidInput(first["msg"].removeprefix("Value error, "), field=field or None)
