"""Chats, requests and tables as logs."""

import gzip
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.core.episode.templates import template_fields
from sluicegate.core.errors import InvalidInput
from sluicegate.files import limits
from sluicegate.files.cases import read_cases
from sluicegate.files.options import ImportOptions
from tests.files.helpers import FIELD, PEERS, json_lines, load, parquet, refusal, table, workbook

CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id": 17}'}}
TOOL = {"name": "find", "description": "Finds an order.", "parameters": {"type": "object"}}


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def exchange(*texts, model="old", **more):
    *asked, said = chat(*texts)
    usage = {"prompt_tokens": 12, "completion_tokens": 4}
    response = {"model": model, "choices": [{"message": said}], "usage": usage}
    return {"request": {"model": "alias", "messages": asked}, "response": response, **more}


def replies(content, **options):
    return [case.metadata["logged"]["reply"] for case in load(content, **options).cases]


def test_a_chats_last_reply_is_the_target_or_the_logged_reply_and_never_both():
    data = (FIELD / "chat_last_assistant.jsonl").read_bytes()
    plain, logged = load(data), load(data, logged=True)
    assert [case.input for case in logged.cases] == [case.input for case in plain.cases]
    assert (plain.cases[0].target, plain.cases[0].metadata) == ("Canberra", {})
    assert (logged.cases[0].target, logged.cases[0].metadata) == (
        None,
        {"logged": {"reply": "Canberra"}},
    )
    assert logged.report.warnings == []
    assert "can't be both" in refusal(data, logged=True, target_column="messages[-1].content")
    assert "can't be both" in refusal(json_lines(exchange("q", "a")), target_column="response.choices[0]")


def test_a_logged_chat_keeps_its_id_tags_target_and_tools():
    called = {"role": "assistant", "content": None, "tool_calls": [CALL]}
    entry = {
        "id": "t1",
        "messages": [*chat("q"), called | {"weight": 1}],
        "tools": [{"type": "function", "function": TOOL}],
        "tags": ["vip"],
        "expected": "shipped",
        "label": "thumbs up",
    }
    [case] = load(json_lines(entry), logged=True).cases
    assert (case.id, case.input, case.target, case.tags) == ("t1", chat("q"), "shipped", ["vip"])
    assert case.params == {"tools": [TOOL]}
    assert case.metadata == {"label": "thumbs up", "logged": {"reply": called}}


def test_an_exported_suite_comes_back_as_it_was():
    cases = load(json_lines(exchange("q", "a", "r", "b"))).cases
    exported = "".join(case.model_dump_json() + "\n" for case in cases)
    assert load(exported).cases == load(exported, logged=True).cases == cases


def test_sharegpt():
    turns = [
        ("human", "Where is 17?"),
        ("function_call", '{"name": "find", "arguments": {"id": 17}}'),
        ("observation", "packed"),
        ("gpt", "It is packed."),
    ]
    entry = {"system": "Be brief.", "tools": json.dumps([TOOL])}
    data = json.dumps(
        [entry | {"conversations": [{"from": who, "value": text} for who, text in turns]}], indent=1
    )
    [plain], [logged] = load(data).cases, load(data, logged=True).cases
    assert (plain.target, "logged" in plain.metadata) == ("It is packed.", False)
    assert (logged.target, logged.metadata["logged"]) == (None, {"reply": "It is packed."})
    assert plain.input == logged.input
    assert [each["role"] for each in logged.input] == ["system", "user", "assistant", "tool"]
    assert logged.input[2]["tool_calls"] == [CALL | {"id": logged.input[3]["tool_call_id"]}]
    assert logged.params == {"tools": [TOOL]}


