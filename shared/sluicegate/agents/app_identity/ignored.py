"""The files that git ignores but an app may answer by: `.env`, and an index or other data that it names."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from sluicegate.agents.app_identity.listing import ignored_in, is_mentioned, is_no_part
from sluicegate.agents.app_identity.notes import Notes, sha256_of
from sluicegate.specs.app import CodeApp
from sluicegate.specs.model_access import names_a_secret

_MOST_BYTES_READ, _MOST_FILES_READ = 512 * 2**20, 20_000
_MOST_SEARCHES = 50
_OF_PYTHON = (".egg-info", ".pyc")
_ASSIGNMENT = re.compile(r"(?:export\s+)?(\w+)\s*=")


def ignored_digest(
    app: CodeApp, root: Path, notes: Notes, is_built: Callable[[Path], bool] = lambda _: False
) -> str | None:
    """`None` if it has none under `root`. What the app has written doesn't count, nor what `is_built`."""
    left_out = {notes.data_folder, *notes.own_files(), *notes.writes(Path(app.directory or "").resolve())}
    entries = [
        path
        for path in ignored_in(root)
        if not any(
            is_no_part(each) or is_built(each) or each.suffix in _OF_PYTHON for each in _down_to(root, path)
        )
    ]
    dotenvs = [path for path in entries if fnmatch(path.name, ".env*") and path.is_file()]
    settings = "\n".join(line for path in dotenvs for line in _settings_in(path))
    others = [path for path in entries if path not in dotenvs and left_out.isdisjoint(_down_to(root, path))]
    if len(others) <= _MOST_SEARCHES:
        others = [path for path in others if _is_named(root, path, settings)]
    digest, files = hashlib.sha256(settings.encode()), [*_files_of(others, left_out)]
    for path, stamp in _stamps_of(files):
        digest.update(bytes(path.relative_to(root)) + stamp.encode())
    return digest.hexdigest()[:16] if settings or files else None


def _down_to(root: Path, path: Path) -> list[Path]:
    return [path, *(folder for folder in path.parents if folder.is_relative_to(root) and folder != root)]


def _settings_in(dotenv: Path) -> Iterator[str]:
    """A new key changes no answer."""
    with suppress(OSError):
        for line in map(str.strip, dotenv.read_text("utf-8-sig", errors="replace").splitlines()):
            named = _ASSIGNMENT.match(line)
            if line and not line.startswith("#") and not (named and names_a_secret(named[1])):
                yield line


def _is_named(root: Path, path: Path, settings: str) -> bool:
    names = path.relative_to(root).parts
    return any(name in settings for name in names) or is_mentioned(root, names)


def _files_of(paths: Collection[Path], left_out: Collection[Path]) -> Iterator[Path]:
    for path in sorted(paths):
        if path in left_out or (path.is_dir() and is_no_part(path)) or path.suffix == ".log":
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in path.parents:
            with suppress(OSError):
                yield from _files_of([*path.iterdir()], left_out)


def _stamps_of(files: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """By content, as CI writes the same files anew. Past a limit, by size and time, to keep gates quick."""
    bytes_left = _MOST_BYTES_READ if len(files) <= _MOST_FILES_READ else -1
    for path in files:
        with suppress(OSError):
            if (status := path.stat()).st_size > bytes_left:
                yield path, f"{status.st_size} {status.st_mtime_ns}"
            else:
                bytes_left -= status.st_size
                yield path, sha256_of(path) or ""
