"""What a real Jaeger gives for a download is a log."""

import json

import httpx

from tests.files.helpers import load
from tests.production.test_telemetry import CAPTURE, agent, exporting_to, submit_traced
from tests.support.cluster import classic_cases
from tests.support.processes import wait_until


def test_the_trace_of_a_run_gives_a_case_for_each_episode(cluster, jaeger, model_server):
    api = cluster.start_api(**exporting_to(jaeger.otlp_url))
    worker = cluster.start_worker(**exporting_to(jaeger.otlp_url), **{CAPTURE: "true"})
    trace_id, _ = submit_traced(api, "/runs", {"agent": agent(model_server), "cases": classic_cases(2)})
    worker.stop()
    wait_until(lambda: json.dumps(jaeger.trace(trace_id)).count('"invoke_agent m"') == 2)

    download = httpx.get(f"{jaeger.query_url}/api/traces/{trace_id}", params={"prettyPrint": "true"})
    imported = load(download.content)
    assert imported.report.skipped["other calls of the same conversations"] == 14
    assert len(imported.cases) == 2
    for case in imported.cases:
        assert [each["role"] for each in case.input].count("assistant") == 7
        assert "submit" in str(case.metadata["logged"]["reply"])
        assert case.metadata["logged"].keys() >= {"model", "input_tokens", "output_tokens", "latency_ms"}
    assert imported.report.warnings == []
    assert load(json.dumps(jaeger.trace(trace_id))).cases == imported.cases
