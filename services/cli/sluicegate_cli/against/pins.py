"""The files that pin an app's dependencies. Where they differ, one environment can't serve both sides."""

import json
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from sluicegate_cli.against.revision import Revision

PYTHON = (
    *(
        "*requirements*.txt",
        "*requirements*.in",
        "constraints*.txt",
        "requirements/*.txt",
        "requirements/*.in",
    ),
    *(
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "Pipfile",
        "Pipfile.lock",
        "uv.lock",
        "poetry.lock",
        "pdm.lock",
    ),
    *("pylock*.toml", "environment.y*ml", "conda-lock.yml", "pixi.lock", ".python-version"),
)
NODE = ("package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb")
_COMMENT = re.compile(r"(^|\s)#.*")
_TABLES = {
    "pyproject.toml": (
        *("project.dependencies", "project.optional-dependencies", "project.requires-python"),
        *("dependency-groups", "tool.poetry.dependencies", "tool.poetry.group", "tool.uv.sources"),
    ),
    "package.json": ("dependencies", "devDependencies", "optionalDependencies", "overrides"),
}


def changed_pins(revision: Revision, folders: Iterable[Path], patterns: tuple[str, ...]) -> list[str]:
    """In the app's `folders` and those above them. Other projects in the repository have their own."""
    names = (PurePosixPath(revision.name_of(folder) or "") for folder in folders)
    above = {each for name in names for each in (name, *name.parents)}
    return [
        name
        for name in sorted(revision.changed)
        if _is_pin_file(PurePosixPath(name), above, patterns)
        and _pinned_in(revision.copy / name) != _pinned_in(revision.working / name)
    ]


def _is_pin_file(path: PurePosixPath, folders: set[PurePosixPath], patterns: tuple[str, ...]) -> bool:
    return any(path.match(pattern) and path.parents[pattern.count("/")] in folders for pattern in patterns)


def _pinned_in(path: Path) -> object:
    """Without comments, and without the settings of tools."""
    text = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
    if path.name in _TABLES:
        try:
            document = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text or "{}")
        except ValueError:
            return text
        return [_at(document, table) for table in _TABLES[path.name]]
    return [line for each in text.splitlines() if (line := _COMMENT.sub("", each).strip())]


def _at(document: Any, table: str) -> Any:
    for name in table.split("."):
        document = document.get(name) if isinstance(document, dict) else None
    return document or None
