"""Traces, logs and metrics of separate API and worker processes."""

import json
import os
import secrets
import signal
from collections import Counter

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sluicegate.telemetry.spans import ONE_TRACE_EPISODES
from tests.production.helpers import INSTANT_GATE, log_lines
from tests.production.recorder import Recorder
from tests.support.cluster import Api, classic_cases
from tests.support.processes import wait_until

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
CALLERS_SPAN = "00f067aa0ba902b7"


def exporting_to(url):
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_BSP_SCHEDULE_DELAY": "100"}


def submit_traced(api, path, body, flags="01"):
    trace_id = secrets.token_hex(16)
    reply = api.post(path, json=body, headers={"traceparent": f"00-{trace_id}-{CALLERS_SPAN}-{flags}"})
    return trace_id, api.ended(reply.raise_for_status().json())


def questions(count):
    return [{"id": f"q{n}", "input": f"A private question: [[{n}]]", "target": str(n)} for n in range(count)]


def agent(model_server, model="m", **fields):
    return {"model": model, "base_url": model_server.base_url, **fields}


def attributes(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}


def samples(text):
    found = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in found}


@pytest.fixture(scope="module")
def plain_api(cluster):
    return cluster.start_api()


def test_jaeger_shows_one_tree_from_the_post_to_each_model_call(cluster, jaeger, model_server):
    api = cluster.start_api(**exporting_to(jaeger.otlp_url), SLUICEGATE_JAEGER_URL=f"{jaeger.query_url}/")
    worker = cluster.start_worker(**exporting_to(jaeger.otlp_url))
    trace_id, run = submit_traced(api, "/runs", {"agent": agent(model_server), "cases": classic_cases(2)})
    worker.stop()
    wait_until(lambda: len((jaeger.trace(trace_id) or {"spans": []})["spans"]) >= 38)

    trace = jaeger.trace(trace_id)
    names = {span["spanID"]: span["operationName"] for span in trace["spans"]} | {CALLERS_SPAN: "the caller"}
    services = {key: process["serviceName"] for key, process in trace["processes"].items()}
    tree = Counter(
        (names[span["references"][0]["spanID"]], span["operationName"], services[span["processID"]])
        for span in trace["spans"]
    )
    assert tree == {
        ("the caller", "POST /runs", "sluicegate-api"): 1,
        ("POST /runs", "submit run", "sluicegate-api"): 1,
        ("submit run", "invoke_agent m", "sluicegate-worker"): 2,
        ("invoke_agent m", "chat m", "sluicegate-worker"): 16,
        ("invoke_agent m", "execute_tool inspect", "sluicegate-worker"): 6,
        ("invoke_agent m", "execute_tool set_field", "sluicegate-worker"): 6,
        ("invoke_agent m", "execute_tool set_decision", "sluicegate-worker"): 2,
        ("invoke_agent m", "execute_tool submit", "sluicegate-worker"): 2,
        ("invoke_agent m", "score task", "sluicegate-worker"): 2,
    }
    tags = [{tag["key"]: tag["value"] for tag in span["tags"]} for span in trace["spans"]]
    chats = [each for each in tags if each.get("gen_ai.operation.name") == "chat"]
    assert sum(int(chat["gen_ai.usage.input_tokens"]) for chat in chats) == run["usage"]["input_tokens"]
    assert {(chat["span.kind"], chat["gen_ai.request.model"]) for chat in chats} == {("client", "m")}
    assert {chat["gen_ai.response.finish_reasons"] for chat in chats} == {'["tool_calls"]'}
    link = f"{jaeger.query_url}/trace/{trace_id}"
    assert {(each["trace_id"], each["trace_url"]) for each in [run, *api.episodes(run["id"])]} == {
        (trace_id, link)
    }
    assert "Jaeger UI" in httpx.get(link, trust_env=False).text


@pytest.fixture(scope="class")
def server(cluster, recorder):
    return cluster.start("api", **exporting_to(recorder.url))


@pytest.fixture(scope="class")
def api(server):
    with Api(server.url) as opened:
        yield opened


@pytest.fixture(scope="class")
def worker(cluster, recorder):
    process = cluster.start_worker(**exporting_to(recorder.url))
    yield process
    process.stop()


