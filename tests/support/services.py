"""Real PostgreSQL and Redis servers on free loopback ports."""

import itertools
import os
import pwd
import signal
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import redis

from tests.support.processes import Server, free_port, program


def unprivileged() -> dict[str, Any]:
    """`Popen`'s options for a server that refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    account = pwd.getpwnam("postgres")
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres(Server):
    """Keeps its data and port across a restart. `durable` waits for the disk at each commit."""

    stop_signal = signal.SIGINT  # on SIGTERM it would wait for every client to leave

    def __init__(self, *, durable: bool = False, settings: Sequence[str] = ()) -> None:
        self._bin = Path(program("initdb")).resolve().parent
        super().__init__()
        self.port = free_port()
        self.url = self._url_of("postgres")
        self._durable, self._settings = durable, settings
        self._database_numbers = itertools.count(1)

    def start(self) -> Self:
        if not (self.folder / "data").exists():
            if owner := self._popen_options():
                os.chown(self.folder, owner["user"], owner["group"])
            options = "--pgdata=data --username=postgres --auth=trust --encoding=UTF8 --locale=C --no-sync"
            self._run("initdb", *options.split())
        return super().start()

    def create_database(self) -> str:
        """Make an empty database and return its URL."""
        name = f"test_{next(self._database_numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self._url_of(name)

    def drop_database(self, url: str) -> None:
        self.execute(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} WITH (FORCE)")

    def _url_of(self, database: str) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def execute(self, statement: str) -> None:
        self._run("psql", "--no-psqlrc", "--command", statement, self.url)

    def _run(self, name: str, *arguments: str) -> None:
        command = [str(self._bin / name), *arguments]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, **self._popen_options()
        )
        if done.returncode:
            raise RuntimeError(f"{name} failed: {done.stderr}")

    def _popen_options(self) -> dict[str, Any]:
        return unprivileged()

    def _command(self) -> list[str]:
        durable = "on" if self._durable else "off"
        return [
            *(str(self._bin / "postgres"), "-D", "data"),
            "--listen_addresses=127.0.0.1",
            f"--port={self.port}",
            "--unix_socket_directories=",
            "--max_connections=200",
            f"--fsync={durable}",
            f"--full_page_writes={durable}",
            *(f"--{setting}" for setting in self._settings),
        ]

    def _is_ready(self) -> bool:
        return subprocess.run([self._bin / "pg_isready", "--quiet", "--dbname", self.url]).returncode == 0


class PgBouncer(Server):
    """In transaction mode. Its few sessions go round in turn, so no client keeps one."""

    stop_signal = signal.SIGKILL  # Its versions differ in which signal stops it at once.

    def __init__(self, postgres: Postgres) -> None:
        self._program = program("pgbouncer")
        super().__init__()
        self._behind, self.port = postgres.port, free_port()
        self.folder.chmod(0o755)
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )

    def url_for(self, database_url: str) -> str:
        return database_url.replace(f":{self._behind}/", f":{self.port}/")

    def _popen_options(self) -> dict[str, Any]:
        return unprivileged()

    def _command(self) -> list[str]:
        return [self._program, "pgbouncer.ini"]

    def _is_ready(self) -> bool:
        return _accepts(self.port)


class Redis(Server):
    """Never writes to disk, so it restarts empty, on the same port."""

    def __init__(self, *options: str) -> None:
        self._program, self._options = program("redis-server"), options
        super().__init__()
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def flush(self) -> None:
        with redis.Redis("127.0.0.1", self.port) as client:
            client.flushall()

    def _command(self) -> list[str]:
        return [self._program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self._options]

    def _is_ready(self) -> bool:
        try:
            with redis.Redis("127.0.0.1", self.port, socket_timeout=5) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False
