"""An app's identity: its definition, and for code its files."""

import hashlib
from pathlib import Path

import orjson

from sluicegate.agents.app_identity.files import AppFiles
from sluicegate.agents.app_identity.notes import Notes, sha256_of
from sluicegate.core.errors import InvalidInput
from sluicegate.settings import Settings
from sluicegate.specs.app import App, AppIdentity, CodeApp

_NOT_ESSENTIAL = {"directory", "timeout_seconds", "concurrency", "active_python"}
_MOST_NAMED = 3
_IGNORE_THE_REST = " (what is no part of the app belongs in .gitignore)"


def identity_of(
    app: App, recorded: AppIdentity | None, settings: Settings, *, field: str | None = None
) -> AppIdentity:
    """Reads files. Raises `InvalidInput` if the app differs from what was `recorded`."""
    checkout = app.checkout if isinstance(app, CodeApp) else None
    definition = checkout.definition if checkout else definition_digest(app)
    if recorded and recorded.definition != definition:
        raise _changed("the app's definition has", field)
    found = AppIdentity(
        definition=definition,
        version=app.version,
        file_sha256=recorded and recorded.file_sha256,
        files=recorded and recorded.files,
        files_as_of=recorded and recorded.files_as_of,
        lists_tool_calls=app.tool_calls is not None,
        runs_on_worker=isinstance(app, CodeApp),
    )
    # An API need not have the files, so a missing folder proves nothing.
    if not (isinstance(app, CodeApp) and Path(app.directory or "").is_dir()):
        return found
    main_file = main_file_of(app)
    main_sha256 = sha256_of(main_file) if main_file else None
    if main_file and found.file_sha256 and main_sha256 not in (None, found.file_sha256):
        raise _changed(f"the app's {main_file.name} has", field)
    found.file_sha256 = found.file_sha256 or main_sha256
    if recorded is None:
        found.files = AppFiles(app, main_file, Notes(settings), field).digest()
    elif recorded.files is not None:
        changes = AppFiles(app, main_file, Notes(settings), field).changes_since(recorded.files)
        if changes != []:
            raise _changed(_subject(changes), field, _IGNORE_THE_REST)
    elif recorded.files_as_of is not None:
        files = AppFiles(app, main_file, Notes(settings), field)
        if changes := files.newer_than(recorded.files_as_of):
            raise _changed(f"{_subject(changes)} been touched or", field, _IGNORE_THE_REST)
        found.files, found.files_as_of = files.digest(), None
    return found


def definition_digest(app: App, **more: str) -> str:
    essentials = app.model_dump(exclude_defaults=True, exclude=_NOT_ESSENTIAL) | more
    return hashlib.sha256(orjson.dumps(essentials, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def require_known_files(recorded: AppIdentity | None, *, field: str) -> None:
    """For a deployment. It is played from the files on disk, which may be the candidate's by now."""
    if recorded is None or not recorded.runs_on_worker or recorded.files or recorded.files_as_of:
        return
    if recorded.file_sha256 is not None or recorded.version is None:
        raise InvalidInput(
            "doesn't record its app's files, so an edited prompt would go unnoticed; with the deployed code "
            "in place, set the deployment again (if the API doesn't have the code, give the app a `version`)",
            field=field,
        )


def _subject(changes: list[str] | None) -> str:
    if changes is None:
        return "the app's files have"
    more = f" and {len(changes) - _MOST_NAMED:,} more" if len(changes) > _MOST_NAMED else ""
    return f"the app's {', '.join(changes[:_MOST_NAMED])}{more} {'has' if len(changes) == 1 else 'have'}"


def _changed(subject: str, field: str | None, note: str = "") -> InvalidInput:
    return InvalidInput(
        f"{subject} changed since this run or deployment was made, so it would not be the same app; "
        f"put it back, or else start a new run or set the deployment again{note}",
        field=field,
    )


def main_file_of(app: CodeApp) -> Path | None:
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