class TestWithACollector:
    """These share one worker, which must be gone before another test starts its own."""

    def spans_of(self, recorder, trace_ids, *, episodes):
        def arrived():
            spans = [span for span in recorder.spans() if span.trace_id.hex() in trace_ids]
            names = Counter(span.name.split()[0] for span in spans)
            return names["invoke_agent"] == episodes and names["POST"] and spans

        return wait_until(arrived)

    def test_a_large_runs_episodes_have_their_own_linked_traces(self, api, worker, recorder, model_server):
        count = ONE_TRACE_EPISODES + 1
        body = {"agent": agent(model_server, "m,echo=0"), "cases": questions(count)}
        trace_id, run = submit_traced(api, "/runs", body)
        stored = {episode["trace_id"]: episode["id"] for episode in api.items(f"/runs/{run['id']}/episodes")}
        spans = self.spans_of(recorder, {trace_id, *stored}, episodes=count)

        assert len(stored) == count and trace_id not in stored
        (submit,) = [span for span in spans if span.name == "submit run"]
        for root in (span for span in spans if span.name.startswith("invoke_agent")):
            assert not root.parent_span_id
            assert [(to.trace_id.hex(), to.span_id) for to in root.links] == [(trace_id, submit.span_id)]
            assert attributes(root)["sluicegate.episode_id"] == stored[root.trace_id.hex()]
            assert "chat m,echo=0" in [span.name for span in spans if span.parent_span_id == root.span_id]
        assert not any(b"private question" in export.body for export in recorder.received)

    def test_a_small_gate_is_one_trace_with_its_judges_calls(self, api, worker, recorder, model_server):
        judge = {"type": "judge", "agent": agent(model_server, "judge,status=413")}
        sides = {"baseline": "scripted/careful", "candidate": "scripted/hasty"}
        policy = {"rule": "threshold", "min_cases": 1}
        body = {**sides, "cases": classic_cases(1), "scorers": [judge], "policy": policy}
        trace_id, gate = submit_traced(api, "/gates", body)
        spans = self.spans_of(recorder, {trace_id}, episodes=2)

        names = {span.span_id: span.name for span in spans}
        calls = [span for span in spans if span.name == "chat judge,status=413"]
        assert gate["trace_id"] == trace_id and calls
        assert {names[call.parent_span_id] for call in calls} == {"score judge"}
        assert all(call.status.code == call.status.STATUS_CODE_ERROR for call in calls)
        assert all("error.type" in attributes(call) for call in calls)

    def test_a_callers_choice_not_to_sample_holds(self, api, worker, recorder):
        body = {"agent": "scripted/careful", "cases": classic_cases(1)}
        unsampled, run = submit_traced(api, "/runs", body, flags="00")
        self.spans_of(recorder, {submit_traced(api, "/runs", body)[0]}, episodes=1)
        assert run["status"] == "completed"
        assert unsampled not in {span.trace_id.hex() for span in recorder.spans()}

    def test_it_holds_for_episodes_with_traces_of_their_own(self, api, worker, recorder, model_server):
        body = {"agent": agent(model_server, "m,echo=0"), "cases": questions(ONE_TRACE_EPISODES + 1)}
        _, run = submit_traced(api, "/runs", body, flags="00")
        stored = {episode["trace_id"] for episode in api.items(f"/runs/{run['id']}/episodes")}
        self.spans_of(recorder, {submit_traced(api, "/runs", body | {"cases": questions(1)})[0]}, episodes=1)
        assert len(stored) == ONE_TRACE_EPISODES + 1
        assert not stored & {span.trace_id.hex() for span in recorder.spans()}

    def test_logs_are_json_and_carry_the_ids(self, server, api, worker, model_server):
        run = api.run(agent=agent(model_server, "m,status=413"), cases=classic_cases(1))
        (episode,) = api.episodes(run["id"])
        (submitted,) = [line for line in log_lines(server) if line.get("run_id") == run["id"]]
        (failed,) = [line for line in log_lines(worker) if line.get("episode_id") == episode["id"]]
        assert (submitted["event"], submitted["trace_id"]) == ("submitted", run["trace_id"])
        assert (failed["run_id"], failed["trace_id"]) == (run["id"], episode["trace_id"])
        assert (failed["level"], failed["cause"], failed["time"][-1]) == ("warning", episode["error"], "Z")


