"""Guessing keys, and a worker's `/metrics`. Callers differ by the header that a proxy on loopback sets."""

import httpx
import pytest
from fastapi import Request

from sluicegate_api.access import throttle
from tests.production.helpers import KEYS, READ_KEY, WRITE_KEY
from tests.support.cluster import Api


@pytest.fixture(scope="module")
def server(cluster):
    return cluster.start("api", SLUICEGATE_API_KEYS=KEYS)


@pytest.fixture
def api(server):
    with Api(server.url) as api:
        yield api


def bearer(api, address, secret):
    return api.get("/runs", headers={"x-forwarded-for": address, "authorization": f"Bearer {secret}"})


def cookie(api, address, secret):
    return api.get("/runs", headers={"x-forwarded-for": address, "cookie": f"sluicegate_pass={secret}"})


def form(api, address, secret):
    return api.post("/ui/sign-in", headers={"x-forwarded-for": address}, data={"key": secret})


@pytest.mark.parametrize(
    ("guess", "address", "same", "other"),
    [
        (bearer, "192.0.2.1", "::ffff:192.0.2.1", "192.0.2.11"),
        (cookie, "192.0.2.2", "192.0.2.2", "192.0.2.12"),
        (form, "2001:db8::1", "2001:db8::2", "2001:db8:1::1"),
    ],
)
def test_guesses_stop_telling_anything(server, api, guess, address, same, other):
    assert bearer(api, address, READ_KEY).is_success
    assert {guess(api, address, f"guess-{n}").status_code for n in range(throttle.MOST_WRONG_KEYS)} == {401}

    for send in (guess, bearer, form):
        for reply in (send(api, same, "another"), send(api, same, WRITE_KEY)):
            assert "too many wrong keys" in reply.text and "set-cookie" not in reply.headers
    assert bearer(api, same, WRITE_KEY).status_code == 429
    assert 0 < int(bearer(api, same, "another").headers["retry-after"]) <= 60
    assert bearer(api, address, READ_KEY).is_success
    assert bearer(api, other, WRITE_KEY).is_success
    assert "throttling an address" in server.log and "guess-" not in server.log


def test_one_stale_key_throttles_nobody(api):
    assert {bearer(api, "192.0.2.3", "stale").status_code for _ in range(30)} == {401}
    assert bearer(api, "192.0.2.3", WRITE_KEY).is_success


def test_wrong_keys_are_forgotten_after_a_minute(monkeypatch):
    guard, request = throttle.Throttle(), Request({"type": "http", "client": ("192.0.2.1", 1)})
    for number in range(throttle.MOST_WRONG_KEYS):
        guard.admit(request, str(number), None)
    with pytest.raises(throttle.Throttled):
        guard.admit(request, "another", None)
    later = throttle.time.monotonic() + 60
    monkeypatch.setattr(throttle.time, "monotonic", lambda: later)
    guard.admit(request, "another", None)


def test_a_workers_metrics_can_need_a_key_and_its_probes_never_do(cluster):
    worker = cluster.start_worker(SLUICEGATE_METRICS_KEY="scraper-secret")

    def get(path, secret=None):
        headers = {"authorization": f"Bearer {secret}"} if secret else {}
        return httpx.get(worker.url + path, headers=headers, trust_env=False)

    assert [get("/metrics", secret).status_code for secret in (None, "wrong")] == [401, 401]
    assert "sluicegate_episodes_in_flight" in get("/metrics", "scraper-secret").text
    assert get("/healthz").is_success and get("/readyz").is_success
