"""Tells whether an app is still the one that a run or a deployment named."""

import hashlib
from pathlib import Path

import orjson

from sluicegate.core.errors import InvalidInput
from sluicegate.specs.app import App, AppIdentity, CodeApp


def identity_of(app: App, recorded: AppIdentity | None, *, field: str | None = None) -> AppIdentity:
    """Reads a file. Raises `InvalidInput` if the app differs from what was `recorded`."""
    essentials = app.model_dump(
        exclude_defaults=True, exclude={"directory", "timeout_seconds", "concurrency"}
    )
    digest = hashlib.sha256(orjson.dumps(essentials, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]
    file = _main_file(app) if isinstance(app, CodeApp) else None
    found = AppIdentity(
        definition=digest,
        version=app.version,
        file_sha256=_sha256(file) if file else None,
        lists_tool_calls=app.tool_calls is not None,
        runs_on_worker=isinstance(app, CodeApp),
    )
    if recorded is None:
        return found
    if recorded.definition != found.definition:
        changed = "the app's definition"
    elif file and recorded.file_sha256 and found.file_sha256 not in (None, recorded.file_sha256):
        changed = f"the app's {file.name}"  # An API need not have the file, so a missing one proves nothing.
    else:
        return found.model_copy(update={"file_sha256": recorded.file_sha256 or found.file_sha256})
    raise InvalidInput(
        f"{changed} has changed since this run or deployment was made, so it would not be the same app; "
        "put it back, or else start a new run or set the deployment again",
        field=field,
    )


def _main_file(app: CodeApp) -> Path | None:
    if app.command is not None:
        names = [*app.command[1:], app.command[0]]
    else:
        source = (app.python or "").rpartition(":")[0]
        package = source.replace(".", "/")
        names = [source] if source.endswith(".py") else [f"{package}.py", f"{package}/__init__.py"]
    return next(filter(_is_file, (Path(app.directory or "", name) for name in names)), None)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # An argument that is too long for a name.
        return False


def _sha256(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
