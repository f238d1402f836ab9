"""Case files as other tools and public datasets write them."""

import json

import pytest

from sluicegate.matching.matches import Extraction, match_answer
from tests.files.helpers import FIELD, load, pairs, refusal, workbook

CAPITALS = ["Canberra", "Ottawa", "Nairobi"]
MMLU = ["question,A,B,C,D,answer"]


def field(name, **options):
    return load((FIELD / name).read_bytes(), name, **options)


def cell(text, column="answer"):
    return f'question,{column}\nq,"{text.replace(chr(34), chr(34) * 2)}"\n'


@pytest.mark.parametrize(
    ("name", "options", "targets"),
    [
        ("ragas_reference.csv", {}, CAPITALS),
        ("ragas_reference.csv", {"target_column": "answer"}, ["Sydney", "Toronto", "Nairobi"]),
        ("chat_last_assistant.jsonl", {}, CAPITALS),
        ("nested_doc.jsonl", {"input_column": "doc.question", "target_column": "doc.answer"}, CAPITALS),
        ("langfuse_items.csv", {}, CAPITALS),
        ("cases.csv.gz", {}, CAPITALS),
        ("promptfoo_expected.csv", {}, [*CAPITALS, "lima"]),
        ("squad_answers.jsonl", {}, [["nine", "pier nine"], ["Tuesdays", "on Tuesdays"], ["green"]]),
        (
            "list_cell_json.csv",
            {},
            [["Netherlands", "Holland"], ["New York", "NYC"], ["Ivory Coast", "Côte d'Ivoire"]],
        ),
        ("choices_list.jsonl", {}, ["B", "A", "D"]),
        ("choices_index.jsonl", {}, [1, 0, 3]),
        ("context_column.csv", {}, ["nine", "Tuesdays", "green"]),
        ("mmlu_headerless.csv", {"columns": MMLU}, ["B", "A", "D"]),
        ("mmlu_headerless_quoted.csv", {"columns": MMLU}, ["B", "D", "A"]),
        ("tags_case.csv", {}, [*CAPITALS, "Lima"]),
    ],
)
def test_each_file_gives_its_targets(name, options, targets):
    assert [case.target for case in field(name, **options).cases] == targets


@pytest.mark.parametrize("column", ["reference", "Ground Truth", "ground_truths"])
def test_a_reference_beside_an_answer_is_the_target(column):
    imported = load(f"question,Answer,{column}\nq,old,right\n")
    assert (imported.cases[0].target, imported.cases[0].metadata) == ("right", {"Answer": "old"})
    assert f"The target is {column!r}; 'Answer'" in imported.report.warnings[0]


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("""['a b', "it's", 'c\\'d',]""", ["a b", "it's", "c'd"]),
        ("['a'\n 'b']", ["a", "b"]),
        ('["four", 4]', ["four", 4]),
        (r"['\d', 'caf\xe9']", [r"\d", "café"]),
        ("[0, 1]", "[0, 1]"),
        ("[]", "[]"),
        ("[sic]", "[sic]"),
        ('[{"a": 1}]', '[{"a": 1}]'),
        ('{"text": ["a", "a", "b"], "answer_start": [1, 1, 2]}', ["a", "b"]),
        ("{'text': array(['a]'], dtype=object), 'answer_start': array([3], dtype=int32)}", ["a]"]),
        ("{'answer_start': [], 'text': []}", None),
        ('{"text": ["a"]}', '{"text": ["a"]}'),
    ],
)
def test_what_a_target_cell_stands_for(text, target):
    assert pairs(cell(text)) == [("q", target)]


@pytest.mark.parametrize(
    ("reply", "match", "right"),
    [("b", "exact", 1), ('["a", "b"]', "exact", 1), ('["a","b"]', "json", 1), ('"b"', "json", 0)],
)
def test_a_list_cell_is_alternatives_except_under_json(reply, match, right):
    for text in ('["a", "b"]', "['a', 'b']"):
        [(_, target)] = pairs(cell(text))
        assert match_answer(reply, target, match, Extraction()).value == right


def test_either_reading_of_a_list_is_reported():
    assert "read as alternatives: 1" in load(cell("['a']")).report.warnings[0]
    assert "kept as one answer" in load(cell("[1, 2]")).report.warnings[0]


def test_options_and_passages_are_in_the_metadata():
    metals = ["Iron", "Mercury", "Copper", "Zinc"]
    assert field("choices_index.jsonl").cases[0].metadata["choices"] == metals
    assert load(cell(str(metals), "choices")).cases[0].metadata == {"choices": metals}
    assert field("mmlu_headerless.csv", columns=MMLU).cases[0].metadata == dict(
        zip("ABCD", metals, strict=True)
    )
    assert field("context_column.csv").cases[2].metadata["context"].endswith("green last spring.")
    nested = json.dumps({"doc": {"question": "q", "choices": metals}})
    assert load(nested, input_column="doc.question").cases[0].metadata["choices"] == metals


