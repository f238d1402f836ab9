"""Asks git about the user's repository. Nothing here changes it."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from sluicegate.core.errors import InvalidInput

FLAG = "--against"
_SETTINGS = ("core.fsmonitor=false", "core.splitIndex=false", f"core.hooksPath={os.devnull}")
_CODE = ("*.py", "*.js", "*.mjs", "*.cjs", "*.ts", "*.go", "*.rs", "*.rb", "*.java")
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitFailed(InvalidInput):
    pass


def git(folder: Path, *arguments: str, index: Path | None = None) -> str:
    variables = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    variables |= {"GIT_INDEX_FILE": str(index)} if index else {}
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    if (folder / "HEAD").is_file() and (folder / "objects").is_dir():
        settings += ["--git-dir=.", "--work-tree=."]  # That of a submodule whose folder has been removed.
    try:
        done = subprocess.run(
            ["git", "-C", folder, *settings, *arguments],
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise InvalidInput("needs git, which isn't installed", field=FLAG) from None
    if done.returncode != 0:
        raise GitFailed(f"git says: {' '.join(done.stderr.decode(errors='replace').split())}", field=FLAG)
    return os.fsdecode(done.stdout).removesuffix("\n")


def listed(folder: Path, command: str, *arguments: str) -> list[str]:
    return [name for name in git(folder, command, "-z", *arguments).split("\0") if name]


def code_has(folder: Path, *search: str) -> bool:
    """Whether `git grep` finds it in a file of code."""
    try:
        git(folder, "grep", "--untracked", "--quiet", *search, "--", *_CODE)
    except GitFailed:  # That is how it says no.
        return False
    return True


def git_file(folder: Path, name: str) -> Path:
    """One of those that git keeps for the repository, such as `objects`."""
    return (folder / git(folder, "rev-parse", "--git-path", name)).resolve()


def top_of(folder: Path) -> Path:
    return Path(git(folder, "rev-parse", "--show-toplevel")).resolve()


def working_trees(top: Path) -> list[Path]:
    lines = git(top, "worktree", "list", "--porcelain").splitlines()
    others = {
        Path(line.removeprefix("worktree ")).resolve() for line in lines if line.startswith("worktree ")
    }
    return sorted(others | {top})


def find_commit(top: Path, revision: str) -> str | None:
    try:
        return git(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    except GitFailed:
        return None


def commit_of(top: Path, revision: str) -> str:
    if commit := find_commit(top, revision):
        return commit
    remotes = git(top, "remote").split()
    fetched = next((name for remote in remotes if find_commit(top, name := f"{remote}/{revision}")), None)
    advice = f"; did you mean {fetched}?" if fetched else ""
    if remotes and not fetched:
        advice = f"; fetch it with: {shlex.join(_fetching(top, revision, remotes))}"
    raise InvalidInput(f"{top} has no revision {revision!r}{advice}", field=FLAG)


def commits_ahead(top: Path, commit: str) -> int:
    """How many of its commits the working tree's branch lacks. A shallow clone can't tell."""
    if is_shallow(top) or find_commit(top, "HEAD") is None:
        return 0
    return int(git(top, "rev-list", "--count", f"HEAD..{commit}"))


def is_shallow(top: Path) -> bool:
    return git(top, "rev-parse", "--is-shallow-repository") == "true"


def _fetching(top: Path, revision: str, remotes: list[str]) -> list[str]:
    name = re.split(r"[~^]", revision)[0]
    named = next((remote for remote in remotes if name.startswith(f"{remote}/")), None)
    remote = named or ("origin" if "origin" in remotes else remotes[0])
    depth = ["--depth=1" if name == revision else "--unshallow"] if is_shallow(top) else []
    if name in ("HEAD", "@"):
        wanted = []
    elif re.fullmatch(r"[0-9a-f]{40,64}", name):
        wanted = [name]
    elif named:
        wanted = [f"{name.removeprefix(f'{named}/')}:refs/remotes/{name}"]
    else:
        wanted = [f"{name}:{name}"]
    return ["git", "fetch", *depth, remote, *wanted]
