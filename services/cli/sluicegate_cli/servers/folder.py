"""Embedded mode's data folder, which one process owns at a time."""

import itertools
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sluicegate.client.owner import ADDRESS_FILE, TOKEN_FILE
from sluicegate.core.errors import InvalidInput
from sluicegate.settings import Settings
from sluicegate.store.private import make_private


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.database_file = self.path / "sluicegate.db"
        self._address = self.path / ADDRESS_FILE
        self._token = self.path / TOKEN_FILE
        self._lock = FileLock(self.path / "lock")

    @contextmanager
    def claimed(self, say: Callable[[str], None]) -> Iterator[str | None]:
        """Own the folder, waiting for it if need be. If a `serve` owns it, this gives its URL instead."""
        with self.in_use():
            url = self._claim(say)
        try:
            yield url
        finally:
            self._lock.release()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Makes the folder if need be, and blames its setting for what can't be written."""
        try:
            if not self.path.exists():
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                (self.path / ".gitignore").write_text("*\n")
            if self.path.is_dir():
                make_private(self.path)
            yield
        except OSError as error:
            cause = "it is a file" if self.path.is_file() else error.strerror or error
            raise InvalidInput(f"{self.path} can't be used: {cause}", field="SLUICEGATE_DATA_DIR") from None

    def new_token(self) -> str:
        """One for each start, so that a token which was sent to a dead server's port opens nothing."""
        token = secrets.token_hex(32)
        with self.in_use():
            self._token.touch(mode=0o600, exist_ok=False)
            self._token.write_text(token)
        return token

    def announce(self, url: str) -> None:
        """Tell other commands where the owner listens."""
        self._address.write_text(url)

    def withdraw(self) -> None:
        self._address.unlink(missing_ok=True)
        self._token.unlink(missing_ok=True)

    def _claim(self, say: Callable[[str], None]) -> str | None:
        for tries in itertools.count():
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                # Not at the first try: a new owner may be about to remove what a killed `serve` left.
                if tries and (url := self._announced()):
                    return url
                if tries == 5:
                    say(f"Waiting for {self.path}, which another sluicegate command is using.")
                time.sleep(0.1)
            else:
                break
        self.withdraw()
        return None

    def _announced(self) -> str:
        try:
            return self._address.read_text()
        except FileNotFoundError:
            return ""


def folder_of(settings: Settings) -> DataFolder | None:
    """None if the data is in PostgreSQL and Redis."""
    return None if settings.database_url or settings.redis_url else DataFolder(settings.data_dir)
