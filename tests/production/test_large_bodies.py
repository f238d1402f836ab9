"""Bodies that are checked piece by piece."""

import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.core.errors import InvalidInput
from sluicegate.specs.requests import GateSpec, RunSpec
from sluicegate_api import large_bodies
from sluicegate_api.bodies import _parse, _parse_large

CASE = {"input": 'Is "é" \\ a letter, [or] {not}? 😀', "target": 1.5}
RESULTS = [{"case_id": f"c{n}", "scores": {"task": 1}} for n in range(5000)]


def run(**fields):
    return {"agent": "scripted/careful", **fields}


@pytest.fixture(scope="module")
def api(cluster):
    return cluster.start_api()


@pytest.mark.parametrize(
    ("path", "body", "field", "detail"),
    [
        ("/runs", run(cases=[1] * 150_000), "cases.0", "must be an object; also cases.1: must be an object"),
        ("/runs", run(cases=[CASE] * 5000 + [{"imput": 1}]), "cases.5000.imput", "did you mean 'input'"),
        ("/runs", run(cases=[CASE, {"tags": ["t"] * 50_000 + [1]}]), "cases.1.tags.50000", "valid string"),
        ("/runs", run(cases=[{}] * 200_001), "cases", "at most 200,000 items"),
        ("/runs", run(kases=[CASE] * 5000), "kases", "did you mean 'cases'"),
        ("/runs", run(**{f"k{n}": n for n in range(50_000)}), "k0", "also k2: unknown field"),
        ("/runs", {"cases": [CASE] * 5000}, "agent", "is required"),
        ("/runs", [CASE] * 5000, None, "body: must be an object"),
        ("/runs", run(cases=[CASE] * 5000, suite="s"), None, "give `cases` or `suite`, not both"),
        ("/suites", {"name": "x" * 100_000, "cases": [CASE]}, "name", "at most 100 characters"),
        (
            "/gates",
            {"baseline": {"name": "old", "results": [*RESULTS, {"scores": {"task": 1}}]}},
            "baseline.results.5000.case_id",
            "is required",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_first_mistakes_are_named_where_they_are(api, path, body, field, detail):
    reply = api.post(path, json=body)
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert detail in reply.json()["detail"]


@pytest.mark.parametrize(
    ("ending", "detail"),
    [
        ("", "expected a value at byte"),
        ("{},]}", "expected a value at byte"),
        ("{}}}", "expected ',' or ']' at byte"),
        ("{}]} x", "expected nothing more at byte"),
        ('{"input": "cut', "expected '\"' at byte"),
        ('{"input": NaN}]}', "NaN isn't a finite number"),
        ("[" * 100_000, "nested more than 64 deep"),
    ],
    ids=lambda value: value[:12],
)
def test_broken_json_is_named(api, ending, detail):
    reply = api.post("/runs", content='{"agent": "m", "cases": [' + "{}, " * 30_000 + ending)
    assert (reply.status_code, detail in reply.json()["detail"]) == (422, True), reply.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_right_body_is_stored_whole(api, encoding):
    cases = [CASE | {"id": "é" * 190 + str(n)} for n in range(500)] + [{"input": '😀\\"' * 40_000}]
    text = json.dumps({"name": encoding, "cases": cases}, ensure_ascii=False, indent=1)
    assert api.post("/suites", content=text.encode(encoding)).json()["case_count"] == 501


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@settings(max_examples=60)
@given(st.lists(VALUES, min_size=1, max_size=4), st.integers(1, 200), st.sampled_from([None, 1]))
def test_no_size_of_piece_refuses_a_right_body(values, size, indent):
    body = {
        "cases": [{"input": value, "tags": ["a", "b"]} for value in values],
        "scorers": [{"name": "lenient", "extract": "(.*)", "type": "match"}],
        "baseline": {"name": "old", "results": RESULTS[:3]},
        "candidate": {"params": {"stop": ["a", "b"]}, "model": "m"},
        "environment": {"options": {"a": values}, "name": "answer"},
        "policy": {"signals": [{"score": "style", "advisory": True}, {"score": "task"}]},
    }
    raw = bytearray(json.dumps(body, ensure_ascii=False, indent=indent).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(large_bodies, "PIECE_BYTES", size)
        assert _parse_large(raw, GateSpec) == _parse(raw)


def test_a_mistake_at_the_very_end_is_found_without_holding_the_rest():
    raw = bytearray(json.dumps({"cases": [{"input": [{}] * 200}] * 2500, "agnet": "m"}).encode())
    tracemalloc.start()
    try:
        with pytest.raises(InvalidInput, match="did you mean 'agent'"):
            _parse_large(raw, RunSpec)
        assert tracemalloc.get_traced_memory()[1] < 5 * len(raw)
    finally:
        tracemalloc.stop()
