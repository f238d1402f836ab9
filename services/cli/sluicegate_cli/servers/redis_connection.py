"""Connects to Redis by a URL as providers hand it out."""

import inspect
import ssl
from typing import Any

from arq.connections import ArqRedis
from redis.asyncio import BlockingConnectionPool
from redis.asyncio.connection import AbstractConnection, Connection, SSLConnection, parse_url, to_bool
from redis.exceptions import AuthenticationError, RedisError

from sluicegate.core.errors import InvalidInput, unknown_name

_VARIABLE = "SLUICEGATE_REDIS_URL"
_DEFAULTS = {"max_connections": 16, "socket_connect_timeout": 2, "socket_timeout": 5}
_KNOWN = {
    name
    for kind in (AbstractConnection, Connection, SSLConnection, BlockingConnectionPool)
    for name in inspect.signature(kind).parameters
    if name not in ("kwargs", "connection_kwargs", "decode_responses")
} | {"path"}


def connect_redis(url: str) -> ArqRedis:
    """Raises `InvalidInput` for an option that can't be honoured. Nothing is sent yet."""
    try:
        options: dict[str, Any] = _DEFAULTS | dict(parse_url(url))
    except ValueError as error:
        names_option = str(error).startswith("Invalid value")  # The other messages may quote a password.
        cause = str(error) if names_option else "must look like redis://host:6379/0"
        raise InvalidInput(cause, field=_VARIABLE) from None
    if to_bool(options.pop("ssl", None)):
        options["connection_class"] = SSLConnection
    if unknown := sorted(options.keys() - _KNOWN):
        raise InvalidInput(unknown_name("option", unknown[0], _KNOWN), field=_VARIABLE)
    if options.get("connection_class") is SSLConnection:
        _settle_tls(options)
    elif needs_tls := [name for name in options if name.startswith("ssl_")]:
        raise InvalidInput(f"{needs_tls[0]} needs rediss:// or ssl=true", field=_VARIABLE)
    return ArqRedis(BlockingConnectionPool(**options))


async def refuse_if_unfit(redis: ArqRedis) -> None:
    """Raises `InvalidInput` for what waiting won't mend. A server that is down passes."""
    try:
        is_cluster = (await redis.info("cluster")).get("cluster_enabled")
    except AuthenticationError:
        raise InvalidInput(
            "the server refuses its user or password; write them as redis://user:password@host:6379/0, "
            "with signs such as @ and / percent-encoded",
            field=_VARIABLE,
        ) from None
    except (RedisError, OSError) as error:
        if isinstance(error.__context__, ssl.SSLCertVerificationError):
            raise InvalidInput(
                f"the server's certificate is refused ({error.__context__.verify_message}); "
                "name its CA with ssl_ca_certs=FILE, or check less with ssl_check_hostname=false "
                "or ssl_cert_reqs=none",
                field=_VARIABLE,
            ) from None
        is_cluster = "cluster mode" in str(error)  # It refuses to select a database.
    if is_cluster:
        raise InvalidInput(
            "Redis Cluster isn't supported; use a server with cluster mode off", field=_VARIABLE
        )


def _settle_tls(options: dict[str, Any]) -> None:
    demand = options["ssl_cert_reqs"] = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if demand not in (demands := ("none", "optional", "required")):
        raise InvalidInput(unknown_name("ssl_cert_reqs", demand, demands), field=_VARIABLE)
    options["ssl_check_hostname"] = demand != "none" and options.get("ssl_check_hostname") is not False
    try:
        SSLConnection(**{name: options[name] for name in options if "ssl_" in name}).ssl_context.get()
    except (OSError, TypeError, ValueError) as error:
        given = sorted(options.keys() - {"ssl_cert_reqs", "ssl_check_hostname"})
        names = " or ".join(name for name in given if name.startswith("ssl_"))
        raise InvalidInput(f"{names} can't be used: {error}", field=_VARIABLE) from None