def test_content_is_sent_only_on_request(cluster, plain_api, model_server):
    with Recorder() as collector:
        worker = cluster.start_worker(**exporting_to(collector.url), **{CAPTURE: "true"})
        plain_api.run(agent=agent(model_server, "m,echo=0"), cases=questions(1))
        worker.stop()
    (chat,) = [attributes(span) for span in collector.spans() if span.name.startswith("chat")]
    assert "A private question" in json.loads(chat["gen_ai.input.messages"])[-1]["parts"][0]["content"]
    (answer,) = json.loads(chat["gen_ai.output.messages"])
    assert (answer["role"], answer["parts"]) == ("assistant", [{"type": "text", "content": "0"}])


def test_a_collector_that_never_answers_holds_nothing_up(cluster, model_server):
    with Recorder() as collector:
        collector.answers["v1"] = collector.hang
        # Whatever waited for an export would wait longer than this test may take.
        env = exporting_to(collector.url) | {
            "OTEL_EXPORTER_OTLP_TIMEOUT": "3600",
            "OTEL_BSP_MAX_QUEUE_SIZE": "512",
        }
        api, worker = cluster.start_api(**env), cluster.start_worker(**env)
        api.run(agent="scripted/careful")
        wait_until(lambda: len(collector.received) == 2)
        assert api.run(agent=agent(model_server), cases=classic_cases(60))["status"] == "completed"
        os.kill(worker.pid, signal.SIGTERM)
        wait_until(lambda: worker.exit_status is not None)
        assert worker.exit_status == 0
        assert len(log_lines(worker)) < 10


def test_metrics(cluster, plain_api, model_server):
    def of_api():
        return samples(plain_api.get("/metrics").text)

    def of_worker():
        return samples(httpx.get(f"{worker.url}/metrics", trust_env=False).text)

    held = plain_api.submit("/runs", {"agent": agent(model_server, "m,delay=600"), "cases": classic_cases(3)})
    assert of_api()["sluicegate_backlog_episodes",] == 3
    worker = cluster.start_worker()
    wait_until(lambda: of_worker()["sluicegate_episodes_in_flight",] == 3)
    assert of_api()["sluicegate_backlog_episodes",] == 3
    plain_api.submit(f"/runs/{held['id']}/cancel")

    model = "m,echo=0,fail=0.3"
    run = plain_api.run(agent=agent(model_server, model, price={"input": 1, "output": 2}), cases=questions(8))
    plain_api.run(agent=agent(model_server, "m,status=413"), cases=questions(2))
    policy = INSTANT_GATE["policy"]
    plain_api.gate(
        baseline="scripted/careful", candidate="scripted/hasty", cases=classic_cases(3), policy=policy
    )
    plain_api.gate(**INSTANT_GATE)
    wait_until(lambda: of_worker()["sluicegate_episodes_in_flight",] == 0)

    api, played, usage = of_api(), of_worker(), run["usage"]
    outcomes = Counter()
    for (name, *labels), count in played.items():
        if name == "sluicegate_episodes_total":
            outcomes[labels[0]] += count
    assert outcomes == {"scored": 8 + 6, "errored": 2}
    assert played["sluicegate_model_latency_seconds_count", model] == usage["calls"] == 8
    assert played["sluicegate_model_tokens_total", "input", model] == usage["input_tokens"]
    assert played["sluicegate_model_tokens_total", "output", model] == usage["output_tokens"]
    assert played["sluicegate_model_cost_usd_total", model] == pytest.approx(usage["cost_usd"])
    assert played["sluicegate_model_retries_total", "server_error"] == model_server.stats()["status_500"]
    verdicts = {
        verdict: api["sluicegate_verdicts_total", verdict] + played["sluicegate_verdicts_total", verdict]
        for verdict in ("approve", "block", "inconclusive")
    }
    assert verdicts == {"approve": 1, "block": 1, "inconclusive": 0}
    assert api["sluicegate_backlog_episodes",] == 0
    assert ("sluicegate_backlog_episodes",) not in played
    assert ("sluicegate_episodes_in_flight",) not in api
    worker.stop()
