"""The `sandbox` section of the operator's config."""

import os
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field

from sluicegate.core.values import Spec


class SandboxConfig(Spec):
    """Where the scorer `tests` runs code."""

    model_config = ConfigDict(frozen=True)

    python: str | None = Field(default=None, min_length=1)
    """An interpreter whose packages the code may import. By default the code has only the standard
    library."""
    wrapper: tuple[str, ...] | None = Field(default=None, min_length=1)
    """A command to use in place of bubblewrap. The interpreter and its arguments are added to it."""
    memory_mb: int = Field(default=512, ge=64, le=2**20)
    """The memory that the reply's code may use. The test may use as much again."""
    concurrency: int = Field(default_factory=lambda: min(4, os.cpu_count() or 1), ge=1, le=256)
    """How many sandboxes a worker runs at a time. By default, one for each CPU, up to 4."""
    only_on_workers: bool = False
    """Lets the API accept `tests` without trying the sandbox itself. A worker without one then fails the
    run."""

    def located(self, folder: Path) -> Self:
        if self.python is None or self.wrapper or os.sep not in self.python:
            return self
        # Not resolved, as a virtual environment's Python is a link that leads out of it.
        return self.model_copy(update={"python": os.path.abspath(folder / Path(self.python).expanduser())})  # noqa: PTH100
