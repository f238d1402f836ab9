"""Webhooks, from real API processes to real receivers."""

import json
import os
import subprocess
from datetime import timedelta

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from sluicegate.config import Config
from sluicegate.core.errors import InvalidInput
from sluicegate.settings import Settings
from sluicegate.store.ids import first_id_at
from sluicegate.store.tables import DeliveryRow, now
from sluicegate_api.webhooks.receivers import Receivers, check_callers_webhook
from sluicegate_api.webhooks.sender import KEPT, MOST_ATTEMPTS
from tests.production.helpers import INSTANT_GATE, WEBHOOK_SECRET, client, log_lines, sql
from tests.production.recorder import Recorder
from tests.support.cluster import SLUICEGATE
from tests.support.processes import free_port, wait_until

OPERATORS_SECRET = "whsec_" + "b3BlcmF0b3Ig" * 3


@pytest.fixture(scope="module")
def server(cluster, recorder, tmp_path_factory):
    config = tmp_path_factory.mktemp("webhooks") / "config.yaml"
    webhooks = [
        {"url": f"{recorder.url}/all", "secret_env": "HOOK_SECRET"},
        {"url": f"{recorder.url}/changes", "secret_env": "HOOK_SECRET", "events": ["deployment.changed"]},
    ]
    config.write_text(json.dumps({"webhooks": webhooks}))
    cluster.env["SLUICEGATE_CONFIG"] = str(config)
    cluster.env |= {"HOOK_SECRET": OPERATORS_SECRET, "SLUICEGATE_WEBHOOK_SECRET": WEBHOOK_SECRET}
    return cluster.start("api")


@pytest.fixture
def api(server, recorder):
    recorder.received.clear()
    with client(server.start()) as opened:
        yield opened


def end_a_gate(api, webhook):
    return api.gate(**INSTANT_GATE, webhook=webhook)


def verified(request, secret=WEBHOOK_SECRET):
    return Webhook(secret).verify(request.body, request.headers)


def delivery_to(cluster, url):
    return next(iter(sql(cluster, "SELECT * FROM deliveries WHERE url = $1", url)), None)


def all_delivered(cluster, url):
    return not sql(
        cluster, "SELECT 1 FROM events UNION SELECT 1 FROM deliveries WHERE url LIKE $1", f"{url}%"
    )


def test_each_kind_of_event_is_signed_and_delivered(cluster, api, recorder):
    gate = end_a_gate(api, f"{recorder.url}/own?token=a%2Fb")
    run = api.submit("/runs", {"agent": "scripted/careful", "labels": {"team": "søk"}})
    api.submit(f"/runs/{run['id']}/cancel")
    api.put("/deployments/prod", json={"agent": "scripted/careful"})
    wait_until(lambda: all_delivered(cluster, recorder.url))

    events = [verified(request, OPERATORS_SECRET) for request in recorder.at("/all")]
    data = {event["type"]: event["data"] for event in events}
    assert len(events) == 3
    assert all(event["timestamp"].endswith("Z") for event in events)
    assert (data["gate.ended"]["id"], data["gate.ended"]["verdict"]) == (gate["id"], "approve")
    [signal] = data["gate.ended"]["signals"]
    assert (signal["score"], signal["verdict"], data["gate.ended"]["rounds_used"]) == (
        "task",
        "approve",
        None,
    )
    assert (data["run.ended"]["status"], data["run.ended"]["labels"]) == ("cancelled", {"team": "søk"})
    assert data["deployment.changed"]["agent"] == {"model": "scripted/careful"}
    assert [request.json["type"] for request in recorder.at("/changes")] == ["deployment.changed"]
    (own,) = recorder.at("/own")
    assert (own.path, verified(own)["data"]) == ("/own?token=a%2Fb", data["gate.ended"])
    with pytest.raises(WebhookVerificationError):
        verified(own, OPERATORS_SECRET)


