"""Where a command's requests go: to a server, or to an API inside this process."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sluicegate.client import Client
from sluicegate_cli.output.terminal import err, reserve_stdout
from sluicegate_cli.parsing.options import DEFAULT_PORT


@dataclass(frozen=True, slots=True)
class Session:
    client: Client
    url: str | None = None
    """The server's, if there is one."""
    start_worker: Callable[[int], None] | None = None
    """Set if this process owns the data folder, so that nothing is played unless it plays it."""

    def where_to_see(self, page: str) -> list[str]:
        """How to open one of the web pages, in lines."""
        if self.url:
            return [f"Its page: {self.url.rstrip('/')}/ui/{page}"]
        return [
            f"To see its page, run: {command('serve')}",
            f"and open: http://127.0.0.1:{DEFAULT_PORT}/ui/{page}",
        ]


_ignored: list[str] = []


def ignore_settings(*variables: str) -> None:
    """From now on, and in the commands that are suggested."""
    _ignored.extend(name for name in variables if os.environ.pop(name, None))


def command(*arguments: str) -> str:
    """A command that works as typed, and on the same data."""
    program, on_path = sys.argv[0], shutil.which("sluicegate")
    if on_path and Path(on_path).resolve() == Path(program).resolve():
        program = "sluicegate"
    settings = [f"{name}=" for name in _ignored]
    if folder := os.environ.get("SLUICEGATE_DATA_DIR"):
        settings.append(f"SLUICEGATE_DATA_DIR={shlex.quote(folder)}")
    return " ".join([*settings, shlex.join([program, *arguments])])


@contextmanager
def connect() -> Iterator[Session]:
    with ExitStack() as stack:
        session = _remote(url) if (url := os.environ.get("SLUICEGATE_URL")) else _local(stack)
        with session.client:
            yield session


def _remote(url: str) -> Session:
    return Session(Client(url), url)


def _local(stack: ExitStack) -> Session:
    from sluicegate.settings import load_settings
    from sluicegate_cli.servers.folder import folder_of

    settings = load_settings()
    folder = folder_of(settings)
    if folder and (url := stack.enter_context(folder.claimed(err.prose))):
        return _remote(url)
    from sluicegate_cli.servers.in_process import InProcess, InProcessTransport

    reserve_stdout()
    server = stack.enter_context(InProcess(settings, folder))
    client = Client("http://127.0.0.1", transport=InProcessTransport(server))
    return Session(client, start_worker=server.start_worker if folder else None)
