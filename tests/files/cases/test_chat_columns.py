import json

import pytest

from tests.files.helpers import json_lines, load, refusal, table, workbook

PARAMS = {
    "tools": [{"name": "find", "parameters": {"type": "object"}}],
    "results": [{"name": "find", "arguments": {"id": 17}, "returns": "packed"}],
    "follow_ups": ["Cancel it, then.", "Thanks"],
    "expected_calls": [{"name": "find"}],
    "order": "listed",
    "extra_calls": "allow",
}
HEADER = ["Input", *(name.replace("_", " ").title() for name in PARAMS)]
CELLS = ["q", *(value.title() if isinstance(value, str) else json.dumps(value) for value in PARAMS.values())]


@pytest.mark.parametrize(
    "data",
    [json_lines({"input": "q", **PARAMS}), table(HEADER, CELLS, separator=";"), workbook(S=[HEADER, CELLS])],
    ids=["jsonl", "csv", "xlsx"],
)
def test_the_columns_become_params(data):
    imported = load(data)
    assert [(case.params, case.metadata) for case in imported.cases] == [(PARAMS, {})]
    assert imported.report.warnings == []


def test_cells_as_people_type_them():
    rows = [["a", "[urgent] Yes, do it", "[]"], ["b", "['x', 'y']", '{"name": "find"}'], ["c", "", ""]]
    assert [case.params for case in load(table(["input", "follow_ups", "expected_calls"], *rows)).cases] == [
        {"follow_ups": ["[urgent] Yes, do it"], "expected_calls": []},
        {"follow_ups": ["x", "y"], "expected_calls": [{"name": "find"}]},
        {},
    ]


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("tools", '[{"name": "find"', "isn't valid JSON"),
        ("tools", "find, cancel", "isn't valid JSON"),
        ("results", "[{'name': 'find', 'returns': 1}]", "isn't valid JSON"),
        ("follow_ups", '["a", "b', "isn't valid JSON"),
        ("order", "strict", "must be any or listed"),
        ("extra_calls", "yes", "must be fail or allow"),
    ],
)
def test_a_malformed_cell_is_refused(column, cell, cause):
    data = table(["input", "expected_calls", column], ["a", "[]", ""], ["b", "[]", cell])
    assert f"row 3: the column '{column}' {cause}" in refusal(data)


def test_other_refusals():
    assert "row 2: the column 'expected_calls' must be a list of objects" in refusal(
        table(["input", "expected_calls"], ["a", ["find"]])
    )
    assert "row 2: the column 'tools' isn't valid" in refusal(
        table(["input", "tools"], ["a", '[{"name": "f"'])
    )
    assert "is blank" in refusal(table(["input", "tools"], ["", PARAMS["tools"]]))


@pytest.mark.parametrize(
    "others",
    [
        {"results": "3 hits", "order": "17", "goal": "Refunds", "tools": "hammer, saw"},
        {"results": [{"name": "Peru", "url": "u"}], "order": "any", "tools": ["search"]},
    ],
)
def test_ordinary_columns_of_those_names_stay_metadata(others):
    case, _ = load(json_lines({"question": "q", "answer": "a", **others}) * 2).cases
    assert (case.params, case.metadata) == ({}, others)
    [case] = load(table(["question", "answer", *others], ["q", "a", *others.values()])).cases
    assert (case.params, case.metadata.keys()) == ({}, others.keys())


def test_a_goal_is_the_users_where_nothing_else_fits():
    assert load("id,goal\n1,Get a refund\n").cases[0].params == {"goal": "Get a refund"}
    assert load(table(["input", "goal", "tools"], ["q", "g", PARAMS["tools"]])).cases[0].params["goal"] == "g"
    assert "name it params.goal" in load("input,goal\nq,g\n").report.warnings[0]
    assert load("goal,label\ng,1\n", input_column="goal").cases[0].params == {}
