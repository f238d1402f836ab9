"""An app's files as they are on disk, and how they differ from what they were."""

import hashlib
import os
import re
import stat
import subprocess
import time
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path

import orjson

from sluicegate.agents.app_identity.imports import imported_modules
from sluicegate.agents.app_identity.listing import files_in, tracked_files
from sluicegate.agents.app_identity.notes import Notes, Span, sha256_of
from sluicegate.core.errors import InvalidInput
from sluicegate.specs.app import CodeApp
from sluicegate.specs.copies import checkout_of

MOST_FILES = 100_000
_SETTLED_NANOSECONDS = 2 * 10**9
"""A file that changed just now can change again without a new timestamp."""
_STORED_DATA = re.compile(
    r"sluicegate\.db.*|lock|serving-at|owner-token|apps/notes/.*|(apps|mcp_servers)/.*\.[0-9a-f]{12}\.json"
)
"""What a data folder holds, for when it is the app's own folder."""

Manifest = dict[str, str]
"""From a path, relative to the app's directory, to the SHA-256 of its content."""


class AppFiles:
    def __init__(self, app: CodeApp, main_file: Path | None, notes: Notes, field: str | None) -> None:
        self._app, self._main_file, self._notes, self._field = app, main_file, notes, field
        self._directory = app.root
        self._own = self._own_files()
        self._data_folder = self._name_of(notes.data_folder)
        self._edits = {} if app.checkout else notes.own_edits()
        self._running_times: dict[Path, list[Span]] = {}
        self._writes: dict[Path, set[Path]] = {}
        self._paths: dict[str, Path] = {}
        self._changed_at: dict[str, int] = {}
        self._hashes = self._read()

    def digest(self) -> str:
        """The same as last time, unless something has changed that counts."""
        if self._app.checkout:  # Other machines, with other notes, must come to the same.
            return self._keep(self._manifest(None))
        latest = self._notes.read(self._directory, "latest")
        before = self._notes.read(self._directory, latest) if latest else None
        if before is not None and not self._changes(before):
            return str(latest)
        return self._keep(self._manifest(before))

    def changes_since(self, digest: str) -> list[str] | None:
        """The names of the files that differ. `None` if some do, but this machine can't tell which."""
        if (before := self._notes.read(self._directory, digest)) is None:
            return [] if self._keep(self._manifest(None)) == digest else None
        if not (changes := self._changes(before)):
            self._notes.write(self._directory, "latest", digest)  # So that the gate's other side gets it too.
        return changes

    def newer_than(self, moment: datetime) -> list[str]:
        """By when their content or their name last changed, which no copying can set back."""
        since = moment.timestamp() * 10**9
        return sorted(name for name in self._manifest(None) if self._changed_at[name] > since)

    def _own_files(self) -> set[str]:
        noted, checkout = self._notes.own_files(), self._app.checkout
        if checkout is None:
            return set(map(self._name_of, noted))
        return {*map(self._name_of, noted - self._tracked), *checkout.left_out}

    def _manifest(self, before: Manifest | None) -> Manifest:
        return {name: sha for name, sha in self._hashes.items() if not self._app_wrote(name, before)}

    def _keep(self, manifest: Manifest) -> str:
        digest = hashlib.sha256(orjson.dumps(manifest, option=orjson.OPT_SORT_KEYS)).hexdigest()
        self._notes.write(self._directory, digest, manifest)
        self._notes.write(self._directory, "latest", digest)
        return digest

    def _changes(self, before: Manifest) -> list[str]:
        def unedited(sha: str | None) -> str | None:
            return sha and self._edits.get(sha, sha)

        return sorted(
            name
            for name in (before.keys() | self._hashes.keys()) - self._own
            if unedited(before.get(name)) != unedited(self._hashes.get(name))
            and not self._app_wrote(name, before)
        )

    def _app_wrote(self, name: str, before: Manifest | None) -> bool:
        """Its last change came while an app ran, and wasn't somebody's edit at that time."""
        if name not in self._hashes:
            return self._directory / name in self._writes_in(Path(self._app.directory or "").resolve())
        path, changed_at = self._paths[name], self._changed_at[name]
        # Another copy of the app may lie inside this one.
        depth = 0 if name.startswith("../") else name.count("/") + 1
        running = [folder for folder in islice(path.parents, depth) if self._ran_in(folder, changed_at)]
        if not running or path == self._main_file:
            return False
        if any(path in self._writes_in(folder) for folder in running) or _is_binary(path):
            return True
        # The writes of a command, or of a function's own children, can't be watched.
        is_new = before is not None and name not in before
        return (is_new or self._app.command is not None) and path not in self._tracked

    def _ran_in(self, folder: Path, moment: int) -> bool:
        if folder not in self._running_times:
            self._running_times[folder] = self._notes.running_times(folder)
        return any(since < moment <= until for since, until in self._running_times[folder])

    def _writes_in(self, folder: Path) -> set[Path]:
        if folder not in self._writes:
            self._writes[folder] = self._notes.writes(folder)
        return self._writes[folder]

    @cached_property
    def _tracked(self) -> set[Path]:
        return tracked_files(self._directory)

    def _read(self) -> Manifest:
        """Only the files that have changed since the last time are read."""
        known = self._notes.read(self._directory, "hashes") or {}
        hashes, settled, now = {}, {}, time.time_ns()
        for path in self._covered():
            name = self._name_of(path)
            try:
                status = path.stat()
            except OSError:
                continue
            if name in self._own or self._is_stored_data(name) or not stat.S_ISREG(status.st_mode):
                continue
            stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            if (sha := known.get(stamp) or sha256_of(path)) is not None:
                hashes[name], self._paths[name], self._changed_at[name] = sha, path, status.st_ctime_ns
                if now - status.st_ctime_ns > _SETTLED_NANOSECONDS:
                    settled[stamp] = sha
        if settled != known:
            self._notes.write(self._directory, "hashes", settled)
        return hashes

    def _is_stored_data(self, name: str) -> bool:
        if self._data_folder == ".":
            return _STORED_DATA.fullmatch(name) is not None
        return name.startswith(f"{self._data_folder}/") and not name.startswith("../")

    def _covered(self) -> list[Path]:
        try:
            paths = list(islice(files_in(self._directory), MOST_FILES + 1))
        except subprocess.TimeoutExpired:
            paths = None
        if paths is None or len(paths) > MOST_FILES:
            raise InvalidInput(
                f"{self._directory} has too many files to tell when the app changes (the limit is "
                f"{MOST_FILES:,}); give the app a `directory` of its own, or list the others in .gitignore",
                field=self._field,
            )
        if self._main_file is not None:
            paths.append(self._main_file)
        repository = checkout_of(self._directory)
        starts = [path for path in ([self._main_file] if self._main_file else paths) if path.suffix == ".py"]
        if starts and repository is not None and repository != self._directory:
            paths += imported_modules(starts, repository)
        return paths

    def _name_of(self, path: Path) -> str:
        text, inside = str(path), f"{self._directory}/"
        name = (
            text.removeprefix(inside) if text.startswith(inside) else os.path.relpath(text, self._directory)
        )
        return name.encode(errors="backslashreplace").decode()


def _is_binary(path: Path) -> bool:
    """A database or an index, which a library may write unseen and nobody edits by hand."""
    try:
        with path.open("rb") as file:
            return b"\0\0" in file.read(4096)
    except OSError:
        return False
