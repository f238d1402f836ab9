"""The files of a folder that git doesn't ignore, whether or not it is a repository."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path, PurePath

_GIT_SECONDS = 60
LEFTOVERS = (
    *(".git", ".sluicegate*", "node_modules", "__pycache__", ".*_cache", ".DS_Store"),
    *("*.log", "*.bak", "nohup.out", ".*.sw?", "*~"),
)
"""What tools leave lying about, also where nobody has told git."""


def files_in(folder: Path, pattern: str = "*") -> Iterator[Path]:
    """Through links and submodules, but without virtual environments and other working trees."""
    pending, entered = [folder], set()
    while pending:
        current = pending.pop()
        if current.resolve() in entered:
            continue
        entered.add(current.resolve())
        names = _names_in(current)
        environments = tuple(
            name.removesuffix("pyvenv.cfg") for name in names if name.endswith("/pyvenv.cfg")
        )
        for name in names:
            if name.startswith(environments):
                continue
            if (path := current / name).is_dir():
                pending += [] if _stands_apart(path) else [path]
            elif fnmatch(path.name, pattern):
                yield path


def tracked_files(folder: Path) -> set[Path]:
    return {folder / name for name in _git(folder, "ls-files", "-z") or ()}


def ignored_in(folder: Path) -> list[Path]:
    """Files, and folders that are ignored whole. `.env` is among them even where nobody has told git."""
    listing = (
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--exclude=.env*",
        "--directory",
    )
    return [folder / name for name in _git(folder, *listing) or ()]


def is_mentioned(folder: Path, words: Iterable[str]) -> bool:
    """In the code or the settings under it."""
    patterns = [each for word in words for each in ("-e", word)]
    search = ("grep", "--untracked", "--quiet", "-I", "--fixed-strings", "--word-regexp", *patterns)
    return _git(folder, *search, "--", ".", ":!*ignore", ":!*.md") is not None


def is_no_part(path: Path) -> bool:
    return any(fnmatch(path.name, each) for each in LEFTOVERS) or (path.is_dir() and _stands_apart(path))


def _names_in(folder: Path) -> list[str]:
    """Some are folders: links to one, and repositories of their own."""
    untracked = (
        "ls-files",
        "-z",
        "--others",
        "--exclude-standard",
        *(f"--exclude={each}" for each in LEFTOVERS),
    )
    if names := _git(folder, *untracked, "--cached"):
        return names
    # It is in no repository, or one that ignores all of it. Its own .gitignore still holds.
    with tempfile.TemporaryDirectory() as scratch:
        _git(folder, "init", "--quiet", "--bare", "--template=", scratch)
        names = _git(folder, f"--git-dir={scratch}", "--work-tree=.", *untracked)
    return _without_git(folder) if names is None else names


def _without_git(folder: Path) -> list[str]:
    try:
        names = [path.name for path in folder.iterdir()]
    except OSError:
        return []
    return [name for name in names if not any(fnmatch(name, each) for each in LEFTOVERS)]


def _stands_apart(folder: Path) -> bool:
    link = folder / ".git"
    is_worktree = (
        link.is_file() and PurePath(link.read_text(errors="replace").strip()).parent.name == "worktrees"
    )
    return is_worktree or (folder / "pyvenv.cfg").exists()


def _git(folder: Path, *arguments: str) -> list[str] | None:
    if (git := shutil.which("git")) is None:
        return None
    # In a hook, git's variables would point it at another working tree.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            [git, "-c", "core.fsmonitor=false", *arguments],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return [os.fsdecode(name) for name in done.stdout.split(b"\0") if name]
