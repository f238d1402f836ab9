"""Code that a spec or a flag gives. It goes into the data folder, and the request gets only its name."""

import os
from pathlib import Path, PurePath

from pydantic import ValidationError

from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.definitions import Section, write_definition
from sluicegate.settings import load_settings
from sluicegate.specs.app import CodeApp
from sluicegate.specs.mcp import McpServer
from sluicegate_cli.folder import folder_of

_MODELS: dict[Section, type[CodeApp] | type[McpServer]] = {"apps": CodeApp, "mcp_servers": McpServer}


def named_if_code(section: Section, given: object, relative_to: Path, *, field: str) -> object:
    """What a request may hold in place of `given`. Anything but code comes back as it is."""
    if not (isinstance(given, dict) and given.keys() & {"python", "command"}):
        return given
    try:
        definition = _MODELS[section].model_validate(given).located(relative_to)
    except ValidationError as error:
        raise invalid_input(error, under=field, model=_MODELS[section]) from None
    folder = None if os.environ.get("SLUICEGATE_URL") else folder_of(load_settings())
    if folder is None:
        raise InvalidInput(
            "is code, which runs only with a local data folder; on a server, "
            f"define it under `{section}:` in the operator's config, and give its name",
            field=field,
        )
    label = " ".join(PurePath(word).name for word in (definition.command or ())[:2])
    label = label or "/".join(PurePath(given["python"]).parts[-2:])
    with folder.in_use():
        return write_definition(folder.path, section, label, definition)
