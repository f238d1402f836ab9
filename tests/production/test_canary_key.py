"""A provider's key that a model's server echoes back goes no further."""

import json

import httpx
import redis

from tests.production.helpers import KEYS, WEBHOOK_SECRET, client, sql
from tests.production.recorder import Recorder
from tests.support.cluster import classic_cases
from tests.support.processes import wait_until

CANARY = "sk-canary-7Qx9Lm2Vb8Rt4Wz6Yc1Nd5"
PROVIDERS_CANARY = "sk-ant-canary-3Hj7Kp1Fs9Gu5Ea2Io8Zw4"
UNUSED_CANARY = "sk-unused-6Tn2Dq8Jr4Mv0Xb7Cl3Sy9"
QUESTION = [{"id": "q", "input": "Why?", "target": "because"}]


def echo(request):
    """Answers with the status that the model is named for, and quotes the key."""
    key = request.headers.get("x-api-key") or request.headers.get("authorization", "no key")
    status, text = int(request.json["model"][-3:]), f"you sent {key}"
    body = {"error": {"message": text, "type": text}}
    if status == 200 and request.path.endswith("/messages"):
        usage = {"input_tokens": 1, "output_tokens": 1}
        body = {"role": "assistant", "content": [{"type": "text", "text": text}], "usage": usage}
        body |= {"id": "m", "type": "message", "model": "m", "stop_reason": "end_turn"}
    elif status == 200:
        body = {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]}
    return status, {"content-type": "application/json", "location": f"/{key}"}, json.dumps(body).encode()


def everything_shown(api):
    runs = [f"/runs/{run['id']}" for run in api.items("/runs")]
    episodes = [f"/episodes/{each['id']}" for run in runs for each in api.items(f"{run}/episodes")]
    resources = [*runs, *episodes, *(f"/gates/{gate['id']}" for gate in api.items("/gates"))]
    paths = [*resources, *(f"/ui{path}" for path in resources), "/runs", "/gates", "/metrics"]
    return "\n".join(api.get(path).raise_for_status().text for path in paths)


def every_row(cluster):
    tables = sql(cluster, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return "\n".join(row[0] for (name,) in tables for row in sql(cluster, f"SELECT t::text FROM {name} t"))


def test_an_echoed_key_is_in_no_row_log_span_reply_or_webhook(cluster, recorder, tmp_path):
    with Recorder() as models:
        models.answers["v1"] = echo
        keyed = {"base_url": f"{models.url}/v1", "api_key_env": "LAB_KEY"}
        config = {
            "endpoints": {"direct": keyed, "translated": keyed | {"via": "litellm"}},
            "webhooks": [{"url": f"{recorder.url}/hook", "secret_env": "HOOK_SECRET"}],
        }
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        cluster.env |= {
            "SLUICEGATE_CONFIG": str(tmp_path / "config.yaml"),
            "SLUICEGATE_LOG_LEVEL": "DEBUG",
            "OTEL_EXPORTER_OTLP_ENDPOINT": recorder.url,
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true",
        }
        access = {"SLUICEGATE_API_KEYS": KEYS, "SLUICEGATE_ALLOWED_URLS": models.url}
        server = cluster.start("api", HOOK_SECRET=WEBHOOK_SECRET, **access)
        keys = {"LAB_KEY": CANARY, "ANTHROPIC_API_KEY": PROVIDERS_CANARY, "OPENAI_API_KEY": UNUSED_CANARY}
        worker = cluster.start_worker(ANTHROPIC_API_BASE=models.url, **keys)
        routes = {
            "direct": ("", {"endpoint": "direct"}, CANARY),
            "litellm": ("openai/", {"endpoint": "translated"}, CANARY),
            "provider": ("anthropic/", {}, PROVIDERS_CANARY),
            "callers": ("", {"base_url": f"{models.url}/v1"}, None),
            "callers-litellm": ("openai/", {"base_url": f"{models.url}/v1", "via": "litellm"}, None),
        }
        with client(server) as api:
            submitted = []
            for name, (prefix, way, _) in routes.items():
                # litellm's own way to name a variable must stay plain text.
                way |= {
                    "params": {"stop": ["os.environ/OPENAI_API_KEY"], "user": "os.environ/OPENAI_API_KEY"}
                }
                for status in (200, 307, 401, 413):
                    agent = {"model": f"{prefix}{name}-{status}", **way}
                    judged = {"agent": "scripted/careful", "scorers": [{"type": "judge", "agent": agent}]}
                    submitted += [
                        api.submit("/runs", {"agent": agent, "cases": QUESTION}),
                        api.submit("/runs", {**judged, "cases": classic_cases(1)}),
                    ]
                refused = {"model": f"{prefix}{name}-401", **way}
                submitted.append(
                    api.submit("/gates", {"baseline": refused, "candidate": refused, "cases": QUESTION})
                )
            for resource in submitted:
                api.ended(resource)
            wait_until(lambda: not sql(cluster, "SELECT 1 FROM events UNION SELECT 1 FROM deliveries"))
            places = {"replies": everything_shown(api), "rows": every_row(cluster)}
        places["metrics"] = httpx.get(f"{worker.url}/metrics", trust_env=False).text
        worker.stop()
        server.stop()

    with redis.Redis.from_url(cluster.env["SLUICEGATE_REDIS_URL"]) as queue:
        places["redis"] = repr([(name, queue.dump(name)) for name in queue.scan_iter()])
    places["logs"] = server.log + worker.log
    places["spans"] = repr([request.body for request in recorder.at("/v1/traces")])
    places["webhooks"] = repr(recorder.at("/hook"))
    pieces = {key[start : start + 12] for key in keys.values() for start in range(len(key) - 11)}
    for place, text in places.items():
        assert [piece for piece in pieces if piece in text] == [], place
        assert place in ("metrics", "redis") or "[redacted]" in text, f"the echo never reached the {place}"
    for name, (_, _, key) in routes.items():
        calls = [repr(call) for call in models.received if call.json["model"][:-4] == name]
        assert {tuple(each for each in keys.values() if each in call) for call in calls} == {
            (key,) if key else ()
        }
