"""Which Python runs an app."""

import sys
from pathlib import Path

from sluicegate.specs.app import CodeApp, active_python
from sluicegate.specs.copies import checkout_of


def interpreter_for(app: CodeApp) -> str:
    return app.interpreter or _its_own(app) or app.active_python or active_python() or sys.executable


def _its_own(app: CodeApp) -> str | None:
    """That of the nearest `.venv`, from the app's file up to the top of its repository."""
    directory = Path(app.directory or "").resolve()
    top = checkout_of(directory) or directory
    for folder in (app.script(directory) or directory / "__main__.py").parents:
        if folder.is_relative_to(top) and (python := folder / ".venv/bin/python").exists():
            return str(python)
    return None
