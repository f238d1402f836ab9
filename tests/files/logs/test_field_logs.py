"""Logs whose reply, input or tokens are easily mistaken."""

import json

import pytest

from tests.files.helpers import FIELD, json_lines, load, refusal, table
from tests.files.logs.test_logs import chat, exchange, replies, with_system


def field(name, **options):
    return load((FIELD / name).read_bytes(), **options)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("reply_responses.jsonl", {"logged_column": "output"}, ["yes"]),
        ("reply_gemini.jsonl", {"logged_column": "output"}, ["no"]),
        ("reply_beside_history.jsonl", {"logged": True}, ["Booked for four.", "Until ten."]),
        ("side_call.jsonl", {}, ["Open Settings, then Security.", "PIN reset"]),
        ("spans_numbered_prompt.jsonl", {}, ["Until ten."]),
        ("spans_ai_sdk.jsonl", {}, ["Until ten."]),
        ("../missing/spans_flat.json", {}, ["Until ten."]),
        ("../missing/spans_jaeger.json", {}, ["Until ten."]),
    ],
)
def test_replies(name, options, expected):
    assert replies((FIELD / name).read_bytes(), **options) == expected


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("tokens_cache_apart.jsonl", {"logged": True}, (9006, 30, 9000)),
        ("tokens_reasoning_in_total.jsonl", {}, (10, 905, None)),
        ("tokens_cached_cost.jsonl", {"target_column": "expected"}, (10000, 10, 9600)),
    ],
)
def test_tokens(name, options, expected):
    logged = field(name, **options).cases[0].metadata["logged"]
    assert (logged["input_tokens"], logged["output_tokens"], logged.get("cached_tokens")) == expected


def test_anthropics_call_system_text_and_schema_are_kept():
    [case] = field("anthropic_tool_use.jsonl", logged=True).cases
    assert case.input == [{"role": "system", "content": "Answer in French."}, *chat("Weather in Oslo?")]
    assert case.params["tools"][0]["parameters"]["required"] == ["town"]
    [call] = case.metadata["logged"]["reply"]["tool_calls"]
    assert call["function"] == {"name": "weather", "arguments": '{"town": "Oslo"}'}


def test_the_items_of_the_responses_api_are_kept():
    [case] = field("responses_items.jsonl", logged_column="output").cases
    assert case.input[1]["tool_calls"][0]["id"] == "c1"
    assert case.input[2] == {"role": "tool", "content": "Sleet all day", "tool_call_id": "c1"}


def test_a_chat_with_parts_ends_with_its_target():
    [case] = field("chat_with_parts.jsonl").cases
    assert (case.input, case.target) == (chat("Capital of Peru?"), "Lima")


def test_a_chat_that_ends_with_its_question_is_not_cut_back():
    turns = [{"from": who, "value": text} for who, text in (("human", "q"), ("gpt", "a"), ("human", "r"))]
    data = json_lines({"conversations": turns, "expected": "b"})
    assert "`input_column`" in refusal(data)
    assert load(data, input_column="conversations").cases[0].input == chat("q", "a", "r")


def test_an_earlier_turn_is_not_taken_for_a_reply_that_stands_elsewhere():
    entry = {"id": 1, "messages": chat("q", "a", "Thanks")}
    assert replies(json_lines(entry), logged=True) == ["a"]
    for other in ({"bot_said": "b"}, {"metadata": {"bot_said": "b"}}):
        message = refusal(json_lines(entry | other), logged=True)
        assert "`logged_column`" in message
        assert "'bot_said' may answer" in message
    assert "calls without a reply: 1" in refusal(json_lines(entry | {"response": None}), logged=True)
    assert replies(json_lines({"messages": chat("q", "a"), "response": "a"}), logged=True) == ["a"]
    assert "'response' differs" in refusal(
        json_lines({"messages": chat("q", "a"), "response": "b"}), logged=True
    )


