"""One exchange, as each provider's own types spell it, and the shapes that only look like theirs."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.core.errors import InvalidInput
from sluicegate.files.messages import Unreadable, read_chat, read_reply, read_usage
from tests.files.helpers import FIELD, json_lines, load, refusal, table
from tests.files.logs.test_logs import ODD, places

LINES = (FIELD.parents[1] / "recorded" / "shapes.jsonl").read_text().splitlines()
SHAPES = {entry.pop("shape"): entry for entry in map(json.loads, LINES)}
SCHEMA = {"type": "object", "properties": {"town": {"type": "string"}}, "required": ["town"]}
TOOLS = [{"name": "weather", "description": "Today's weather.", "parameters": SCHEMA}]


def weather(town):
    return {"name": "weather", "arguments": json.dumps({"town": town})}


def assert_is_the_request(case):
    system, question, called, result = case.input
    assert system == {"role": "system", "content": "Be brief."}
    assert question == {"role": "user", "content": "Oslo or Rome?"}
    [call] = called["tool_calls"]
    assert (called["role"], call["function"], bool(called.get("content"))) == (
        "assistant",
        weather("Oslo"),
        False,
    )
    assert (result["role"], result["tool_call_id"]) == ("tool", call["id"])
    assert result["content"] in ("Sleet", '{"output": "Sleet"}')


def chat_column(request):
    return next(name for name in ("messages", "contents", "input") if name in request)


SAVED = {
    "request and response": lambda asked, said: (json_lines({"request": asked, "response": said}), {}),
    "cells": lambda asked, said: (table(["request", "response"], [asked, said]), {}),
    "beside the chat": lambda asked, said: (json_lines(asked | {"output": said}), {"logged": True}),
    "named columns": lambda asked, said: (
        table([*asked, "said"], [*asked.values(), said]),
        {"input_column": chat_column(asked), "logged_column": "said"},
    ),
    "whole bodies": lambda asked, said: (
        json_lines({"input": asked, "said": said}),
        {"logged_column": "said"},
    ),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_case(shape, form):
    data, options = SAVED[form](SHAPES[shape]["request"], SHAPES[shape]["response"])
    imported = load(data, **options)
    [case] = imported.cases
    assert_is_the_request(case)
    assert (case.params, case.target, imported.report.warnings) == ({"tools": TOOLS}, None, [])
    logged = case.metadata["logged"]
    reply = logged.pop("reply")
    assert (reply["content"], [call["function"] for call in reply["tool_calls"]]) == (
        "Now Rome.",
        [weather("Rome")],
    )
    expected = {"model": "m", "input_tokens": 100, "output_tokens": 30, "cached_tokens": 40}
    expected |= {} if "gemini" in shape else {"cache_write_tokens": 10}
    assert logged == expected | ({"latency_ms": 800} if shape == "bedrock" else {"reasoning_tokens": 20})


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if "SDK" not in shape])
def test_a_case_file_may_hold_any_shape(shape):
    request = SHAPES[shape]["request"]
    [case] = load(json_lines(request | {"expected": "Rome"}), input_column=chat_column(request)).cases
    assert_is_the_request(case)
    assert case.target == "Rome"
    assert "weather" in str(case.params["tools"][0])


@pytest.mark.parametrize(
    "reply",
    [
        {"choices": ["tea", "coffee"]},
        {"choices": [{"text": "tea"}]},
        {"candidates": [{"name": "Ann", "content": "A good fit"}]},
        {"output": [{"type": "fruit"}]},
        {"output": {"message": "done"}},
        {"role": "model", "name": "Kate"},
        {"type": "tool", "name": "hammer"},
        {"type": "message", "content": "Hi", "model": "T", "usage": {"hours": 3}},
        {"error": "no such order"},
        {"response": "yes"},
        {"messages": ["a", "b"]},
        [{"text": "a"}, {"text": "b"}],
        [{"role": "admin", "name": "Bo"}],
        [{"role": "editor", "content": "Cut it."}],
        [["a", "b"]],
        [],
        "[1] See the note",
        "{broken",
    ],
    ids=str,
)
def test_a_reply_that_is_merely_json_stays_as_it_is(reply):
    text = reply if isinstance(reply, str) else json.dumps(reply)
    for data in (json_lines({"input": "q", "said": reply}), table(["input", "said"], ["q", text])):
        assert load(data, logged_column="said").cases[0].metadata["logged"] == {"reply": text}


def test_a_servers_body_in_an_unknown_shape_is_refused():
    entry = {"request": {"messages": [{"role": "user", "content": "q"}]}, "response": {"result": "yes"}}
    assert "the response {'result': 'yes'} is in no shape that is known" in refusal(json_lines(entry))
    imported = load(json_lines(entry), input_column="request", logged_column="response.result")
    assert imported.cases[0].metadata["logged"] == {"reply": "yes"}


@pytest.mark.parametrize(
    "response",
    [
        {"object": "chat.completion.chunk", "choices": [{"delta": {"content": "ye"}}]},
        {"object": "response", "output": [{"type": "computer_call", "call_id": "c"}]},
        {"object": "response", "output": "yes"},
        {"object": "response", "status": "failed", "output": []},
        {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
        {"promptFeedback": {"blockReason": "SAFETY"}},
        {"candidates": [{"finishReason": "SAFETY"}]},
        {"generation": "yes", "usage": {"input_tokens": 3}},
        [{"candidates": [{"content": {"parts": [{"text": piece}]}}]} for piece in "ye"],
        [{"role": "user", "content": "q"}, {"role": "assistant", "content": "yes"}],
        json.dumps(SHAPES["anthropic"]["response"])[:-9],
        str(SHAPES["openai chat"]["response"]),
        str(SHAPES["bedrock"]["response"]),
        "ChatCompletion(id='r', choices=[Choice(finish_reason='stop')])",
        "content='yes' additional_kwargs={} response_metadata={}",
        'data: {"id":"r","choices":[{"delta":{"content":"yes"}}]}',
    ],
    ids=lambda response: str(response)[:40],
)
def test_a_providers_object_that_cant_be_read_is_never_a_reply(response):
    row = {"input": "q", "said": response}
    assert "the log has no call to make a case of" in refusal(json_lines(row), logged_column="said")
    imported = load(json_lines(row, {"input": "r", "said": "no"}), logged_column="said")
    assert ([case.input for case in imported.cases], sum(imported.report.skipped.values())) == (["r"], 1)


def item(text, **more):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
        **more,
    }


@pytest.mark.parametrize(
    "response",
    [
        [item("yes")],
        {"output": [item("Let me see.", phase="commentary"), item("yes", phase="final_answer")]},
        {"object": "response", "output": [{"type": "web_search_call", "id": "w"}, item("yes")]},
        [
            {"type": "thinking", "thinking": "Hm."},
            {"type": "text", "text": "y"},
            {"type": "text", "text": "es"},
        ],
        {"role": "model", "parts": [{"text": "yes"}]},
        {"object": "text_completion", "choices": [{"text": "yes"}]},
        {"generations": [[{"text": "yes", "generation_info": None}]]},
        {"messages": [{"type": "human", "content": "q"}, {"type": "ai", "content": "yes"}]},
        {"model": "m", "message": {"role": "assistant", "content": "yes"}, "done": True},
        {"model": "m", "response": "yes", "done": True},
    ],
    ids=lambda response: str(response)[:40],
)
def test_other_spellings_of_a_reply(response):
    assert load(json_lines({"input": "q", "said": response}), logged_column="said").cases[0].metadata == {
        "logged": {"reply": "yes"} | ({"model": "m"} if "done" in response else {})
    }


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "a+/b"}},
        {"type": "input_image", "image_url": "data:image/png;base64,a+/b"},
        {"inline_data": {"mime_type": "image/png", "data": "a-_b"}},
        {"image": {"format": "png", "source": {"bytes": "a+/b"}}},
        {"type": "image", "base64": "a+/b", "mime_type": "image/png"},
        {"type": "file", "mediaType": "image/png", "data": "a+/b"},
    ],
)
def test_images(part):
    [message] = read_chat([{"role": "user", "content": [part]}])
    assert message["content"] == [{"type": "image_url", "image_url": {"url": "data:image/png;base64,a+/b"}}]


@pytest.mark.parametrize(
    "part",
    [
        {"type": "document", "source": {"type": "base64", "data": "x"}},
        {"type": "input_image", "file_id": "file-1"},
        {"fileData": {"mimeType": "image/png", "fileUri": "gs://bucket/a.png"}},
        {"inlineData": {"mimeType": "audio/wav", "data": "x"}},
        {"video": {"format": "mp4"}},
    ],
)
def test_a_part_that_cant_be_sent_again_is_never_dropped(part):
    chat = [{"role": "user", "content": [{"type": "text", "text": "What is this?"}, part]}]
    assert "line 1: a message has" in refusal(json_lines({"messages": chat, "expected": "a"}))
    data = json_lines({"messages": chat, "response": "a"})
    assert "calls with media that can't be sent again: 1" in refusal(data, logged=True)


def test_results_without_ids_go_to_their_calls():
    calls = [{"functionCall": {"name": name}} for name in ("a", "b", "a")]
    results = [{"functionResponse": {"name": name, "response": {}}} for name in ("b", "a", "a")]
    called, *answered = read_chat([{"role": "model", "parts": calls}, {"role": "user", "parts": results}])
    ids = [call["id"] for call in called["tool_calls"]]
    assert len(set(ids)) == 3
    assert [each["tool_call_id"] for each in answered] == [ids[1], ids[0], ids[2]]


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (
            {"prompt_tokens": 100, "cache_read_input_tokens": 40, "completion_tokens": 5},
            (100, 5, 40, None, None),
        ),
        ({"input_tokens": 100, "cache_read_input_tokens": 40, "output_tokens": 5}, (140, 5, 40, None, None)),
        (
            {"inputTokens": 6, "cachedInputTokens": 40, "outputTokens": 5, "totalTokens": 11},
            (46, 5, 40, None, None),
        ),
        ({"prompt_tokens": 9, "prompt_cache_hit_tokens": 0, "completion_tokens": 5}, (9, 5, 0, None, None)),
        ({"prompt_tokens": 9, "completion_tokens": 5, "reasoning_tokens": 90}, (9, 95, None, None, 90)),
        ({"promptTokenCount": 9, "candidatesTokenCount": 5}, (9, 5, 0, None, 0)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, (None,) * 5),
        ({"Input Tokens": "1,300", "Output Tokens": "12 tokens"}, (1300, 12, None, None, None)),
    ],
)
def test_usage(usage, expected):
    assert read_usage(usage, {}) == expected


@settings(derandomize=True, max_examples=250, deadline=None)
@given(st.sampled_from(sorted(SHAPES)), st.sampled_from(sorted(SAVED)), st.integers(0, 10**6), ODD)
def test_an_odd_value_anywhere_is_read_or_refused(shape, form, where, value):
    entry = json.loads(json.dumps(SHAPES[shape]))
    found = [*places(entry["request"]), *places(entry["response"])]
    holder, key = found[where % len(found)]
    holder[key] = value
    data, options = SAVED[form](entry["request"], entry["response"])
    for text, chosen in ((data, options), (json.dumps(entry["request"]), {})):
        try:
            cases = load(text.encode(errors="replace"), **chosen).cases
        except InvalidInput as error:
            assert "\n" not in str(error)
        else:
            assert all(case.model_dump_json() for case in cases)
    try:
        reply = read_reply(entry["response"])
    except Unreadable:
        return
    assert reply is None or reply["role"] == "assistant"
