"""Rows that aren't what they seem: errors, unnamed filters, ids that start again, figures with units."""

import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.files.results import import_results
from sluicegate.stats import compare
from tests.files.helpers import FIELD, json_lines

THRESHOLD = {"rule": "threshold", "min_cases": 6}


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, **choices):
        (tmp_path / "results").write_text(content)
        return import_results(tmp_path / "results", choices)

    return write_and_read


def sides(name, **choices):
    return [import_results(FIELD / name.format(side), choices).results for side in ("baseline", "candidate")]


def ids(imported):
    return [result["case_id"] for result in imported.results]


def scores(imported):
    return [result["scores"] for result in imported.results]


def test_a_baselines_outages_are_no_win_for_the_candidate():
    old, new = sides("errors_{}.csv")
    assert [result["scores"] for result in old] == [{"task": 1}] * 3 + [{}] * 3
    assert compare(old, new, THRESHOLD).verdict != "approve"
    assert compare(new, new, THRESHOLD).verdict == "approve"


@pytest.mark.parametrize(
    "content",
    [
        "id,score,Error Message\n1,1,\n2,0,timed out\n",
        "id,score,error\n1,1,None\n2,ERROR,timed out\n",
        "id,score,is_error\n1,1,FALSE\n2,0,TRUE\n",
        "id,score,error_code\n1,1,0\n2,0,429\n",
        "id,score,status\n1,1,failed\n2,0,Timeout\n",
        "id,metric,value,exception\n1,task,1,\n2,task,0,KeyError\n",
        '{"id":1,"score":1,"errors":[]}\n{"id":2,"score":0,"errors":[{"code":500}]}',
        '{"id":1,"scores":{"task":1},"error":null}\n{"id":2,"scores":{"task":0},"error":{"message":"x"}}',
    ],
)
def test_a_row_with_an_error_has_no_score(read, content):
    imported = read(content)
    assert scores(imported) == [{"task": 1}, {}]
    assert "Rows with an error, which have no score: 1" in imported.warnings[0]


def test_a_measured_error_is_no_failure(read):
    assert scores(read("id,score,error,errors\n1,1,0.3,1\n2,0,1,0\n")) == [
        {"task": 1, "errors": 1},
        {"task": 0, "errors": 0},
    ]


def test_unnamed_filters_are_chosen_by_number():
    with pytest.raises(InvalidInput, match=r"a row for each filter.*#filter=1.*#filter=2"):
        sides("unnamed_filters_{}.jsonl")
    verdicts = [compare(*sides("unnamed_filters_{}.jsonl", filter=n), THRESHOLD).verdict for n in "12"]
    assert verdicts == ["approve", "block"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,Subject,score\n0,law,1\n0,art,0\n0,law,1\n", ["law/0", "art/0", "law/0"]),
        ("id,task,score\n0,law,1\n0,art,0\n", ["law/0", "art/0"]),
        ("sample_id,task_id,score\n0,7,1\n0,8,0\n", ["7/0", "8/0"]),
        ("subject,dataset,id,score\nx,a,0,1\ny,a,0,1\nx,b,0,1\n", ["x/a/0", "y/a/0", "x/b/0"]),
        ("id,subject,metric,value\n0,law,task,1\n0,art,judge,0\n", ["law/0", "art/0"]),
        ("id,subject,score\n0,law,1\n1,art,0\n0,law,0\n1,,0\n", ["0", "1", "0", "1"]),
        ("id,task\n0,1\n0,0\n", ["0", "0"]),
        ("id,repeat,question,score\n0,0,Hi?,1\n0,1,Hello?,0\n", ["0", "0"]),
        ("id,task_id,trial,reward\na,0,0,1\nb,0,1,0\n", ["0", "0"]),
    ],
)
def test_which_rows_are_repeats(read, content, expected):
    assert ids(read(content)) == expected


def test_other_questions_under_one_id_are_other_cases(read):
    first, second, again = ids(read("id,question,score\n0,a?,1\n0,b?,0\n0,a?,1\n"))
    assert first == again != second
    joined = json_lines(*({"doc_id": 0, "doc": {"q": q}, "filtered_resps": [], "acc": 1} for q in "ab"))
    assert len(set(ids(read(joined)))) == 2


def test_tasks_and_trials():
    assert import_results(FIELD.parent / "missing" / "task_id_results.jsonl").results == [
        {"case_id": "0", "scores": {"reward": 1}},
        {"case_id": "1", "scores": {"reward": 0}},
    ]


@pytest.mark.parametrize(
    ("column", "cells", "name", "values"),
    [
        ("latency_ms", ["1200 ms", "1.5 s", "80"], "latency_ms", [1200, 1500, 80]),
        ("Time (s)", ["1200ms", "2 min"], "Time (s)", [1.2, 120]),
        ("latency", ["1,200 ms", "2 s", "0"], "latency_ms", [1200, 2000, 0]),
        ("latency", ["1.200 ms", "0,5 s"], "latency_ms", [1200, 500]),
        ("cost", ["$0.003", "1.5 USD"], "cost_usd", [0.003, 1.5]),
        ("tokens", ["1,500 tokens", "7"], "tokens", [1500, 7]),
    ],
)
def test_a_figure_with_a_unit_is_a_score(read, column, cells, name, values):
    wide = f"id;{column}\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells))
    long = "id;metric;value\n" + "".join(f"{n};{column};{cell}\n" for n, cell in enumerate(cells))
    assert scores(read(wide)) == scores(read(long)) == [{name: value} for value in values]


@pytest.mark.parametrize("cell", ["4/5", "12 kg", "€3"])
def test_other_figures_are_not_dropped_silently(read, cell):
    [warning] = read(f"id,score,size,note\n1,1,{cell},fine\n").warnings
    assert f"'size' gives no score, since cells such as {cell!r} (row 2)" in warning


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,score,error\n1,0,down\n", "every row has an error.*'down'"),
        ("id,latency\n1,3 s\n2,900\n", "row 3: the score 'latency' is '900', with no unit"),
        ("id,latency\n1,3 s\n2,$4\n", "row 3: '.4' can't be read as ms"),
        ("id;latency\n1;1,200 s\n", "row 2: write '1,200 s' with a decimal point"),
    ],
)
def test_a_refusal_names_the_cause(read, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content)