ENTRIES = [exchange("Où?", "Ici", latency_ms=80, headers={"authorization": "secret"}), exchange("q", "a")]
SAVED = {
    "lines": json_lines(*ENTRIES),
    "UTF-16": json_lines(*ENTRIES).encode("utf-16"),
    "gzip": gzip.compress(json_lines(*ENTRIES).encode()),
    "array": json.dumps(ENTRIES),
    "under a key": json.dumps({"data": ENTRIES}, indent=2),
    "parquet": parquet(ENTRIES),
    "bodies": json_lines(*(e | {key: {"body": e[key]} for key in ("request", "response")} for e in ENTRIES)),
    "cells": table(
        ["Request", "Response", "Latency (ms)"],
        *([e["request"], e["response"], e.get("latency_ms", "")] for e in ENTRIES),
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_requests_and_responses(form):
    first, second = load(SAVED[form]).cases
    assert (first.id, first.input, first.target, second.input) == ("entry-1", chat("Où?"), None, chat("q"))
    assert first.metadata == {
        "logged": {"reply": "Ici", "model": "old", "input_tokens": 12, "output_tokens": 4, "latency_ms": 80}
    }


def with_system(entry, text):
    entry["request"]["messages"].insert(0, {"role": "system", "content": text})
    return entry


@pytest.mark.parametrize(
    ("entries", "kept"),
    [
        ([exchange("q", "a"), exchange("q", "a", "r", "b"), exchange("q", "a", "r", "b", "s", "c")], ["c"]),
        ([exchange("q", "a", "r", "b", "s", "c"), exchange("q", "a")], ["c"]),
        ([exchange("q", "a"), exchange("q", "again")], ["again"]),
        ([exchange("q", "a"), exchange("q", "again"), exchange("q", "again", "r", "b")], ["b"]),
        ([with_system(exchange("q", "a"), "9:00"), with_system(exchange("q", "a", "r", "b"), "9:01")], ["b"]),
        ([exchange("q", "a", session_id=1), exchange("r", "b", metadata={"session_id": 1})], ["b"]),
        ([exchange("r", "b", thread_id="t", time=2), exchange("q", "a", thread_id="t", time=1)], ["b"]),
        ([exchange("q", "a", session_id=1), exchange("q", "b", session_id=2)], ["a", "b"]),
        ([exchange("Hi", "Hello", "q", "a"), exchange("Hi", "Hello", "r", "b")], ["a", "b"]),
        (
            [with_system(exchange("Sum up", "a"), "one"), with_system(exchange("Sum up", "b"), "two")],
            ["a", "b"],
        ),
    ],
)
def test_one_conversation_gives_one_case(entries, kept):
    assert replies(json_lines(*entries)) == kept
    assert sum(load(json_lines(*entries)).report.skipped.values()) == len(entries) - len(kept)


def test_what_is_skipped_is_counted_by_cause():
    failed = exchange("f", "a") | {"response": {"error": {"message": "down"}}}
    odd = exchange("o", "a") | {"request": {"messages": [{"role": "user"}, 7]}}
    embedding = {"request": {"input": "e"}, "response": {"data": []}}
    entries = [
        exchange("q", "a"),
        failed,
        exchange("g", "a", status_code=500),
        exchange("e", " "),
        odd,
        embedding,
    ]
    assert load(json_lines(*entries) + '\n{"request": {"mess').report.skipped == {
        "calls that failed": 2,
        "calls without a reply": 1,
        "calls that can't be read": 1,
        "entries that aren't chat completions": 1,
        "unreadable lines": 1,
    }


def test_several_models_are_refused_with_the_choices(tmp_path):
    data = json_lines(exchange("q", "a", model="org/big"), exchange("q", "a", "r", "b", model="small"))
    (path := tmp_path / "log.jsonl").write_text(data)
    with pytest.raises(InvalidInput, match=f"choose one: '{path}#model=org/big' or '{path}#model=small'"):
        read_cases(path)
    chosen = read_cases(tmp_path / "log.jsonl#model=org/big")
    assert [case.metadata["logged"]["reply"] for case in chosen.cases] == ["a"]
    assert chosen.report.skipped == {"calls of other models": 1}
    assert "choose one: model=org/big or model=small" in refusal(data)
    assert replies(data, model="small") == ["b"]
    assert "there is no model 'tiny'" in refusal(data, model="tiny")
    assert "names no model" in refusal("input\nq\n", model="small")


def test_a_sample_follows_the_seed_and_not_the_order():
    entries = [exchange(f"q{n}", f"a{n}", session_id=n) for n in range(100)]
    sample = replies(json_lines(*entries), max_cases=10)
    assert replies(json_lines(*reversed(entries)), max_cases=10) == sample[::-1]
    assert replies(json_lines(*entries), max_cases=10, seed=1) != sample
    assert load(json_lines(*entries), max_cases=10).report.skipped == {"cases not in the sample": 90}
    assert "found 100 usable cases" in refusal(json_lines(*entries), min_cases=101)


def test_a_log_is_streamed_and_only_its_cases_are_limited(tmp_path, monkeypatch):
    (path := tmp_path / "log").write_text(json_lines(*(exchange(f"{n:10000}", "a") for n in range(2000))))
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", limits.MIB)
    read_cases(path, ImportOptions(max_cases=1))
    tracemalloc.start()
    try:
        assert read_cases(path, ImportOptions(max_cases=20)).report.kept == 20
        assert tracemalloc.get_traced_memory()[1] < 3 * limits.MIB
    finally:
        tracemalloc.stop()
    with pytest.raises(InvalidInput, match="take fewer with `max_cases`"):
        read_cases(path)
    monkeypatch.setattr(limits, "MAX_CASES", 10)
    with pytest.raises(InvalidInput, match="2,000 conversations, above the limit of 10"):
        read_cases(path)


ROWS = [
    ["Session ID", "Question", "Output", "Model", "Completion tokens", "context"],
    ["s1", "Capital of Kenya?", "Nairobi", "old", "3", "c1"],
    ["s1", "And of Canada?", "Ottawa", "old", "2", "c2"],
    ["s2", "Capital of Peru?", "", "old", "", "c3"],
]


@pytest.mark.parametrize("data", [table(*ROWS), table(["My log"], *ROWS, separator=";"), workbook(S=ROWS)])
def test_a_table_gives_each_conversations_first_message(data):
    imported = load(data, logged_column="output")
    [case] = imported.cases
    assert (case.id, case.input, case.target) == ("s1", "Capital of Kenya?", None)
    assert case.metadata["logged"] == {"reply": "Nairobi", "model": "old", "output_tokens": 3}
    assert case.metadata["context"] == "c1"
    assert "Output" not in case.metadata
    assert imported.report.columns == {"input": "Question", "logged": "Output"}
    assert imported.report.skipped["calls without a reply"] == 1


def test_numbers_and_times_that_cant_be_read_are_warned_of():
    data = "input;r;time;input_tokens;latency_ms\nq;a;13/02/2026;1.300;80,5\n"
    imported = load(data, logged_column="r")
    assert imported.cases[0].metadata["logged"] == {"reply": "a", "latency_ms": 80.5}
    assert [warning.split(" can't")[0] for warning in imported.report.warnings] == [
        "Values of input_tokens such as '1.300'",
        "Values of time such as '13/02/2026'",
    ]


def test_a_request_whose_text_was_left_out_gives_no_case():
    assert "calls without an input: 1" in refusal(json_lines(exchange(None, "a")))


def test_a_tables_reply_is_never_its_target():
    data = "question,answer,reply\nq,a,b\nq,c,c\n"
    assert [case.target for case in load(data, logged_column="reply").cases] == ["a", "c"]
    assert [case.target for case in load(data, logged_column="answer").cases] == [None, None]
    assert "can't be both" in refusal(data, logged_column="reply", target_column="Reply")
    assert "`logged_column`, among 'question', 'answer', 'reply'" in refusal(data, logged=True)
    assert "no column 'said'" in refusal(data, logged_column="said")
    assert "same as its logged" in load("input,target,r\nq,a,a\n", logged_column="r").report.warnings[0]
    [case] = load('{"input": "q", "out": {"text": "a"}}', logged_column="out.text").cases
    assert case.metadata == {"logged": {"reply": "a"}}


@pytest.mark.parametrize(
    "field", ["{logged}", "{logged.reply}", "{{ metadata.logged.reply }}", "{metadata.logged}"]
)
def test_a_template_cant_name_the_logged_reply(field):
    with pytest.raises(InvalidInput, match="would see the logged reply"):
        template_fields("{input} " + field)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


SPAN = (PEERS / "genai_baseline.spans.jsonl").read_text().splitlines()[0]
ODD = st.sampled_from(
    [None, True, -1, 1e308, 10**30, "", "[", "\x00\ud800", "x" * 300, [], [None], {}, {"a": []}]
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(
        [
            json.dumps(exchange("q", "a", id=1, model="m", tags=["t"], usage={"input_tokens": 1}, time=1)),
            json.dumps(
                {"messages": [*chat("q"), {"role": "assistant", "tool_calls": [CALL]}], "tools": [TOOL]}
            ),
            json.dumps({"conversations": [{"from": "human", "value": "q"}, {"from": "gpt", "value": "a"}]}),
            SPAN,
            (PEERS / "openinference_baseline.otlp.json").read_text(),
        ]
    ),
    st.integers(0, 10**6),
    ODD,
)
def test_an_odd_value_anywhere_is_read_skipped_or_refused(text, where, value):
    entry = json.loads(text)
    found = list(places(entry))
    holder, key = found[where % len(found)]
    holder[key] = value
    try:
        cases = load(json.dumps(entry) + "\n", logged=True).cases
    except InvalidInput as error:
        assert "\n" not in str(error)
    else:
        assert all(json.loads(case.model_dump_json())["metadata"]["logged"]["reply"] for case in cases)