def test_a_last_assistant_message_is_not_sent():
    user, reply = {"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}
    assert [m["role"] for m in field("chat_last_assistant.jsonl").cases[0].input] == ["system", "user"]
    assert pairs(cell(json.dumps([user, reply]), "messages"), input_column="messages") == [([user], "a")]
    parts = reply | {"content": [{"type": "text", "text": "a"}]}
    assert pairs(json.dumps({"input": [user, reply, user, parts]})) == [([user, reply, user], "a")]
    assert pairs(json.dumps({"messages": [user, reply | {"tool_calls": [{}]}]})) == [([user], None)]
    assert pairs(json.dumps({"messages": [user, reply], "target": "t"})) == [([user, reply], "t")]
    shared = f"- messages: &chat {json.dumps([user, reply])}\n- Messages: *chat\n"
    assert pairs(shared) == [([user], "a")] * 2
    assert "is blank" in refusal(json.dumps({"messages": [reply]}))


def test_paths_in_the_column_options():
    assert "such as 'doc.question'" in refusal((FIELD / "nested_doc.jsonl").read_bytes())
    assert "such as 'doc.answer'" in field("nested_doc.jsonl", input_column="doc.question").report.warnings[0]
    table = cell('{"Key": 7, "gold": [{"text": "a"}]}', "doc")
    [case] = load(table, id_column="doc.key", target_column="doc.gold[0].text").cases
    assert (case.id, case.input, case.target) == ("7", "q", "a")
    assert pairs('{"a.b": "flat", "a": {"b": "nested"}}', input_column="a.b") == [("flat", None)]
    assert "no column 'doc.x' for the target" in refusal(table, target_column="doc.x")
    assert "line 2: the input ('a.b') is blank" in refusal('{"a": {"b": 1}}\n{"a": 2}', input_column="a.b")


def test_a_title_above_a_table_with_no_header_is_no_case():
    imported = load("Biology,,\n\nq,x,a\n", columns=["input,note,target"])
    assert [case.input for case in imported.cases] == ["q"]
    assert imported.report.skipped == {"title rows": 1}


def test_langfuse_items():
    imported = field("langfuse_items.csv")
    assert [case.input for case in imported.cases] == [
        "What is the capital of Australia?",
        {"question": "What is the capital of Canada?"},
        [{"role": "user", "content": "What is the capital of Kenya?"}],
    ]
    assert imported.report.skipped == {"archived items": 1}
    assert pairs('input,expected_output,status\n"""q""",a,archived\n') == [('"q"', "a")]


def test_promptfoos_comparisons_are_kept_and_reported():
    imported = field("promptfoo_expected.csv")
    assert [case.metadata["expected_match"] for case in imported.cases] == ["exact"] * 2 + ["contains"] * 2
    assert "`exact` (cases: 2) and `contains` (cases: 2)" in imported.report.warnings[0]
    scores = [
        match_answer(f"It is {case.target}.", case.target, "exact", Extraction(), case.metadata).value
        for case in imported.cases
    ]
    assert scores == [0, 0, 1, 1]
    assert pairs(cell("contains-any: a, b", "__expected")) == [("q", ["a", "b"])]
    assert pairs("question,__expected1,__expected2\nq,,Note: a\nr,python,\n") == [
        ("q", "Note: a"),
        ("r", "python"),
    ]
    other = load(cell("contains: a", "expected"))
    assert other.cases[0].target == "contains: a" and "name the column __expected" in other.report.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "not-contains: a",
        "contains-all: a,b",
        "regex: a",
        "is-json",
        "similar(0.8): a",
        "llm-rubric: kind",
        "fn:1",
    ],
)
def test_another_comparison_is_refused_by_name(text):
    name = text.partition(":")[0].partition("(")[0]
    assert f"row 2: the comparison {name!r}" in refusal(cell(text, "__expected"))


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("question,__expected1,__expected2\nq,a,b\n", {}, "row 2: a case has one target"),
        ("question,__expected\nq,equals: {{city}}\n", {}, "a file or a variable"),
        (
            (FIELD / "mmlu_headerless.csv").read_text(),
            {},
            f"missing; name every column in order, as in `columns: [{MMLU[0]}]`",
        ),
        ((FIELD / "mmlu_headerless_quoted.csv").read_text(), {}, "the header seems to be missing"),
        (
            "Which is a keyboard?,input,output,both,neither,A\nAnd this?,a,b,c,d,B\n",
            {},
            "header seems to be missing",
        ),
        ("Which?,a,a,b,c,A\n", {}, "if the header is missing"),
        ("q,a,b\n", {"columns": ["input", "target"]}, "row 1 has 3 cells, but the header (`columns`) has 2"),
        ("q,a\n", {"columns": ["input,x,target"]}, "row 1 has 2 cells, but `columns` names 3"),
        ("question,answer\nq,a\n", {"columns": ["input,target"]}, "row 1 looks like a header"),
        ('{"input": "q"}', {"columns": ["input"]}, "only a table can lack a header"),
    ],
)
def test_a_refusal_names_the_cause(content, options, cause):
    assert cause in refusal(content, **options)


@pytest.mark.parametrize(
    "content",
    [
        "Note: a, b, c;x\n",
        "Note: a, b, c\tx\n",
        "Input;Target\nNote: a, b, c;x\n",
        workbook(S=[["Note: a, b, c", "x"]]),
    ],
    ids=["semicolons", "tabs", "the same header", "workbook"],
)
def test_a_given_header_fits_any_table(content):
    assert pairs(content, columns=["input", "target"]) == [("Note: a, b, c", "x")]