def test_a_side_call_never_stands_for_its_conversation():
    def session(n):
        title = exchange(f"Write a short title for this chat: q{n}", f"title {n}", session_id=n)
        return [
            exchange(f"q{n}", "a", session_id=n),
            exchange(f"q{n}", "a", "r", f"b{n}", session_id=n),
            title,
        ]

    imported = load(json_lines(*session(1), *session(2)))
    assert {case.id: case.metadata["logged"]["reply"] for case in imported.cases} == {
        "1": "b1",
        "1-call-2": "title 1",
        "2": "b2",
        "2-call-2": "title 2",
    }
    assert "as for a title: 2" in imported.report.warnings[0]
    same_words = [with_system(exchange("q", said, session_id=1), said) for said in ("Answer.", "Name it.")]
    assert replies(json_lines(*same_words)) == ["Answer.", "Name it."]


def test_calls_from_one_prompt_are_still_one_case():
    steps = [exchange(f"Solve this step by step. So far: {n}", str(n), trace_id="t") for n in range(5)]
    assert replies(json_lines(*steps)) == ["4"]
    timed = [with_system(exchange(*texts, trace_id="t"), f"9:0{len(texts)}") for texts in ("qa", "qarb")]
    assert replies(json_lines(*timed)) == ["b"]


def responded(number, asked, previous=None, **more):
    output = [{"type": "message", "role": "assistant", "content": f"a{number}"}]
    request = {"input": asked, "instructions": f"rule {number}", "previous_response_id": previous, **more}
    return {"request": request, "response": {"id": f"r{number}", "object": "response", "output": output}}


def test_a_call_gets_the_messages_that_its_provider_remembered():
    entries = [responded(3, "q3", "r2"), responded(1, "q1"), responded(2, "q2", "r1")]
    lost = [responded(5, "q5", "r4"), responded(6, "q6", "r5"), responded(7, "q7", "r7")]
    lost += [responded(8, "q8", conversation="conv_1"), responded(9, "q9", prompt={"id": "pmpt_1"})]
    imported = load(json_lines(*entries, *lost))
    [case] = imported.cases
    assert case.input == [{"role": "system", "content": "rule 3"}, *chat("q1", "a1", "q2", "a2", "q3")]
    assert imported.report.skipped == {
        "calls whose earlier messages aren't in the log": 5,
        "other calls of the same conversations": 2,
    }
    rows = [entry["request"] | {"output": entry["response"]} for entry in entries]
    assert load(json_lines(*rows), logged_column="output").cases[0].input == case.input
    assert "needs the calls before it in the same file" in refusal(json_lines(*lost))


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("latency_ms", "1200 ms"),
        ("latency_ms", "1.2s"),
        ("latency_ms", "1,200"),
        ("Latency (s)", "1,2"),
        ("latency", "1.2 s"),
    ],
)
def test_a_latency_may_have_its_unit(column, cell):
    imported = load(table(["input", "r", column], ["q", "a", cell]), logged_column="r")
    assert (imported.cases[0].metadata["logged"]["latency_ms"], imported.report.warnings) == (1200, [])


def test_a_latency_without_any_unit_is_not_guessed():
    imported = load(json.dumps({"input": "q", "r": "a", "latency": 1.2}), logged_column="r")
    assert imported.cases[0].metadata["logged"] == {"reply": "a"}
    assert "a duration with its unit" in imported.report.warnings[0]


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.5}, 0.5),
        ({"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2.5),
        ({"cost": 0.5, "is_byok": True}, None),
        ({}, None),
    ],
)
def test_only_the_providers_own_cost_is_kept(usage, cost):
    entry = exchange("q", "a", cost_usd=9, usage={"cost": 9})
    entry["response"]["usage"] |= usage
    assert load(json_lines(entry)).cases[0].metadata["logged"].get("cost_usd") == cost


def test_fields_that_only_share_a_requests_names_are_kept():
    row = {"messages": chat("q"), "said": "a", "instructions": "Grade on tone.", "tools": "hammer"}
    [case] = load(json_lines(row), logged_column="said").cases
    assert case.input == chat("q")
    assert (case.metadata["instructions"], case.metadata["tools"]) == ("Grade on tone.", "hammer")
    tools = [{"name": "find", "returns": "packed"}]
    assert load(json_lines(row | {"tools": tools}), logged_column="said").cases[0].params == {"tools": tools}