def test_an_override_is_told(cluster, api, recorder):
    sides = {
        role: {"results": [{"case_id": str(n), "scores": {"task": score}} for n in range(40)]}
        for role, score in (("baseline", 1), ("candidate", 0))
    }
    gate = api.gate(**sides, webhook=f"{recorder.url}/own")
    override = api.submit(f"/gates/{gate['id']}/override", {"reason": "Old cases"})["override"]
    wait_until(lambda: all_delivered(cluster, recorder.url))
    told = {event["type"]: event["data"] for event in map(verified, recorder.at("/own"))}["gate.overridden"]
    assert (told["verdict"], told["override"]) == ("block", override)
    assert (override["reason"], override["by"]) == ("Old cases", None)  # This server has no keys.


def test_a_caller_who_names_the_operators_webhook_doubles_nothing(cluster, api, recorder):
    end_a_gate(api, f"{recorder.url}/all")
    wait_until(lambda: all_delivered(cluster, recorder.url))
    assert [verified(request, OPERATORS_SECRET)["type"] for request in recorder.received] == ["gate.ended"]


def test_a_receiver_that_was_down_gets_its_event_after_a_restart(cluster, server, api):
    receiver = Recorder()
    url = f"{receiver.url}/path-that-is-a-secret"
    gate = end_a_gate(api, url)
    wait_until(lambda: (row := delivery_to(cluster, url)) and row["last_error"])
    assert delivery_to(cluster, url)["last_error"] == "can't connect: Connection refused"
    server.stop()
    with receiver:
        server.start()
        wait_until(lambda: all_delivered(cluster, url))
    assert [verified(request)["data"]["id"] for request in receiver.received] == [gate["id"]]
    assert any(line.get("receiver") == receiver.url for line in log_lines(server))
    assert "path-that-is-a-secret" not in server.log


def test_retries_back_off_keep_their_id_and_follow_no_redirect(cluster, api, recorder):
    statuses = [307, 500, 204]
    recorder.answers["flaky"] = lambda _: (statuses.pop(0), {"location": f"{recorder.url}/moved"}, b"")
    end_a_gate(api, f"{recorder.url}/flaky")
    wait_until(lambda: all_delivered(cluster, recorder.url))
    first, second, third = attempts = recorder.at("/flaky")
    assert len({(request.headers["webhook-id"], request.body) for request in attempts}) == 1
    assert second.at - first.at >= 0.9 and third.at - second.at >= 1.8
    assert first.headers["webhook-timestamp"] < third.headers["webhook-timestamp"]
    assert verified(third) and recorder.at("/moved") == []


def test_replicas_deliver_each_event_once(cluster, server, api, recorder):
    replica = cluster.start("api")
    sql(
        cluster,
        "INSERT INTO events (id, type, data, created_at) "
        "SELECT 'evt_' || n, 'run.ended', json_build_object('id', 'run_' || n), now() "
        "FROM generate_series(1, 450) n",
    )
    wait_until(lambda: all_delivered(cluster, recorder.url), 90)
    replica.stop()
    ids = [request.headers["webhook-id"] for request in recorder.at("/all")]
    assert len(ids) == len(set(ids)) == 450
    assert [line for line in log_lines(replica) + log_lines(server) if line["level"] == "error"] == []


def test_a_slow_receiver_holds_only_its_own_places(cluster, api, recorder):
    with Recorder() as slow:
        slow.answers["one"] = slow.answers["many"] = slow.hang
        events = (
            "INSERT INTO events (id, type, data, webhook, created_at) "
            "SELECT $1 || n, 'run.ended', json_build_object('id', 'run_' || n), "
        )
        sql(cluster, events + "$2, now() FROM generate_series(1, 10) n", "evt_a", f"{slow.url}/one")
        wait_until(lambda: len(slow.received) >= 4)
        sql(cluster, events + "$2 || n, now() FROM generate_series(1, 150) n", "evt_b", f"{slow.url}/many/")
        end_a_gate(api, f"{recorder.url}/quick")
        wait_until(lambda: recorder.at("/quick") and len(slow.received) >= 16)
        assert (len(slow.at("/one")), len(slow.received)) == (4, 16)
        sql(cluster, "DELETE FROM deliveries WHERE url LIKE $1", f"{slow.url}%")
    wait_until(lambda: all_delivered(cluster, recorder.url))


