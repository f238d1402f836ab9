"""Code that a spec or a flag gives. It goes into the data folder, and the request gets only its name."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TypeVar

from pydantic import ValidationError

from sluicegate.agents.definitions import Section, write_definition
from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.settings import load_settings
from sluicegate.specs.app import CodeApp, active_python
from sluicegate.specs.copies import absolute, copies_of
from sluicegate.specs.mcp import McpServer
from sluicegate_cli.own_files import note_own_files
from sluicegate_cli.servers.folder import folder_of

Code = TypeVar("Code", CodeApp, McpServer)


@dataclass(frozen=True, slots=True)
class GivenApp:
    """An app as a spec or a flag gives it: code, a URL or a name."""

    given: object
    folder: Path
    """What its paths are relative to."""
    field: str

    def named(self, interpreter: str | None, other_side: "GivenApp | None" = None) -> object:
        """What a request may hold in its place."""
        if (app := self._code()) is None:
            return self.given
        folder, label = self.folder.resolve(), _label(app)
        mine, theirs = self._script(), other_side._script() if other_side else None
        copies = copies_of(mine, theirs, folder) if mine and theirs else None
        app = app.in_copy(copies[0], folder) if copies else app.located(folder)
        if app.python is not None:
            if interpreter is not None:
                app.interpreter = python_at(interpreter)
            app.active_python = None if app.interpreter else active_python()
        return written("apps", label, app, self.field)

    @property
    def is_function(self) -> bool:
        return (app := self._code()) is not None and app.python is not None

    def _code(self) -> CodeApp | None:
        given = self.given
        is_named = not isinstance(given, str) or given.startswith(("http://", "https://"))
        if not is_named and (":" in str(given) or str(given).endswith(".py")):
            given = {"python": given}
        return validated_code(CodeApp, given, self.field)

    def _script(self) -> Path | None:
        """Unless it says itself where it runs."""
        app = self._code()
        return app.script(self.folder.resolve()) if app and app.directory is None else None


def named_if_code(section: Section, given: object, relative_to: Path, *, field: str) -> object:
    """What a request may hold in place of `given`. Anything but code comes back as it is."""
    if section == "apps":
        return GivenApp(given, relative_to, field).named(None)
    if (server := validated_code(McpServer, given, field)) is None:
        return given
    return written(section, command_label(server.command or ()), server.located(relative_to), field)


def validated_code(model: type[Code], given: object, field: str) -> Code | None:
    if not (isinstance(given, dict) and given.keys() & {"python", "command"}):
        return None
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise invalid_input(error, under=field, model=model) from None


def python_at(name: str, *, field: str = "--interpreter") -> str:
    """A Python, or a virtual environment's folder."""
    path = Path(name).expanduser()
    if (found := shutil.which(path / "bin/python" if path.is_dir() else os.path.expanduser(name))) is None:  # noqa: PTH111
        raise InvalidInput(f"there is no Python at {name}", field=field)
    return str(absolute(Path.cwd(), found))


def _label(app: CodeApp) -> str:
    return command_label(app.command or ()) or "/".join(PurePath(app.python or "").parts[-2:])


def command_label(command: Sequence[str]) -> str:
    return " ".join(PurePath(word).name for word in command[:2])


def written(section: Section, label: str, definition: CodeApp | McpServer, field: str) -> str:
    folder = None if os.environ.get("SLUICEGATE_URL") else folder_of(load_settings())
    if folder is None:
        raise InvalidInput(
            "is code, which runs only with a local data folder; on a server, "
            f"define it under `{section}:` in the operator's config, and give its name",
            field=field,
        )
    with folder.in_use():
        note_own_files()  # Those that have waited for the folder.
        return write_definition(folder.path, section, label, definition)
