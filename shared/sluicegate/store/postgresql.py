"""Connects to PostgreSQL by a URL as providers hand it out, directly or through a pooler."""

import re
import socket
import ssl
import time
import uuid
from pathlib import Path
from typing import Any

import asyncpg
from sqlalchemy import URL

from sluicegate.core.errors import InvalidInput, Unavailable, unknown_name

VARIABLE = "SLUICEGATE_DATABASE_URL"

_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
# The driver lacks these options of libpq's, so each may only have a value that asks for nothing.
_IDLE_VALUES = {
    "channel_binding": ("disable", "prefer"),
    "gssencmode": ("disable", "prefer"),
    "load_balance_hosts": ("disable",),
    "sslcompression": ("0",),
    "sslsni": ("1",),
}
_FOR_OTHER_CLIENTS = ("connection_limit", "fallback_application_name", "pool_timeout", "supa")
_LARGEST = 2**31 - 1
# With the default and the most. A host that vanishes sends no reset; the defaults notice in a minute.
_TCP_OPTIONS = {
    "keepalives_idle": ("TCP_KEEPIDLE", 30, 32_767),
    "keepalives_interval": ("TCP_KEEPINTVL", 10, 32_767),
    "keepalives_count": ("TCP_KEEPCNT", 3, 127),
    "tcp_user_timeout": ("TCP_USER_TIMEOUT", 60_000, _LARGEST),
}
_REFUSED_OPTION = re.compile(r"(unrecognized configuration|unsupported startup|invalid value for) parameter")


class WrongOption(Unavailable):
    """The driver or the server refuses something in the URL."""


class Connection(asyncpg.Connection):
    """Keeps no state in the server's session that a pooler could hand to another client."""

    settings = ""
    """Sent in one message with BEGIN, which saves a round trip."""
    is_pooled = False

    def __init__(self, protocol: Any, transport: Any, *args: Any, **options: Any) -> None:
        super().__init__(protocol, transport, *args, **options)
        self.socket = transport.get_extra_info("socket")
        self.opened_at = time.monotonic()

    @property
    def is_read_only(self) -> bool:
        """As the server last reported, which it does from version 14."""
        reported = self.get_settings()
        return any(
            getattr(reported, name, "") == "on"
            for name in ("in_hot_standby", "default_transaction_read_only")
        )

    async def execute(self, query: str, *args: Any, **options: Any) -> Any:
        if query.startswith("BEGIN"):
            query += self.settings
        return await super().execute(query, *args, **options)

    async def prepare(self, query: str, **options: Any) -> Any:
        """A statement without a name is sent again each time, so any of a pooler's sessions can run it."""
        options["name"] = "" if self.is_pooled else uuid.uuid4().hex
        return await super().prepare(query, **options)


class Connector:
    def __init__(self, url: URL) -> None:
        """Raises `InvalidInput` for an option that can't be honoured."""
        options = {name: values[-1] for name, values in url.normalized_query.items()}
        if len(url.normalized_query.get("host", ())) > 1:
            options["host"] = ",".join(url.normalized_query["host"])
        if "," in options.get("host", ""):
            options.setdefault("target_session_attrs", "read-write")
        options.setdefault("application_name", "sluicegate")
        _settle_tls(options)
        _drop_idle(options)
        self._says_pooled = options.pop("pgbouncer", "").lower() == "true"
        self._timeout = _number(options, "connect_timeout", 10) or 300
        self._socket_options = _socket_options(options)
        # The driver reads what it knows of the rest, and sends the others to the server as settings.
        self._dsn = url.set(drivername="postgresql", query=options).render_as_string(hide_password=False)

    async def connect(self) -> Connection:
        try:
            connection: Connection = await asyncpg.connect(
                self._dsn,
                connection_class=Connection,
                timeout=self._timeout,
                command_timeout=300,
                statement_cache_size=0,  # SQLAlchemy has its own, which goes through `prepare`.
            )
        except (ValueError, ssl.SSLCertVerificationError, asyncpg.PostgresError) as error:
            if isinstance(error, asyncpg.PostgresError) and not _REFUSED_OPTION.search(str(error)):
                raise
            raise WrongOption(f"{VARIABLE}: {str(error).splitlines()[0]}") from None
        try:
            if connection.socket.family in (socket.AF_INET, socket.AF_INET6):
                for option in self._socket_options:
                    connection.socket.setsockopt(*option)
            # A pooler makes up the process id that it greets a client with.
            serving = await connection.fetchval("SELECT pg_backend_pid()", timeout=self._timeout)
        except BaseException:
            connection.terminate()
            raise
        connection.is_pooled = self._says_pooled or serving != connection.get_server_pid()
        return connection


def _settle_tls(options: dict[str, str]) -> None:
    if (wanted := options.pop("ssl", None)) is not None:
        options.setdefault("sslmode", {"true": "require", "false": "disable"}.get(wanted.lower(), wanted))
    if options.get("sslmode", "prefer") not in _SSL_MODES:
        raise InvalidInput(unknown_name("sslmode", options["sslmode"], _SSL_MODES), field=VARIABLE)
    if options.get("channel_binding") == "require":
        # The driver can't bind. A checked certificate keeps out the same man in the middle.
        del options["channel_binding"]
        options["sslmode"] = "verify-full"
        options.setdefault("sslrootcert", "system")
    if options.get("sslrootcert") == "system":
        options |= {"sslmode": "verify-full", "sslrootcert": ssl.get_default_verify_paths().cafile or ""}
    for name in ("sslrootcert", "sslcert", "sslkey", "sslcrl"):
        if name in options and options.get("sslmode") != "disable" and not Path(options[name]).is_file():
            raise InvalidInput(f"{name} must name a file, and {options[name]!r} is none", field=VARIABLE)


def _drop_idle(options: dict[str, str]) -> None:
    for name, idle in _IDLE_VALUES.items():
        if (value := options.pop(name, idle[0])) not in idle:
            raise InvalidInput(f"{name}={value} isn't supported; use {' or '.join(idle)}", field=VARIABLE)
    for name in _FOR_OTHER_CLIENTS:
        options.pop(name, None)


def _socket_options(options: dict[str, str]) -> list[tuple[int, int, int]]:
    found = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, min(_number(options, "keepalives", 1), 1))]
    for name, (constant, default, most) in _TCP_OPTIONS.items():
        # As in libpq, 0 leaves the system's value, and so does a system without the option.
        if (value := _number(options, name, default, most)) and hasattr(socket, constant):
            found.append((socket.IPPROTO_TCP, getattr(socket, constant), value))
    return found


def _number(options: dict[str, str], name: str, default: int, most: int = _LARGEST) -> int:
    text = options.pop(name, str(default))
    if not re.fullmatch(r"[0-9]{1,10}", text) or int(text) > most:
        raise InvalidInput(f"{name} must be a whole number up to {most}, not {text!r}", field=VARIABLE)
    return int(text)
