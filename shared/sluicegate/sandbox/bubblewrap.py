"""The bubblewrap command: an interpreter and its libraries, read-only, and nothing else of this machine."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

_SCRATCH_BYTES = 16 * 2**20
_NAMESPACES = ("--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try")
# Not all of /usr, since images keep applications and their settings in /usr/src and /usr/local.
_SYSTEM = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo")
_DEVICES = ("/dev/null", "/dev/urandom")


def bubblewrap_command(program: str, python: Path, prefixes: Sequence[Path]) -> list[str]:
    """`prefixes` are those of the interpreter, and of its virtual environment."""
    # Root's checker needs these two to become a user without rights, which it does before it reads its job.
    as_root = ("--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
    return [
        program,
        *_NAMESPACES,
        *(as_root if os.getuid() == 0 else ("--unshare-user",)),
        *("--hostname", "sandbox", "--die-with-parent"),
        "--as-pid-1",  # The reply can't signal the checker then, and ends when the checker does.
        *("--perms", "1777", "--size", str(_SCRATCH_BYTES), "--tmpfs", "/tmp", "--chdir", "/tmp"),
        *_mounts(python, prefixes),
        *("--remount-ro", "/"),
    ]


def _mounts(python: Path, prefixes: Sequence[Path]) -> Iterator[str]:
    own = (prefix / part for prefix in prefixes for part in ("lib", "lib64", "pyvenv.cfg"))
    real = python.resolve()
    shown = [path for path in dict.fromkeys([*map(Path, (*_SYSTEM, *_DEVICES)), *own, real]) if path.exists()]
    # Left to bubblewrap, these would be closed to the user that root's checker becomes.
    for folder in sorted({folder for path in (*shown, python) for folder in path.parents[:-1]}):
        yield from ("--dir", str(folder))
    for path in shown:
        if path.is_symlink() and path.resolve() in shown:  # A link costs less than a mount.
            yield from ("--symlink", str(path.resolve()), str(path))
        else:
            yield from ("--dev-bind" if str(path) in _DEVICES else "--ro-bind", str(path), str(path))
    if python != real:
        yield from ("--symlink", str(real), str(python))
