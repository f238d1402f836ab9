"""What this machine knows of apps' files, kept in the data folder.

A note can only excuse a change. So where none can be written or read, every change counts.
"""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson

from sluicegate.settings import Settings

Span = tuple[int, int]
"""From and to, in nanoseconds since the epoch."""


class Notes:
    def __init__(self, settings: Settings) -> None:
        self.data_folder = settings.data_dir.expanduser().resolve()
        self._config = settings.config
        self._folder = self.data_folder / "apps" / "notes"

    def own_files(self) -> set[Path]:
        """Those that commands have read or written: cases, specs and reports."""
        paths = {Path(entry) for entry in _entries(self._folder / "own-files")}
        return paths | ({self._config.resolve()} if self._config else set())

    def add_own_files(self, paths: Iterable[Path]) -> None:
        self._append("own-files", map(str, {path.resolve() for path in paths} - self.own_files()))

    def own_edits(self) -> dict[str, str]:
        """From a file's hash after a command named a model in it, to its hash before any did."""
        return {entry[:64]: entry[64:] for entry in _entries(self._folder / "own-edits")}

    @contextmanager
    def editing(self, path: Path) -> Iterator[None]:
        before = sha256_of(path)
        yield
        if before and (after := sha256_of(path)):
            self._append("own-edits", [after + self.own_edits().get(before, before)])

    def writes_file(self, directory: Path) -> Path:
        """Where the processes of Python apps in `directory` list what they write, each path ending in NUL."""
        path = self._about(directory) / "writes"
        with self._writing(path):
            return path

    def writes(self, directory: Path) -> set[Path]:
        return {Path(entry) for entry in _entries(self._about(directory) / "writes")}

    def note_running(self, directory: Path, since: int, seconds_more: float) -> None:
        """An app has run in `directory` since then, and may for that much longer without another note."""
        until = time.time_ns() + int(seconds_more * 1e9)
        with suppress(OSError), self._writing(path := self._about(directory) / "ran" / str(since)):
            path.touch()
            os.utime(path, ns=(until, until))

    def running_times(self, directory: Path) -> list[Span]:
        return [
            (int(path.name), path.stat().st_mtime_ns) for path in self._about(directory).glob("ran/[0-9]*")
        ]

    def read(self, directory: Path, name: str) -> Any:
        with suppress(OSError, ValueError):
            return orjson.loads((self._about(directory) / f"{name}.json").read_bytes())
        return None

    def write(self, directory: Path, name: str, value: Any) -> None:
        path = self._about(directory) / f"{name}.json"
        draft = path.with_suffix(f".{os.urandom(8).hex()}")  # Another process may be reading it.
        with suppress(OSError), self._writing(path):
            draft.write_bytes(orjson.dumps(value))
            draft.replace(path)

    def _about(self, directory: Path) -> Path:
        return self._folder / hashlib.sha256(os.fsencode(directory)).hexdigest()[:16]

    def _append(self, name: str, entries: Iterable[str]) -> None:
        if text := b"".join(os.fsencode(entry) + b"\0" for entry in entries):
            with suppress(OSError), self._writing(path := self._folder / name), path.open("ab") as file:
                file.write(text)

    @contextmanager
    def _writing(self, path: Path) -> Iterator[None]:
        if not path.parent.exists():
            with suppress(OSError):
                self.data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.parent.mkdir(parents=True, exist_ok=True)
                (self._folder / ".gitignore").write_text("*\n")
        yield


def sha256_of(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _entries(path: Path) -> list[str]:
    try:
        return [os.fsdecode(entry) for entry in path.read_bytes().split(b"\0")[:-1]]
    except OSError:
        return []
