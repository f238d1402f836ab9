"""Finds the copy of a project that a file belongs to, so that two copies of an app don't share their files.

`base` is the folder that the file's path was written in. All paths are absolute, without `..`.
"""

import os
from pathlib import Path


def checkout_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def copy_of(file: Path, base: Path) -> Path:
    """The folder that is to `file` what `base` is to its own files."""
    inside, checkout = file.is_relative_to(base), checkout_of(file.parent)
    if inside and checkout is not None and checkout != checkout_of(base):
        limit = checkout
    else:
        limit = base if inside else checkout or Path(file.anchor)
    for folder in reversed(file.parents):
        is_possible = folder != base and folder.is_relative_to(limit) and not _is_package(folder)
        if is_possible and (base / file.relative_to(folder)).is_file():
            return folder
    if checkout is not None and checkout != checkout_of(base):
        return checkout
    return base if inside else next(folder for folder in file.parents if not _is_package(folder))


def copies_of(first: Path, second: Path, base: Path) -> tuple[Path, Path] | None:
    """If the two are the same file in different folders, those folders."""
    if first == second or first.name != second.name:
        return None
    one, other = first.parent, second.parent
    while one.name == other.name and not any(
        each == base or (each / ".git").exists() for each in (one, other)
    ):
        one, other = one.parent, other.parent
    return one, other


def absolute(base: Path, name: str) -> Path:
    """Links stay as they are: a virtual environment's Python is one."""
    return Path(os.path.normpath(base / name))


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists()
