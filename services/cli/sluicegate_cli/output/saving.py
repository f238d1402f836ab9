"""Writes reports and exports to the files that the user named."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sluicegate.core.errors import InvalidInput, SluicegateError
from sluicegate_cli.output.terminal import print_data
from sluicegate_cli.own_files import note_own_files


def check_writable(path: Path) -> None:
    """So that a mistyped path is found before anything is spent."""
    if path.is_dir():
        raise InvalidInput(f"{path}: can't be written: it is a folder")
    if not path.parent.is_dir():
        raise InvalidInput(f"{path}: can't be written: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InvalidInput(f"{path}: can't be written: permission denied")
    note_own_files(path)


def save(chunks: Iterable[bytes], path: Path | None) -> None:
    """To stdout if there is no path."""
    if path is None:
        print_data(chunks)
        return
    check_writable(path)
    try:
        with _replacing(path) as target, target.open("wb") as file:
            file.writelines(chunks)
    except OSError as error:
        raise SluicegateError(f"{path}: can't be written: {error.strerror}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A broken export must neither pass for a whole one nor destroy an earlier one."""
    is_special = path.is_symlink() or (path.exists() and not path.is_file())
    if is_special or not os.access(path.parent, os.W_OK):
        yield path
        return
    partial = path.with_name(f".sluicegate-{os.getpid()}.part")
    try:
        if path.exists():
            partial.touch(path.stat().st_mode & 0o777)
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