def test_deliveries_are_given_up_and_later_forgotten(cluster, server, api, recorder):
    gone, broken = f"{recorder.url}/gone", f"{recorder.url}/broken"
    recorder.answers |= {"gone": lambda _: (410, {}, b""), "broken": lambda _: (500, {}, b"")}
    end_a_gate(api, gone)
    old_id = first_id_at("evt", now() - KEPT - timedelta(hours=1))
    sql(
        cluster,
        "INSERT INTO deliveries (event_id, url, secret_env, body, attempts, due_at) "
        "VALUES ($1, $2, 'SLUICEGATE_WEBHOOK_SECRET', '{}', $3, now())",
        *(old_id, broken, MOST_ATTEMPTS - 1),
    )
    wait_until(lambda: len(sql(cluster, "SELECT 1 FROM deliveries WHERE due_at IS NULL")) == 2)
    assert 'sluicegate_webhook_attempts_total{outcome="given_up"} 2.0' in api.get("/metrics").text
    server.restart()
    wait_until(lambda: delivery_to(cluster, broken) is None)
    assert (delivery_to(cluster, gone)["last_error"], len(recorder.at("/gone"))) == ("HTTP 410", 1)


def test_a_one_shot_command_delivers_before_it_exits(recorder, tmp_path):
    (tmp_path / "run.json").write_text(
        json.dumps({"agent": "scripted/careful", "webhook": f"{recorder.url}/cli"})
    )
    env = os.environ | {"SLUICEGATE_WEBHOOK_SECRET": WEBHOOK_SECRET}
    done = subprocess.run(
        [SLUICEGATE, "run", "run.json", "--json"], cwd=tmp_path, env=env, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert [verified(request)["data"]["id"] for request in recorder.at("/cli")] == [
        json.loads(done.stdout)["id"]
    ]


def test_a_missing_secret_stops_the_start_with_one_line(cluster, server):
    env = os.environ | cluster.env | {"HOOK_SECRET": ""}
    command = [SLUICEGATE, "api", "--port", str(free_port())]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert "webhooks.0.secret_env: HOOK_SECRET: isn't set" in line


@pytest.mark.parametrize(
    "secret", ["whsec_", "whsec_aHVudGVyMg==", "hunter2 is not base64, though it is long", "é"]
)
def test_a_malformed_secret_is_refused_unseen(secret):
    with pytest.raises(InvalidInput, match=r"^SLUICEGATE_WEBHOOK_SECRET: must be whsec_") as raised:
        Receivers(Settings(webhook_secret=secret), Config())
    assert "hunter2" not in str(raised.value)


def test_a_callers_webhook_needs_a_secret_and_a_url(recorder):
    with pytest.raises(InvalidInput, match=r"^webhook: .*no SLUICEGATE_WEBHOOK_SECRET"):
        check_callers_webhook(Settings(), recorder.url)
    for malformed in ("", "file:///hook", "localhost/hook"):
        with pytest.raises(InvalidInput, match=r"^webhook: must be an http or https URL"):
            check_callers_webhook(Settings(webhook_secret=WEBHOOK_SECRET), malformed)


def test_what_the_operator_has_withdrawn_is_not_sent(recorder):
    settings = Settings(webhook_secret=WEBHOOK_SECRET, allowed_urls=f"{recorder.url}/other")
    for secret_env, cause in (
        ("HOOK_SECRET", "no longer in the config"),
        ("SLUICEGATE_WEBHOOK_SECRET", "allowed"),
    ):
        delivery = DeliveryRow(event_id="evt_1", url=recorder.url, secret_env=secret_env, body="{}")
        with pytest.raises(InvalidInput, match=cause):
            Receivers(settings, Config()).signer_for(delivery)
