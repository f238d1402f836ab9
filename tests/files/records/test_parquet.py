import datetime
import gzip
import sys

import pyarrow
import pytest

from sluicegate.files import limits
from sluicegate.files.results import read_results
from tests.files.helpers import json_lines, load, parquet, refusal

CALL = {"role": "assistant", "tool_calls": [{"id": "c"}]}
ROWS = [
    {
        "id": n,
        "input": [{"role": "user", "content": f"q{n}é"}, CALL],
        "target": "007",
        "tags": ["a"] * (n % 2),
    }
    for n in range(600)
]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"row_group_size": 7, "compression": "zstd"},
        {"use_dictionary": False},
        {"use_dictionary": False, "column_encoding": {"target": "DELTA_BYTE_ARRAY"}},
    ],
)
def test_parquet_reads_as_json_lines_do(options):
    imported = load(parquet(ROWS, **options))
    assert (imported.cases, imported.report.format) == (load(json_lines(*ROWS)).cases, "parquet")


def test_values_that_json_lacks():
    row = {"input": b"q", "day": datetime.date(2024, 2, 1), "weight": float("nan")}
    [case] = load(gzip.compress(parquet([row]))).cases
    assert (case.input, case.metadata) == ("q", {"day": "2024-02-01", "weight": None})


def test_results_with_a_missing_score(tmp_path):
    (tmp_path / "r").write_bytes(parquet([{"id": 1, "score": 0.5}, {"id": 2, "score": None}]))
    assert [result["scores"] for result in read_results(tmp_path / "r")] == [{"task": 0.5}, {}]


@pytest.mark.parametrize("nested", [False, True])
def test_a_text_that_is_repeated_past_the_limit_is_refused_before_it_is_written_out(nested):
    texts = pyarrow.DictionaryArray.from_arrays([0] * 5000, ["x" * limits.MIB])
    column = pyarrow.ListArray.from_arrays([0, 5000], texts) if nested else texts
    data = parquet(pyarrow.table({"input": column}), store_schema=False, dictionary_pagesize_limit=2**30)
    assert "unpacks to more than the limit of 128 MiB" in refusal(data)
    assert pyarrow.default_memory_pool().max_memory() < 100 * limits.MIB


def test_damage_and_a_missing_extra(monkeypatch):
    data = parquet(ROWS)
    assert "not a readable Parquet file" in refusal(data[:-50])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install 'sluicegate[parquet]'" in refusal(data)


@pytest.mark.parametrize(
    ("column", "target"),
    [
        (pyarrow.array([0.1], "float32"), 0.1),
        (pyarrow.array(["2024-03-01"]).cast("timestamp[s]"), "2024-03-01"),
    ],
)
def test_a_target_is_what_was_typed(column, target):
    assert load(parquet(pyarrow.table({"input": ["q"], "target": column}))).cases[0].target == target
