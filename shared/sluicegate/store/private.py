"""Keeps stored prompts and replies from the other users of a machine."""

import stat
from contextlib import suppress
from pathlib import Path

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_private(path: Path) -> None:
    """A folder that is meant to be shared, as /tmp is, stays as it is. So does what another user owns."""
    with suppress(FileNotFoundError, PermissionError):
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & _OTHERS and not mode & stat.S_ISVTX:
            path.chmod(mode & ~_OTHERS)


def make_database_private(file: Path) -> None:
    """SQLite gives the files that it makes beside a database that database's permissions."""
    with suppress(OSError):  # It is there already, or SQLite will say what is wrong.
        file.touch(mode=0o600, exist_ok=False)
    with suppress(OSError):
        for ending in ("", "-wal", "-shm"):
            make_private(Path(f"{file}{ending}"))
