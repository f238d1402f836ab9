"""URLs as providers hand them out, against servers with real TLS."""

import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import redis

from sluicegate.core.errors import InvalidInput
from sluicegate.settings import Settings
from sluicegate_cli.servers.backends import shared_backend
from tests.support.cluster import SLUICEGATE
from tests.support.processes import free_port
from tests.support.programs import require
from tests.support.services import PgBouncer, Postgres, Redis, unprivileged


@pytest.fixture(scope="module")
def certificate():
    """Self-signed, for `localhost` and not for its address. Its key is in the same file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "server.pem")
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        more = ["-addext", "subjectAltName=DNS:localhost", "-keyout", path, "-out", path]
        subprocess.run([require("openssl"), *request.split(), *more], check=True, capture_output=True)
        path.chmod(0o600)
        if owner := unprivileged():
            for each in (folder, path):
                os.chown(each, owner["user"], owner["group"])
        yield path


@pytest.fixture(scope="module")
def tls_postgres(certificate):
    require("initdb")
    with Postgres(
        settings=["ssl=on", f"ssl_cert_file={certificate}", f"ssl_key_file={certificate}"]
    ) as server:
        yield server


@pytest.fixture(scope="module")
def tls_redis_port(certificate):
    require("redis-server")
    port = free_port()
    files = f"--tls-cert-file {certificate} --tls-key-file {certificate}"
    with Redis(*f"--tls-port {port} {files} --tls-auth-clients no".split()):
        yield port


@pytest.fixture(scope="module")
def locked_redis():
    require("redis-server")
    with Redis() as server, redis.Redis.from_url(server.url) as admin:
        admin.execute_command("ACL SETUSER ci on >right ~* +@all -info")
        admin.config_set("requirepass", "right")
        yield server.url


@pytest.fixture
def started(tls_postgres, redis_url, certificate):
    """What every server process does first."""

    def started(query="", *, host="localhost", port=tls_postgres.port, redis=redis_url):
        url = f"postgres://postgres@{host}:{port}/postgres?{query}"
        filled = {"database_url": url, "redis_url": redis}
        return shared_backend(Settings(**{k: v.replace("CA", str(certificate)) for k, v in filled.items()}))

    return started


async def ask(backend, query):
    async with backend.database.transaction() as connection:
        return (await connection.exec_driver_sql(query)).scalar()


@pytest.mark.parametrize(
    "query",
    [
        "sslmode=require&connect_timeout=15&application_name=ci",
        "sslmode=require&channel_binding=require&sslrootcert=CA",
        "sslmode=require&channel_binding=prefer&gssencmode=disable&sslsni=1&target_session_attrs=read-write",
        "sslmode=require&pgbouncer=true&connection_limit=1&supa=base-pooler.x",
        "sslmode=verify-full&sslrootcert=CA&options=-c%20search_path%3Dpublic",
        "ssl=true",
    ],
)
async def test_providers_options_work(started, query):
    async with started(query) as backend:
        assert await ask(backend, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") is True


@pytest.mark.parametrize("query", ["sslmode=require&channel_binding=require", "sslrootcert=system"])
async def test_the_systems_authorities_vouch_for_a_server_by_its_name(
    started, query, certificate, monkeypatch
):
    with pytest.raises(InvalidInput, match="certificate verify failed"):
        await started(query).__aenter__()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with pytest.raises(InvalidInput, match="mismatch"):
        await started(query, host="127.0.0.1").__aenter__()
    async with started(query) as backend:
        assert await ask(backend, "SELECT 1") == 1


async def test_keepalives_reach_the_socket(started):
    query = "keepalives=1&keepalives_idle=7&keepalives_interval=2&keepalives_count=4&tcp_user_timeout=9000"
    async with started(query) as backend, backend.database.transaction() as connection:
        driver = (await connection.get_raw_connection()).driver_connection
        assert not driver.is_pooled
        assert driver.socket.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert driver.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 2
        assert driver.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT) == 4


@pytest.mark.parametrize(
    "query",
    [
        "connect_timeout=soon",
        "keepalives_count=999",
        "channel_binding=maybe",
        "gssencmode=require",
        "require_auth=scram-sha-256",
        "schema=public",
        "sslmode=no-verify",
        "sslrootcert=missing.pem",
        "statement_timeout=soon",
        "target_session_attrs=best",
    ],
)
async def test_other_options_are_refused_at_start_by_name(started, query):
    with pytest.raises(InvalidInput, match=f"^SLUICEGATE_DATABASE_URL: .*{query.partition('=')[0]}"):
        await started(query).__aenter__()


async def test_a_setting_that_pgbouncer_refuses_is_named(started, tls_postgres):
    require("pgbouncer")
    with PgBouncer(tls_postgres) as bouncer, pytest.raises(InvalidInput, match="statement_timeout"):
        await started("statement_timeout=1000", port=bouncer.port).__aenter__()


@pytest.mark.parametrize(
    "url",
    [
        "rediss://localhost:PORT?ssl_ca_certs=CA",
        "redis://localhost:PORT/0?ssl=true&ssl_ca_certs=CA&ssl_cert_reqs=CERT_REQUIRED",
        "rediss://127.0.0.1:PORT?ssl=True&ssl_ca_certs=CA&ssl_check_hostname=false",
        "rediss://127.0.0.1:PORT?ssl_cert_reqs=none&health_check_interval=10",
    ],
)
async def test_redis_with_tls(started, tls_redis_port, url):
    async with started(redis=url.replace("PORT", str(tls_redis_port))) as backend:
        assert (await backend.queue.depth("run_1")).cap == -1


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("rediss://127.0.0.1:PORT?ssl_ca_certs=CA", "mismatch.*ssl_check_hostname=false"),
        ("rediss://localhost:PORT", "self.signed.*ssl_ca_certs=FILE"),
        ("rediss://localhost:PORT?ssl_ca_certs=missing.pem", "ssl_ca_certs can't be used"),
        ("rediss://localhost:PORT?ssl_cert_reqs=never", "unknown ssl_cert_reqs"),
        ("redis://localhost:PORT?ssl_ca_certs=CA", "ssl_ca_certs needs rediss://"),
        ("redis://localhost:PORT?abortConnect=false", "unknown option 'abortConnect'"),
        ("redis://localhost:PORT?socket_timeout=soon", "socket_timeout"),
    ],
)
async def test_redis_urls_that_are_refused_at_start(started, tls_redis_port, url, cause):
    with pytest.raises(InvalidInput, match=f"^SLUICEGATE_REDIS_URL: .*{cause}"):
        await started(redis=url.replace("PORT", str(tls_redis_port))).__aenter__()


async def test_redis_cluster_is_refused_at_start(started, tls_postgres):
    with Redis("--cluster-enabled", "yes", "--cluster-port", str(free_port())) as node:
        with pytest.raises(InvalidInput, match="Redis Cluster isn't supported"):
            await started(redis=node.url.removesuffix("0") + "1").__aenter__()
        env = os.environ | {"SLUICEGATE_DATABASE_URL": tls_postgres.url, "SLUICEGATE_REDIS_URL": node.url}
        worker = subprocess.run([SLUICEGATE, "worker"], env=env, capture_output=True, text=True, timeout=60)
    assert worker.returncode != 0
    assert "Redis Cluster isn't supported" in worker.stderr


@pytest.mark.parametrize("login", ["", ":wrong@", "ci:wrong@", "nobody:right@"])
async def test_a_wrong_redis_password_is_refused_at_start(started, locked_redis, login):
    with pytest.raises(InvalidInput, match=r"^SLUICEGATE_REDIS_URL: the server refuses its user or password"):
        await started(redis=locked_redis.replace("//", f"//{login}")).__aenter__()


async def test_a_redis_user_needs_no_right_to_info(started, locked_redis):
    async with started(redis=locked_redis.replace("//", "//ci:right@")) as backend:
        assert await backend.queue.redis.ping()
