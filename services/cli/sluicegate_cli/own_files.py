"""Notes the files that commands read and write, so that they aren't taken for part of an app beside them."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sluicegate.agents.app_identity.notes import Notes

_waiting: list[Path] = []
"""For the data folder, which a command's first files may come before."""


def note_own_files(*paths: Path) -> None:
    _waiting.extend(paths)
    if _waiting and (notes := _notes()):
        notes.add_own_files(_waiting)
        _waiting.clear()


def note_redirections() -> None:
    """The files that this command's output goes to, by `>` or through `tee`. Only Linux tells."""
    note_own_files(*_output_files())


@contextmanager
def own_edit(path: Path) -> Iterator[None]:
    """The file stays part of an app, as it may hold a prompt too. Only this change of it doesn't count."""
    with notes.editing(path) if (notes := _notes()) else nullcontext():
        yield


def _notes() -> "Notes | None":
    from sluicegate.agents.app_identity.notes import Notes
    from sluicegate.core.errors import InvalidInput
    from sluicegate.settings import load_settings

    with suppress(InvalidInput, OSError):  # Whatever needs the settings says what is wrong with them.
        if not os.environ.get("SLUICEGATE_URL") and (notes := Notes(load_settings())).data_folder.is_dir():
            return notes
    return None


def _output_files() -> Iterator[Path]:
    links = [Path("/proc/self/fd/1"), Path("/proc/self/fd/2")]
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getpgid(int(process.name)) == os.getpgrp() and (process / "comm").read_bytes() == b"tee\n":
                links += (process / "fd").iterdir()
    for link in links:
        with suppress(OSError):
            if link.lstat().st_mode & stat.S_IWUSR and (path := link.readlink()).is_file():
                yield path
