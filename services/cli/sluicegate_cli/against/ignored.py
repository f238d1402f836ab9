"""Gives the baseline what git doesn't hold, such as `.env`, an index or a virtual environment."""

import os
import shutil
from contextlib import suppress
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

from sluicegate.agents.app_identity.listing import LEFTOVERS
from sluicegate_cli.against.git import listed
from sluicegate_cli.against.revision import Revision

_MOST_BYTES, _MOST_FILES = 512 * 2**20, 20_000
_MOST_NEIGHBOURS = 1000
_BUILD_FOLDERS = ("dist", "build", "out", "target", "bin", "obj", ".next")
_BUILT_CODE = (".js", ".mjs", ".cjs", ".class", ".jar", ".wasm", ".dll")
_EXTENSIONS = (".so", ".dylib")
_NATIVE_SOURCES = (".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".rs", ".pyx")


class IgnoredFiles:
    """They are copied, so that neither side sees what the other writes. Those too large for that are linked.

    What was built from the candidate's sources is left out: with it, the baseline would be the candidate.
    """

    def __init__(self, revision: Revision, not_for_apps: set[Path], *, is_command: bool) -> None:
        self._revision, self._not_for_apps, self._is_command = revision, not_for_apps, is_command
        self._has_other_extensions = any(name.endswith(_NATIVE_SOURCES) for name in revision.changed)
        self._bytes_left, self._files_left = _MOST_BYTES, _MOST_FILES
        self._environment: Path | None = None
        self.data: list[str] = []
        """What the baseline got, apart from environments and secrets."""
        self.linked: list[str] = []

    def hand_over(self, environment: Path | None) -> None:
        """A given `environment` stands in for each virtual one in the working tree."""
        self._environment = environment
        for repository in self._revision.repositories:
            others = (repository, "ls-files", "--others", "--exclude-standard", "--directory")
            untracked = [repository / name for name in listed(*others)]
            ignored = [repository / name for name in listed(*others, "--ignored")]
            for path in [*filter(_is_equipment, untracked), *ignored]:
                self._carry(self._whole_of(path))
        self._link_neighbours()

    def _whole_of(self, path: Path) -> Path:
        """git names the files of a folder that ignores itself one by one."""
        working = self._revision.working
        for folder in reversed(path.parents[: len(path.parts) - len(working.parts) - 1]):
            is_tracked = (moved := self._revision.moved(folder)).is_dir() and not moved.is_symlink()
            if not is_tracked and (_is_equipment(folder) or self.is_left_out(folder)):
                return folder
        return path

    def _carry(self, source: Path, *, is_counted: bool = False) -> None:
        target = self._revision.moved(source)
        is_taken = os.path.lexists(target) and not (target.is_dir() and not target.is_symlink())
        if (
            is_taken
            or self.is_left_out(source)
            or not target.parent.resolve().is_relative_to(self._revision.copy)
        ):
            return
        if _is_equipment(source) or source.is_symlink():
            self._link(source)
        elif not (is_counted or self._fits(source)):
            self._share(source)
        elif source.is_dir():
            with suppress(PermissionError):
                for each in sorted(source.iterdir()):
                    self._carry(each, is_counted=True)
        elif source.is_file() and not target.exists():
            with suppress(PermissionError, FileExistsError, NotADirectoryError):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target)
                self.data.append(str(self._revision.name_of(source)))

    def is_left_out(self, path: Path) -> bool:
        if path.name == "node_modules":
            return False
        is_working_tree = (path / ".git").is_file()
        if is_working_tree or path in self._not_for_apps or any(fnmatch(path.name, n) for n in LEFTOVERS):
            return True
        if path.suffix in _EXTENSIONS:
            return self._has_other_extensions
        if path.is_dir():
            return self._is_command and path.name in _BUILD_FOLDERS
        return self._is_command and (path.suffix in _BUILT_CODE or _is_compiled_program(path))

    def _fits(self, source: Path) -> bool:
        files = list(islice(source.rglob("*"), self._files_left)) if source.is_dir() else [source]
        size = sum(path.lstat().st_size for path in files)
        if len(files) >= self._files_left or size > self._bytes_left:
            return False
        self._files_left -= len(files)
        self._bytes_left -= size
        return True

    def _share(self, source: Path) -> None:
        if self._revision.moved(source).is_dir():  # The revision has files of its own in it.
            for each in source.iterdir():
                self._carry(each)
        else:
            self._link(source)
            self.linked.append(str(self._revision.name_of(source)))

    def _link(self, source: Path) -> None:
        """In `node_modules`, each package by itself, as some are links to the repository's own code."""
        revision, target = self._revision, self._revision.moved(source)
        holds_packages = source.name == "node_modules" or (
            source.parent.name == "node_modules" and source.name.startswith(("@", ".bin"))
        )
        if holds_packages and source.is_dir():
            for each in source.iterdir():
                self._link(each)
            return
        if _is_environment(source):
            goal = self._environment or source
        elif source.is_symlink():
            goal = revision.moved(Path(os.path.normpath(source.parent / source.readlink())))
        else:
            goal = source
        with suppress(FileExistsError, NotADirectoryError):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(goal)

    def _link_neighbours(self) -> None:
        """For an app that opens `../data`."""
        working, copy = self._revision.working, self._revision.copy
        with suppress(PermissionError):
            for each in islice(working.parent.iterdir(), _MOST_NEIGHBOURS):
                if each.name not in (copy.name, ".git"):
                    (copy.parent / each.name).symlink_to(each)


def _is_equipment(path: Path) -> bool:
    """No part of a change, even where nobody has told git to ignore it."""
    return fnmatch(path.name, ".env*") or path.name == "node_modules" or _is_environment(path)


def _is_environment(path: Path) -> bool:
    return any(os.path.exists(path / name) for name in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110


def _is_compiled_program(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file() and os.access(path, os.X_OK):
            with path.open("rb") as file:
                return file.read(4) in (b"\x7fELF", b"\xcf\xfa\xed\xfe")
    return False
