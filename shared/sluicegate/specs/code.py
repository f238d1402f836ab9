"""What definitions that run a program have in common. A request can name one, but never hold one."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, StringConstraints

from sluicegate.core.values import Spec

Argument = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$"), Field(coerce_numbers_to_str=True)]
Command = Annotated[list[Argument], Field(min_length=1)]


class Program(Spec):
    directory: Argument | None = None
    """The folder that the program runs in. By default it is that of the file which defines it."""

    def located(self, folder: Path) -> Self:
        """With a `directory` that means the same in any process."""
        directory = (folder / Path(self.directory or "").expanduser()).resolve()
        return self.model_copy(update={"directory": str(directory)})


def refuse_code(value: object, section: str) -> object:
    """For a `BeforeValidator` on a request's field that takes a name or a URL."""
    if isinstance(value, dict) and (keys := value.keys() & {"python", "command"}):
        raise ValueError(
            f"`{min(keys)}` is code, which a request can't hold; "
            f"define it under `{section}:` in the operator's config, and give its name"
        )
    return value
