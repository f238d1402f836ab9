"""Who gets in, and how much they may send."""

import json
import re
import socket
import time
from functools import partial
from http.cookies import SimpleCookie

import httpx
import pytest
from fastapi.routing import iter_route_contexts
from pydantic import SecretStr

from sluicegate.backend import build_backend
from sluicegate.core.errors import InvalidInput
from sluicegate.files.limits import MAX_NESTING, MAX_UPLOAD_BYTES, MIB
from sluicegate.settings import Settings
from sluicegate.store.database import Database
from sluicegate_api.access.guard import check_binding
from sluicegate_api.access.keys import PASS_SECONDS, Keys
from sluicegate_api.app import create_app
from sluicegate_cli.servers.redis_connection import connect_redis
from tests.production.helpers import INSTANT_GATE, KEYS, READ_KEY, WRITE_KEY, client, log_lines
from tests.support.cluster import Api

RUN = {"agent": "scripted/careful"}
OPEN = re.compile(r"/healthz|/readyz|/ui/sign-in|/ui/static(/.*)?|/hooks/flagger/(approved|blocked)")
"""The hooks take their key in the body, which tests/deploy/test_rollouts.py tests."""


@pytest.fixture(scope="module")
def server(cluster):
    return cluster.start("api", SLUICEGATE_API_KEYS=KEYS)


@pytest.fixture(scope="module")
def keyless(cluster):
    return cluster.start_api(SLUICEGATE_ALLOWED_HOSTS="Gate.Internal.test")


@pytest.fixture(scope="module")
def routes(cluster):
    """Every method and path in the app's own route table."""
    database = Database(cluster.env["SLUICEGATE_DATABASE_URL"])
    app = create_app(
        build_backend(Settings(), database, partial(connect_redis, cluster.env["SLUICEGATE_REDIS_URL"]))
    )
    found = {
        (method, re.sub(r"\{.*?\}", "x", route.path))
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ["GET"]
    }
    assert {("POST", "/runs"), ("GET", "/metrics"), ("GET", "/openapi.json"), ("GET", "/docs")} <= found
    return sorted(found)


def sign_in(server, secret, **headers):
    return httpx.post(f"{server.url}/ui/sign-in", data={"key": secret}, headers=headers, trust_env=False)


