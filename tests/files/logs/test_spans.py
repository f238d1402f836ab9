"""Spans as real instrumentation wrote them: five calls in three conversations."""

import gzip
import json

import pytest

from tests.files.helpers import PEERS, json_lines, load, refusal

FILES = ["genai_baseline.otlp.json", "genai_baseline.spans.jsonl", "openinference_baseline.otlp.json"]
CALL = {"id": "call_1", "type": "function"}


def printed():
    return [json.loads(line) for line in (PEERS / FILES[1]).read_text().splitlines()]


def replies(imported):
    return [case.metadata["logged"]["reply"] for case in imported.cases]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("logged", [False, True])
def test_five_calls_give_three_cases(name, logged):
    imported = load((PEERS / name).read_bytes(), logged=logged)
    assert replies(imported) == ["Canberra", "It is 4 degrees in Oslo.", "Ottawa"]
    assert imported.report.skipped == {
        "spans that aren't model calls": 3,
        "other calls of the same conversations": 2,
    }
    assert (imported.report.format, imported.report.kept, imported.report.warnings) == ("log", 3, [])
    capital, weather, session = imported.cases
    assert {case.target for case in imported.cases} == {None}
    assert capital.input == [
        {"role": "system", "content": "Reply with one word."},
        {"role": "user", "content": "What is the capital of Australia?"},
    ]
    logged = capital.metadata["logged"]
    assert 10 < logged.pop("latency_ms") < 30
    assert logged == {"reply": "Canberra", "model": "baseline", "input_tokens": 12, "output_tokens": 4}
    function = {"name": "get_weather", "arguments": '{"city": "Oslo"}'}
    assert weather.input[1:] == [
        {"role": "assistant", "content": None, "tool_calls": [CALL | {"function": function}]},
        {"role": "tool", "content": '{"celsius": 4}', "tool_call_id": "call_1"},
    ]
    assert [tool["name"] for tool in weather.params.get("tools", [])] == ["get_weather"] * ("openinf" in name)
    assert (session.id, len(session.input)) == ("session-1", 3)


SAVED = {
    "as the console indents them": lambda spans: "".join(json.dumps(s, indent=4) + "\n" for s in spans),
    "among an app's output": lambda spans: "".join(f"INFO up\n{json.dumps(s, indent=4)}\n" for s in spans),
    "as an array": lambda spans: json.dumps(spans, indent=2),
    "gzipped": lambda spans: gzip.compress(json_lines(*spans).encode()),
    "newest first": lambda spans: json_lines(*reversed(spans)),
}


@pytest.mark.parametrize("form", SAVED)
def test_spans_however_they_are_saved(form):
    cases = load(SAVED[form](printed())).cases
    assert sorted(cases, key=lambda c: c.id) == sorted(load(json_lines(*printed())).cases, key=lambda c: c.id)


def test_a_collectors_file_has_a_batch_on_each_line():
    [resource] = json.loads((PEERS / FILES[0]).read_text())["resourceSpans"]
    spans = [span for scope in resource["scopeSpans"] for span in scope["spans"]]
    batches = [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for span in spans]
    assert load(json_lines(*batches)).cases == load((PEERS / FILES[0]).read_bytes()).cases


def test_traces_with_no_conversation_id_are_joined_by_their_messages():
    spans = printed()
    for span in spans:
        span["attributes"].pop("gen_ai.conversation.id", None)
    assert replies(load(json_lines(*spans))) == ["Canberra", "It is 4 degrees in Oslo.", "Ottawa"]


def test_after_a_failed_call_the_one_before_stands_with_its_tool_calls():
    spans = printed()
    [last] = [span for span in spans if "4 degrees" in str(span)]
    last["status"] = {"status_code": "ERROR"}
    imported = load(json_lines(*spans))
    assert imported.report.skipped["calls that failed"] == 1
    assert replies(imported)[1]["tool_calls"][0]["function"]["name"] == "get_weather"


def test_spans_without_content_name_the_setting():
    spans = printed()
    for span in spans:
        span["attributes"] = {k: v for k, v in span["attributes"].items() if not k.endswith("messages")}
    message = refusal(json_lines(*spans))
    assert "spans without content: 5" in message
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY" in message
    hidden = (PEERS / FILES[2]).read_text().replace('"Canberra"', '"__REDACTED__"')
    assert load(hidden).report.skipped["spans without content"] == 1


def test_instructions_tools_and_images():
    span = printed()[0]
    parts = [{"type": "text", "content": "Where?"}, {"type": "uri", "modality": "image", "uri": "data:,x"}]
    span["attributes"] |= {
        "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
        "gen_ai.input.messages": [{"role": "user", "parts": parts}],
        "gen_ai.tool.definitions": json.dumps([{"type": "function", "name": "look"}, {"type": "web_search"}]),
    }
    [case] = load(json_lines(span)).cases
    assert case.params == {"tools": [{"name": "look"}]}
    assert case.input[0] == {"role": "system", "content": "Be brief."}
    assert case.input[1]["content"][1] == {"type": "image_url", "image_url": {"url": "data:,x"}}
    parts[1]["modality"] = "audio"
    assert "media that can't be sent again: 1" in refusal(json_lines(span))
