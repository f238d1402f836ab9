"""Real PostgreSQL and Redis servers on free loopback ports."""

import itertools
import os
import pwd
import signal
import subprocess
from pathlib import Path
from typing import Any, Self

import redis

from tests.support.processes import Server, free_port, program


class Postgres(Server):
    """Keeps its data and port across a restart. `durable` waits for the disk at each commit."""

    stop_signal = signal.SIGINT  # on SIGTERM it would wait for every client to leave

    def __init__(self, *, durable: bool = False) -> None:
        self._bin = Path(program("initdb")).resolve().parent
        super().__init__()
        self.port = free_port()
        self.url = self._url_of("postgres")
        self._durable = durable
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
        self._execute(f"CREATE DATABASE {name}")
        return self._url_of(name)

    def drop_database(self, url: str) -> None:
        self._execute(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} WITH (FORCE)")

    def _url_of(self, database: str) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def _execute(self, statement: str) -> None:
        self._run("psql", "--no-psqlrc", "--command", statement, self.url)

    def _run(self, name: str, *arguments: str) -> None:
        command = [str(self._bin / name), *arguments]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, **self._popen_options()
        )
        if done.returncode:
            raise RuntimeError(f"{name} failed: {done.stderr}")

    def _popen_options(self) -> dict[str, Any]:
        if os.geteuid() != 0:
            return {}
        account = pwd.getpwnam("postgres")  # PostgreSQL refuses to run as root
        return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}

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
        ]

    def _is_ready(self) -> bool:
        return subprocess.run([self._bin / "pg_isready", "--quiet", "--dbname", self.url]).returncode == 0


class Redis(Server):
    """Never writes to disk, so it restarts empty, on the same port."""

    def __init__(self) -> None:
        self._program = program("redis-server")
        super().__init__()
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def flush(self) -> None:
        with redis.Redis("127.0.0.1", self.port) as client:
            client.flushall()

    def _command(self) -> list[str]:
        return [self._program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def _is_ready(self) -> bool:
        try:
            with redis.Redis("127.0.0.1", self.port, socket_timeout=5) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False
