"""Spans from each instrumentation, and as each tracing tool saves them."""

import json

import pytest

from sluicegate.files.messages import text_of
from tests.files.helpers import FIELD, PEERS, json_lines, load, refusal, table

RECORDED = FIELD.parents[1] / "recorded"


def spans_of(name):
    return [json.loads(line) for line in (RECORDED / name).read_text().splitlines()]


def outline(message):
    if isinstance(message, str):
        return message
    calls = [json.loads(call["function"]["arguments"])["town"] for call in message.get("tool_calls", ())]
    return calls or text_of(message["content"])


def outlines(imported):
    return [list(map(outline, [*case.input, case.metadata["logged"]["reply"]])) for case in imported.cases]


def trip(question):
    return ["Be brief.", question, ["Oslo", "Rome"], "Sleet", "Sun", "Go to Rome."]


OPEN = ["Be brief.", "Are you open?", "Until ten."]
DRY = ["Be brief.", "Is it dry in Oslo and Rome?", ["Oslo", "Rome"]]
NO_HISTORY = "calls whose earlier messages aren't in the log"


@pytest.mark.parametrize("name", ["openllmetry.jsonl", "openllmetry_numbered.jsonl", "ai_sdk.jsonl"])
def test_openllmetry_and_the_ai_sdk(name):
    imported = load((RECORDED / name).read_bytes())
    assert (outlines(imported), imported.report.warnings) == ([OPEN, trip("Oslo or Rome?")], [])
    case = imported.cases[1]
    assert [each["tool_call_id"] for each in case.input[3:]] == ["call_1", "call_2"]
    assert case.params["tools"][0]["parameters"]["required"] == ["town"]
    tokens = {key: value for key, value in case.metadata["logged"].items() if key.endswith("_tokens")}
    details = {} if name == "ai_sdk.jsonl" else {"cached_tokens": 64, "reasoning_tokens": 20}
    assert tokens == {"input_tokens": 100, "output_tokens": 30} | details


def test_openinferences_responses_calls():
    imported = load(json_lines(*spans_of("openinference_responses.jsonl")))
    assert outlines(imported) == [OPEN, DRY, trip("Oslo or Rome?"), trip("Where is it warmer?")]
    assert imported.report.skipped == {NO_HISTORY: 1, "other calls of the same conversations": 2}
    logged = imported.cases[0].metadata["logged"]
    assert (logged["input_tokens"], logged["cached_tokens"], logged["reasoning_tokens"]) == (100, 64, 20)


def test_without_their_bodies_they_are_read_from_their_messages():
    spans = spans_of("openinference_responses.jsonl")
    for span in spans:
        span["attributes"]["output.value"] = span["attributes"]["output.value"][:200]
    imported = load(json_lines(*spans))
    assert outlines(imported) == [OPEN, DRY, trip("Oslo or Rome?")[:3], trip("Where is it warmer?")]
    assert imported.report.skipped[NO_HISTORY] == 2


def test_results_whose_calls_werent_recorded_give_no_case():
    imported = load(json_lines(*spans_of("openllmetry_responses.jsonl")[:6]))
    assert outlines(imported) == [OPEN, DRY, trip("Oslo or Rome?")[:3], trip("Where is it warmer?")]
    assert imported.report.skipped[NO_HISTORY] == 1


def test_a_span_that_lost_its_first_messages_gives_no_case():
    span = spans_of("openllmetry_numbered.jsonl")[2]
    lost = ("gen_ai.prompt.0", "gen_ai.prompt.1")
    span["attributes"] = {key: value for key, value in span["attributes"].items() if not key.startswith(lost)}
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT: 1" in refusal(json_lines(span))


OTLP = json.loads((PEERS / "genai_baseline.otlp.json").read_text())
OLD_SCOPES = json.loads(
    json.dumps(OTLP["resourceSpans"]).replace("scopeSpans", "instrumentationLibrarySpans")
)
BARE = [span for scope in OTLP["resourceSpans"][0]["scopeSpans"] for span in scope["spans"]]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "saved",
    [{"batches": OTLP["resourceSpans"]}, {"batches": OLD_SCOPES}, {"trace": OTLP}, {"result": OTLP}, BARE],
    ids=["Tempo", "Grafana", "Tempo's v2", "Jaeger's v3", "a list"],
)
def test_otlp_in_other_wrappings(saved, indent):
    assert load(json.dumps(saved, indent=indent)).cases == load(json.dumps(OTLP)).cases


def test_spans_as_the_rows_of_a_table():
    messages = [{"message.role": "user", "message.content": "q"}]
    nested = [{"message": {"role": "assistant", "content": "a"}}]
    row = {
        "context.trace_id": "t",
        "context.span_id": "s",
        "start_time": 1767225600000,
        "end_time": 1767225600900,
    }
    row |= {"attributes.openinference.span.kind": "LLM", "attributes.llm.input_messages": messages}
    row |= {"attributes.llm.output_messages": nested, "attributes.llm.token_count.prompt": 12.0}
    for data in (json_lines(row), table(row, row.values())):
        [case] = load(data).cases
        assert case.input == [{"role": "user", "content": "q"}]
        assert case.metadata["logged"] == {"reply": "a", "input_tokens": 12, "latency_ms": 900}
    assert "calls that failed: 1" in refusal(json_lines(row | {"status_code": "ERROR"}))
