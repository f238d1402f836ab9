"""Any input gives a result or an `InvalidInput`, and what is written comes back."""

import csv
import io
import json
from contextlib import suppress

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.files.records.documents import read_document
from sluicegate.files.results import read_results
from tests.files.helpers import load, pairs

seeded = settings(derandomize=True, deadline=None, max_examples=150)

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\x00"), max_size=8)
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | TEXT
VALUES = st.recursive(
    SCALARS | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=4,
)
WILD = VALUES | st.sampled_from([float("nan"), 10**30, "\x00\ud800", "PASS", "a", True, {"input_text": "x"}])
NAMES = [
    "id",
    "input",
    "Question",
    "target",
    "tags",
    "params",
    "params.a",
    "metadata",
    "score",
    "scores",
    "cases",
]
PIECES = [
    *NAMES,
    *',;\t|"\n\r{}[]:#&*!\\\x00\ufeffé1',
    ": ",
    "- ",
    "\n  ",
    "sep=",
    "---\n",
    "<<",
    "&a ",
    "*a",
]
ENCODINGS = st.sampled_from(["utf-8", "utf-16", "utf-16-be", "cp1252"])
FILES = st.one_of(
    st.binary(max_size=200),
    st.builds(
        lambda start, pieces, encoding: (start + "".join(pieces)).encode(encoding, "replace"),
        st.sampled_from(["", "id,input,score\n", "- input: ", '{"input":']),
        st.lists(st.sampled_from(PIECES), max_size=25),
        ENCODINGS,
    ),
    st.lists(st.dictionaries(st.sampled_from(NAMES), WILD, max_size=4), max_size=3).map(
        lambda rows: "\n".join(map(json.dumps, rows)).encode()
    ),
)


def assert_storable(imported):
    ids = [case.id for case in imported.cases]
    assert all(ids)
    assert len(set(ids)) == len(ids) == imported.report.kept > 0
    dumped = [case.model_dump() for case in imported.cases]
    assert orjson.loads(orjson.dumps(dumped)) == dumped
    assert imported.report.model_dump_json()


@settings(seeded, max_examples=500)
@given(FILES, st.sampled_from(["auto", "auto", "auto", "csv", "tsv", "xlsx", "json", "yaml", "audit"]))
def test_any_case_file(data, given_format):
    with suppress(InvalidInput):
        assert_storable(load(data, format=given_format))


@pytest.mark.parametrize("reader", [read_document, read_results])
@seeded
@given(data=FILES)
def test_any_document_or_results_file(tmp_path_factory, reader, data):
    path = tmp_path_factory.getbasetemp() / "any-file"
    path.write_bytes(data)
    with suppress(InvalidInput):
        value = reader(path)
        assert orjson.loads(orjson.dumps(value)) == value


LOG_KEYS = [
    "stage_id",
    "input",
    "output",
    "state_snapshot",
    "is_complete",
    "verdict",
    "error",
    "episode_reward",
]
ENTRIES = st.fixed_dictionaries(
    {"pipeline_id": st.sampled_from(["a", "b"]) | WILD}, optional=dict.fromkeys(LOG_KEYS, WILD)
)


@seeded
@given(st.lists(ENTRIES.map(lambda entry: json.dumps(entry).encode()) | st.binary(max_size=20), max_size=6))
def test_any_audit_log_keeps_its_sound_pipeline(lines):
    sound = [
        b'{"pipeline_id": "sound", "stage_id": "s", "input": "in"}',
        b'{"pipeline_id": "sound", "is_complete": true, "verdict": "PASS"}',
    ]
    imported = load(b"\n".join([sound[0], *lines, sound[1]]), min_cases=1, all_verdicts=True)
    assert_storable(imported)
    assert (imported.cases[0].id, imported.cases[0].input) == ("sound", "in")


OBJECTS = st.dictionaries(TEXT | st.sampled_from(NAMES), VALUES, max_size=2)
CASES = st.builds(
    Case,
    id=TEXT.filter(bool),
    input=VALUES,
    target=VALUES,
    params=OBJECTS,
    tags=st.lists(TEXT, max_size=2),
    metadata=OBJECTS,
)


@seeded
@given(st.lists(CASES, min_size=1, max_size=3, unique_by=lambda case: case.id), st.booleans())
def test_exported_cases_come_back_exactly(cases, sparse):
    text = "".join(case.model_dump_json(exclude_defaults=sparse) + "\n" for case in cases)
    assert repr(load(text).cases) == repr(cases)


CELLS = st.text('ab1é ,;\t|"\n:#-{', min_size=1, max_size=8).map(str.strip).filter(bool)


@seeded
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_written_cells_come_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("input", "target"), *rows])
    assert pairs(text.getvalue()) == rows