def answer_to_head_alone(server, head):
    """The status that comes while the body is still unsent."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(f"{head}\r\nHost: localhost\r\n\r\n".encode())
        return int(connection.recv(100).split()[1])


@pytest.mark.parametrize("authorization", [None, "Bearer", f"Bearer {WRITE_KEY[:-1]}", f"Basic {WRITE_KEY}"])
def test_every_route_refuses_a_missing_or_wrong_key(server, routes, authorization):
    with Api(server.url, headers={"authorization": authorization} if authorization else {}) as stranger:
        for method, path in [*routes, ("GET", "/no/such/route"), ("GET", "/healthz/x"), ("OPTIONS", "/runs")]:
            reply = stranger.request(method, path)
            if not OPEN.fullmatch(path):
                assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer"), path
                assert WRITE_KEY[:-1] not in reply.text
        assert [stranger.get(path).status_code for path in ("/healthz", "/readyz", "/ui/sign-in")] == [
            200
        ] * 3


def test_a_read_key_reads_everything_and_changes_nothing(server, routes):
    with client(server, READ_KEY) as reader:
        for method, path in routes:
            if not OPEN.fullmatch(path) and path != "/ui/sign-out":
                status = reader.request(method, path).status_code
                assert status not in (401, 403) if method in ("GET", "HEAD") else status == 403, path


def test_a_stranger_is_refused_before_the_body_is_read(server):
    assert answer_to_head_alone(server, "POST /runs HTTP/1.1\r\nContent-Length: 1000") == 401
    assert answer_to_head_alone(server, "POST /ui/sign-in HTTP/1.1\r\nContent-Length: 1000000") == 413
    assert (
        answer_to_head_alone(server, "POST /hooks/flagger/approved HTTP/1.1\r\nContent-Length: 99999") == 413
    )
    assert answer_to_head_alone(server, "POST /ui/sign-in HTTP/1.1\r\nTransfer-Encoding: chunked") == 411


def test_a_caller_who_hangs_up_is_no_error(server):
    head = f"POST /runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {WRITE_KEY}\r\nContent-Length: 9"
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(f"{head}\r\n\r\n{{".encode())
    with client(server) as api:
        api.read("/runs")
    assert [line for line in log_lines(server) if line["level"] == "error"] == []


def test_the_keys_name_is_recorded(server, keyless):
    with client(server) as api:
        assert api.submit("/runs", RUN)["created_by"] == "ci"
        assert api.submit("/gates", INSTANT_GATE)["created_by"] == "ci"
        assert api.put("/deployments/prod", json=RUN).json()["history"][0]["created_by"] == "ci"
    assert keyless.submit("/runs", RUN)["created_by"] is None
    assert WRITE_KEY not in server.log


def test_the_openapi_document_says_which_routes_need_a_key(server):
    with client(server, READ_KEY) as reader:
        document = reader.read("/openapi.json")
    assert document["components"]["securitySchemes"]["key"]["scheme"] == "bearer"
    operations = [(path, each) for path, methods in document["paths"].items() for each in methods.values()]
    assert {path for path, operation in operations if "security" not in operation} == {
        "/healthz",
        "/readyz",
        "/hooks/flagger/approved",
        "/hooks/flagger/blocked",
    }


def test_a_page_asks_a_stranger_to_sign_in(server):
    reply = httpx.get(f"{server.url}/ui/runs/x", trust_env=False)
    assert reply.status_code == 401
    assert 'type="password"' in reply.text
    assert "set-cookie" not in sign_in(server, "wrong").headers


def test_a_sign_in_only_reads_and_works_on_every_replica(cluster, server):
    ((name, cookie),) = SimpleCookie(sign_in(server, WRITE_KEY).headers["set-cookie"]).items()
    assert (cookie["httponly"], cookie["samesite"], cookie["max-age"]) == (True, "lax", str(PASS_SECONDS))
    assert WRITE_KEY not in cookie.value
    assert "Secure" in sign_in(server, READ_KEY, **{"x-forwarded-proto": "https"}).headers["set-cookie"]
    replica = cluster.start("api", SLUICEGATE_API_KEYS=f"ci:write:{WRITE_KEY}")
    with Api(replica.url, headers={"cookie": f"{name}={cookie.value}"}) as browser:
        assert browser.get("/runs").status_code == 200
        assert browser.post("/runs", json=RUN).status_code == 403
        assert SimpleCookie(browser.post("/ui/sign-out").headers["set-cookie"])[name]["max-age"] == "0"
    with client(replica, cookie.value) as api:
        assert api.get("/runs").status_code == 401
    replica.stop()


def test_a_pass_ends_with_its_time_or_its_key():
    keys = Keys(SecretStr(KEYS))
    key, now = keys.with_secret(READ_KEY), int(time.time())
    assert keys.with_pass(key.new_pass()).name == "dashboards"
    assert keys.with_pass(key.pass_until(now - 1)) is None
    assert keys.with_pass(key.pass_until(now - 1).replace(str(now - 1), str(now + 99))) is None
    assert Keys(SecretStr("dashboards:read:another")).with_pass(key.new_pass()) is None
    assert [keys.with_pass(junk) for junk in ("", ".", "9" * 5000 + ".0", "é.é")] == [None] * 4


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("hunter2", "entry 1 must look like"),
        ("a:write:x,hunter2:admin:hunter2", "entry 2 must look like"),
        ("a:hunter2:write", "entry 1 must look like"),
        ("hunter2:read:", "entry 1 must look like"),
        (" , ", "entry 1 must look like"),
        (":read:hunter2", "entry 1 needs a name"),
        ("a:read:hunter2 b:write:x", "separate entries with commas"),
        ("a:read:hunter2,b:write:hunter2", "entry 2 has the same secret"),
    ],
)
def test_malformed_keys_are_named_by_place_alone(setting, message):
    with pytest.raises(InvalidInput, match=f"^SLUICEGATE_API_KEYS: .*{message}") as raised:
        Keys(SecretStr(setting))
    assert "hunter2" not in str(raised.value)


def test_a_name_may_have_two_secrets_while_one_is_replaced():
    keys = Keys(SecretStr("ci:write:old,ci:write:new,\n"))
    assert keys.with_secret("old").name == keys.with_secret("new").name == "ci"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example.test"])
def test_other_machines_are_served_only_with_keys_or_on_purpose(host):
    with pytest.raises(InvalidInput, match=r"SLUICEGATE_API_KEYS.*SLUICEGATE_ALLOW_ANONYMOUS"):
        check_binding(Settings(), host)
    check_binding(Settings(api_keys=KEYS), host)
    check_binding(Settings(allow_anonymous=True), host)
    for loopback in ("127.0.0.1", "::1", "localhost"):
        check_binding(Settings(), loopback)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "gate.internal.test:443"}, 200),
        ({"origin": "https://gate.internal.test"}, 200),
        ({"host": "other.test"}, 403),
        ({"host": "other.test", "origin": "http://other.test"}, 403),
        ({"host": "localhost.other.test"}, 403),
        ({"host": "other.test@localhost"}, 403),
        ({"host": "[::1"}, 403),
        ({"origin": "https://other.test"}, 403),
        ({"host": "localhost:8000", "origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_without_keys_other_sites_are_refused(keyless, headers, status):
    assert keyless.post("/runs/estimate", json=RUN, headers=headers).status_code == status
    assert keyless.get("/runs", headers=headers).status_code == status


def test_probes_answer_under_any_name_and_so_do_keys(keyless, server):
    pod = {"host": "192.0.2.7:8000"}
    assert [keyless.get(path, headers=pod).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    with client(server) as api:
        assert api.get("/runs", headers=pod).status_code == 200


@pytest.mark.parametrize("path", ["/runs", "/suites/upload?name=big"])
def test_a_body_over_the_limit_is_refused(server, path):
    head = (
        f"POST {path} HTTP/1.1\r\nAuthorization: Bearer {WRITE_KEY}\r\nContent-Length: {MAX_UPLOAD_BYTES + 1}"
    )
    assert answer_to_head_alone(server, head) == 413
    with client(server) as api:
        reply = api.post(path, content=(b" " * MIB for _ in range(MAX_UPLOAD_BYTES // MIB + 1)))
    assert (reply.status_code, reply.json()["detail"]) == (413, "the body is larger than 128 MiB")


@pytest.mark.parametrize(("depth", "status"), [(MAX_NESTING, 201), (MAX_NESTING + 1, 422), (200_000, 422)])
def test_nesting_has_a_limit(keyless, depth, status):
    inner = depth - 4  # the body, its cases, a case and its metadata
    body = json.dumps({"name": "deep", "cases": [{"input": "q", "metadata": {"deep": "HERE"}}]})
    reply = keyless.post("/suites", content=body.replace('"HERE"', "[" * inner + "]" * inner))
    assert reply.status_code == status
    if status == 422:
        assert reply.json()["detail"] == "the body is nested more than 64 deep"
    else:
        assert keyless.get("/suites/deep/cases").status_code == 200
