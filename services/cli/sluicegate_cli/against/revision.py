"""A private copy of the repository at a revision, for the baseline to run in."""

import filecmp
import hashlib
import json
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from sluicegate.agents.app_identity.listing import files_in
from sluicegate.core.errors import InvalidInput
from sluicegate_cli.against.git import FLAG, commit_of, find_commit, git, git_file, listed, top_of

_KEPT_COPIES = 3
_KEPT_SECONDS = 7 * 86_400
_SUBMODULE, _LINK = "160000", "120000"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


@dataclass
class Revision:
    name: str
    """As the user wrote it, or the start of a commit's hash."""
    commit: str
    working: Path
    """The top of the user's working tree."""
    scratch: Path
    """Holds the copy, and goes with it."""
    repositories: list[Path] = field(default_factory=list)
    """The working tree and its submodules."""
    is_played: bool = False
    """Then the copy outlasts the command, as a retry needs it."""

    @property
    def copy(self) -> Path:
        return self.scratch / "copy" / (self.working.name or "root")

    def moved(self, path: Path) -> Path:
        """Where one of the working tree's paths lies in the copy. Any other stays as it is."""
        if path.is_relative_to(self.copy) or (name := self.name_of(path)) is None:
            return path
        return self.copy / name

    def name_of(self, path: Path) -> str | None:
        """From the top of the working tree or the copy."""
        whole = Path(os.path.abspath(path))  # noqa: PTH100
        for each in (whole, whole.parent.resolve() / whole.name, whole.resolve()):
            for top in (self.copy, self.working):
                if each.is_relative_to(top):
                    return each.relative_to(top).as_posix()
        return None

    def placeless(self, json_text: str) -> str:
        """The same whichever copy its paths lead to."""
        for top in (self.copy, self.working):
            json_text = json_text.replace(json.dumps(str(top), ensure_ascii=False)[1:-1], "TOP")
        return json_text

    @cached_property
    def changed(self) -> set[str]:
        """The files that differ, by their content, since git can be told to overlook a change."""
        before, after = (
            {path.relative_to(top).as_posix() for path in files_in(top) if path.is_file()}
            for top in (self.copy, self.working)
        )
        return {name for name in before | after if not _are_equal(self.copy / name, self.working / name)}


@contextmanager
def checked_out(folder: Path, name: str) -> Iterator[Revision]:
    """Of the repository that holds `folder`. It is fresh, so no earlier app has written in it."""
    working = top_of(folder)
    commit = commit_of(working, name)
    scratch = _new_scratch(working)
    revision = Revision(name[:8] if name == commit else name, commit, working, scratch)
    with FileLock(scratch / "lock"):
        try:
            _check_out(revision, working, commit, revision.copy)
            yield revision
        finally:
            if not revision.is_played:
                shutil.rmtree(scratch, ignore_errors=True)


def _new_scratch(working: Path) -> Path:
    """Not in the data folder, which people cache and upload, as the copy gets the ignored files too."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sluicegate", "revisions")
    prefix = hashlib.sha256(os.fsencode(working)).hexdigest()[:12]
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_old_copies(home, prefix)
        return Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=home)).resolve()
    except OSError as error:
        raise InvalidInput(f"{home} can't be used: {error.strerror}", field="XDG_CACHE_HOME") from None


def _remove_old_copies(home: Path, prefix: str) -> None:
    ages = {}
    for lock in home.glob("*/copy"):
        with suppress(OSError):  # Another command is removing it.
            ages[lock.parent] = time.time() - lock.stat().st_mtime
    own = sorted((each for each in ages if each.name.startswith(prefix)), key=ages.__getitem__)
    for scratch in {*own[_KEPT_COPIES - 1 :], *(each for each in ages if ages[each] > _KEPT_SECONDS)}:
        with suppress(Timeout, OSError), FileLock(scratch / "lock", blocking=False):
            shutil.rmtree(scratch, ignore_errors=True)


def _check_out(revision: Revision, source: Path, commit: str, copy: Path) -> None:
    """The user's repository writes the files, so that its filters apply, but with an index of the copy's."""
    copy.mkdir(parents=True, exist_ok=True)
    _make_repository(source, commit, copy)
    reading = ("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
    git(source, f"--work-tree={copy}", *reading, index=copy / ".git/index")
    revision.repositories += [source] if (source / ".git").exists() else []
    _require_lfs_files(revision, source, commit, copy)
    for entry in listed(copy, "ls-files", "--stage"):
        facts, _, name = entry.partition("\t")
        mode, digest, _ = facts.split()
        if mode == _SUBMODULE:
            _check_out_submodule(revision, source, name, digest, copy / name)
        elif mode == _LINK and (link := copy / name).is_symlink():
            target = link.readlink()
            link.unlink()
            link.symlink_to(revision.moved(Path(os.path.normpath((source / name).parent / target))))


def _make_repository(source: Path, commit: str, copy: Path) -> None:
    """For an app that asks git where its files are, and so that only tracked files count as the app's."""
    hashing = git(source, "rev-parse", "--show-object-format")
    git(copy, "init", "--quiet", "--template=", f"--object-format={hashing}")
    (copy / ".git/objects/info/alternates").write_bytes(os.fsencode(git_file(source, "objects")) + b"\n")
    (copy / ".git/HEAD").write_text(f"{commit}\n")
    (copy / ".git/info").mkdir(exist_ok=True)
    (copy / ".git/info/exclude").write_text("*\n")
    if (shallow := git_file(source, "shallow")).exists():
        shutil.copy(shallow, copy / ".git")


def _check_out_submodule(revision: Revision, parent: Path, name: str, commit: str, copy: Path) -> None:
    source = parent / name
    if not (source / ".git").exists():
        if source.is_dir() and not any(source.iterdir()):
            return  # The candidate does without it too.
        source = git_file(parent, f"modules/{name}")
    if not source.is_dir():
        advice = f"git clone --bare URL {shlex.quote(str(source))}"
    elif find_commit(source, commit) is None:
        advice = shlex.join(["git", "-C", str(source), "fetch", "origin", commit])
    else:
        _check_out(revision, source, commit, copy)
        return
    raise InvalidInput(
        f"the submodule {name} isn't here as {revision.name} has it; fetch it with: {advice}", field=FLAG
    )


def _require_lfs_files(revision: Revision, source: Path, commit: str, copy: Path) -> None:
    """A baseline that reads a pointer in place of its data would flatter any candidate."""
    pointers = [name for name in listed(copy, "ls-files", ":(attr:filter=lfs)") if _is_pointer(copy / name)]
    if pointers and not any(_is_pointer(source / name) for name in pointers):
        missing = pointers
    else:  # The working tree does without some of them too.
        missing = [name for name in pointers if (source / name).exists() and not _is_pointer(source / name)]
    if missing:
        raise InvalidInput(
            f"Git LFS didn't supply {missing[0]} as {revision.name} has it; "
            f"fetch it with: git lfs install --local && git lfs fetch origin {commit}",
            field=FLAG,
        )


def _is_pointer(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_LFS_POINTER)) == _LFS_POINTER
    return False


def _are_equal(one: Path, other: Path) -> bool:
    try:
        is_run_alike = os.access(one, os.X_OK) == os.access(other, os.X_OK)
        return is_run_alike and filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False
