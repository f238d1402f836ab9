"""Writes the approved model to one key of the YAML file that a team's serving reads, and takes it back.

Each write first copies the file to `FILE.KEY.N.bak`. A rollback takes the key's value from the copy with
the highest N, and deletes that copy.
"""

import codecs
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from sluicegate.core.errors import InvalidInput
from sluicegate_cli.shipping.editor.yaml_edit import YamlValue

DEFAULT_KEY = "default_model"
_MAX_BYTES = 5_000_000
_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


@dataclass(frozen=True, slots=True)
class Change:
    """The key's value before and after. `None` means that it was absent or null."""

    previous: str | None
    new: str | None


def check_key(path: Path, key: str = DEFAULT_KEY) -> str | None:
    """The key's value. Raises `InvalidInput` unless `write_key` would work. Nothing is changed."""
    with _opened(path, key) as file:
        file.current.set_to("model")
        tempfile.TemporaryFile(dir=file.path.parent).close()
        return file.current.value


def write_key(path: Path, value: str, *, key: str = DEFAULT_KEY) -> Change:
    """Set the dotted `key`, adding its last part if that is absent. Only the value's text changes."""
    with _opened(path, key) as file:
        if file.current.value != value:
            changed = file.current.set_to(value)
            file.back_up()
            file.save(changed)
        return Change(file.current.value, value)


def restore_key(path: Path, *, key: str = DEFAULT_KEY) -> Change:
    """Undo the latest write to `key` that still stands. Edits made to the rest of the file since are kept."""
    with _opened(path, key) as file:
        backup = file.backup(file.backups())
        if not backup.exists():
            raise InvalidInput(f"there is no backup of {key} to restore")
        try:
            earlier = YamlValue(_decode(backup.read_bytes())[0], key)
        except InvalidInput as error:
            raise InvalidInput(f"its backup {backup.name} is unusable: {error}") from None
        restored = file.current.set_like(earlier)
        file.save(restored)
        backup.unlink()
        return Change(file.current.value, restored.value)


class _File:
    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        self._status = path.stat()
        if not stat.S_ISREG(self._status.st_mode):
            raise InvalidInput("it is not a file")
        if self._status.st_size > _MAX_BYTES:
            raise InvalidInput(f"it is larger than {_MAX_BYTES:,} bytes")
        if not os.access(path, os.W_OK):
            raise InvalidInput("it is read-only")
        self._backup_prefix = f"{path.name}.{quote(key, safe='')}."
        self._bytes = path.read_bytes()
        text, self._mark, self._encoding = _decode(self._bytes)
        self.current = YamlValue(text, key)

    def backup(self, number: int) -> Path:
        return self.path.with_name(f"{self._backup_prefix}{number}.bak")

    def backups(self) -> int:
        """The highest number among this key's backups, or 0."""
        pattern = re.compile(rf"{re.escape(self._backup_prefix)}([1-9][0-9]*)\.bak")
        found = (pattern.fullmatch(sibling.name) for sibling in self.path.parent.iterdir())
        return max((int(match[1]) for match in found if match), default=0)

    def back_up(self) -> None:
        latest = self.backups()
        # An equal copy is left by a write that was cut short; a second would cost an extra rollback.
        if not latest or self.backup(latest).read_bytes() != self._bytes:
            self._replace(self.backup(latest + 1), self._bytes)

    def save(self, changed: YamlValue) -> None:
        self._replace(self.path, self._mark + changed.text.encode(self._encoding, "surrogateescape"))

    def _replace(self, path: Path, content: bytes) -> None:
        """A reader, or a crash, sees the old content or the new, and nothing between."""
        descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".sluicegate-", suffix=".tmp")
        temporary = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as out:
                out.write(content)
                out.flush()
                _copy_access(self._status, temporary)
                os.fsync(descriptor)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
        with _folder(path) as folder:
            if folder is not None:
                os.fsync(folder)


def _copy_access(status: os.stat_result, path: Path) -> None:
    if sys.platform != "win32":
        with suppress(PermissionError):  # any member may set the group, but only root the owner
            os.chown(path, -1, status.st_gid)
            os.chown(path, status.st_uid, -1)
    path.chmod(stat.S_IMODE(status.st_mode))


@contextmanager
def _folder(path: Path, *, locked: bool = False) -> Iterator[int | None]:
    """A descriptor of the file's folder, on systems that give one."""
    if sys.platform == "win32":
        yield None
        return
    import fcntl

    descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        if locked:
            with suppress(OSError):  # some network file systems can't lock a folder
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _opened(path: Path, key: str) -> Iterator[_File]:
    if not all(key.split(".")):
        raise InvalidInput(f"{key!r} is not a key; write it like default_model or serving.model")
    target = Path(os.path.realpath(path))
    try:
        # The lock is on the folder, since each write replaces the file.
        with _folder(target, locked=True):
            yield _File(target, key)
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
    except OSError as error:
        raise InvalidInput(f"{path}: it can't be replaced: {error.strerror}") from None


def _decode(content: bytes) -> tuple[str, bytes, str]:
    """The text, its byte order mark and its encoding. Bytes that aren't UTF-8 pass through unread."""
    for encoding in _WIDE_ENCODINGS:
        mark = "\ufeff".encode(encoding)
        first = content[: len(mark)]
        if first == mark or re.fullmatch(r"[\t-~]", first.decode(encoding, "ignore")):
            try:
                return content.removeprefix(mark).decode(encoding), mark if first == mark else b"", encoding
            except UnicodeDecodeError:
                raise InvalidInput(f"it starts as {encoding.upper()} but does not go on so") from None
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    return content.removeprefix(mark).decode("utf-8", "surrogateescape"), mark, "utf-8"
