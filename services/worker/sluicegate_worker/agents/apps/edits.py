"""Notices that an app's files were edited in the middle of a run."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from sluicegate.agents.app_identity import identity_of
from sluicegate.agents.app_identity.listing import files_in
from sluicegate.agents.app_identity.notes import Notes
from sluicegate.core.causes import Cause, CauseCode
from sluicegate.core.errors import InvalidInput, Unusable
from sluicegate.settings import Settings
from sluicegate.specs.app import App, AppIdentity, CodeApp

_Stamps = dict[Path, tuple[int, int, int]]


class EditCheck:
    """The whole identity is worked out again only when one of the app's files has been touched."""

    def __init__(self, app: App, recorded: AppIdentity | None, settings: Settings) -> None:
        self._app, self._recorded, self._settings = app, recorded, settings
        self._paths: list[Path] | None = None
        self._stamps: _Stamps | None = None
        self._passed_as_of = float("-inf")
        self._checking = asyncio.Lock()

    async def require_unchanged(self) -> None:
        """Raises `Unusable` unless the app is still the one that the run began with."""
        asked_at = time.monotonic()
        async with self._checking:
            if self._passed_as_of > asked_at:  # One check serves all who waited for it.
                return
            began_at = time.monotonic()
            try:
                await asyncio.to_thread(self._check)
            except InvalidInput as error:
                raise Unusable(f"on the worker: {error}", Cause(code=CauseCode.APP_BROKEN)) from None
            self._passed_as_of = began_at

    def _check(self) -> None:
        if self._paths is None:
            identity_of(self._app, self._recorded, self._settings)  # It notes which files the app has.
            self._paths = self._watched_paths()
            return
        stamps = _stamps_of(self._paths)
        if stamps != self._stamps:
            identity_of(self._app, self._recorded, self._settings)
            self._stamps = stamps

    def _watched_paths(self) -> list[Path]:
        if not (isinstance(self._app, CodeApp) and self._recorded and self._recorded.files):
            return []
        directory = self._app.root
        names = Notes(self._settings).read(directory, self._recorded.files)
        return [directory / name for name in names] if names else list(files_in(directory))


def _stamps_of(paths: list[Path]) -> _Stamps:
    stamps = {}
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            stamps[path] = status.st_ino, status.st_size, status.st_ctime_ns
    return stamps
