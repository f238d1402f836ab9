"""Case files whose question, options or expected answer are spread over several fields."""

import json
from collections import Counter

import pytest

from sluicegate.matching.choices import choices_in
from tests.files.helpers import FIELD, json_lines, load, pairs, refusal, table

MISSING = FIELD.parent / "missing"
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Largest US city?"}]


@pytest.mark.parametrize("column", [None, "instruction", "input"])
def test_an_instruction_is_sent_with_its_input(column):
    content = (FIELD / "instruction_and_input.jsonl").read_bytes()
    assert pairs(content, input_column=column) == [("Translate into French.\n\nGood day", "Bonjour")]


@pytest.mark.parametrize(
    ("content", "inputs"),
    [
        ("Instruction,Query,answer\nAdd.,1 2,3\nSay hi.,,hi\n", ["Add.\n\n1 2", "Say hi."]),
        ("instruction,input,output,text\nAdd.,1 2,3,Add. 1 2 3\n", ["Add.\n\n1 2"]),
        ("metadata.instruction,input,output\nAdd.,1 2,3\n", ["1 2"]),
    ],
)
def test_other_spellings_of_an_instruction(content, inputs):
    assert [asked for asked, _ in pairs(content)] == inputs


def test_an_instruction_beside_a_logged_reply():
    [case] = load("instruction,input,output\nAdd.,1 2,3\n", logged_column="output").cases
    assert "Add.\\n\\n1 2" in json.dumps(case.input)


def test_a_second_prompt_column_is_named():
    [warning] = load("prompt,text,label\nRate it.,Dull.,bad\n").report.warnings
    assert "'text' (row 2) isn't sent" in warning and "{metadata.text}" in warning


@pytest.mark.parametrize("column", [None, "turns"])
def test_turns_are_a_first_message_and_follow_ups(column):
    cases = load((FIELD / "turns_list.jsonl").read_bytes(), input_column=column).cases
    assert [(case.input, case.params, case.target) for case in cases] == [
        ("Name a prime above 10.", {"follow_ups": ["Now double it."]}, "22"),
        ("Name the first month.", {"follow_ups": ["And the next?"]}, "February"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        table(["Turns", "Reference"], [["a", "b"], ["x", "y"]]),
        json_lines({"turns": ["a", "b"], "reference": ["x", "y"]}),
        json_lines({"turns": [{"content": "a"}, {"content": "b"}], "answer": "y"}),
        json_lines({"questions": ["a", "b"], "answers": ["x", "y"], "story": "s"}),
    ],
)
def test_other_spellings_of_turns(content):
    [case] = load(content).cases
    assert (case.input, case.params, case.target) == ("a", {"follow_ups": ["b"]}, "y")


def test_texts_of_unknown_speakers_are_refused():
    assert "without saying who speaks" in refusal(json_lines({"messages": ["Hi", "Hello"], "answer": "a"}))


def test_one_line_is_one_case():
    assert pairs((FIELD / "one_line.jsonl").read_bytes()) == [(CHAT, ["New York", "NYC"])]
    assert pairs(json_lines({"question": "q", "answer": "a", "examples": [{"question": "e"}]})) == [
        ("q", "a")
    ]


def test_a_table_stored_by_column_still_is_one():
    assert pairs(json_lines({"input": [CHAT, CHAT], "ideal": ["a", "b"]})) == [(CHAT, "a"), (CHAT, "b")]
    assert pairs(json_lines({"questions": ["p", "q"], "answers": ["a", "b"]})) == [("p", "a"), ("q", "b")]


def test_a_doubtful_code_page_is_refused_with_the_word_that_tells():
    content = (FIELD / "romanian_cp1250.csv").read_bytes()
    message = refusal(content)
    assert "'apã' in cp1252" in message and "'apă' in cp1250" in message and "set `encoding`" in message
    assert pairs(content, encoding="cp1250") == [("Ce bem când ne e sete?", "apă")]


def right_and_others(case):
    choices = choices_in(case.metadata)
    return choices.texts[choices.named_by(case.target)], sorted(choices.texts)


@pytest.mark.parametrize(
    "content",
    [
        (MISSING / "right_and_wrong_columns.csv").read_text(),
        "question,distractor1,distractor2,distractor3,correct_answer\nq,salt,wax,oak,tin\n",
        "Question,Right answer,Wrong A,Wrong B,Wrong C,Wrong D\nq,tin,salt,wax,oak,\n",
        json_lines({"question": "q", "correct_answer": "tin", "incorrect_answers": ["salt", "wax", "oak"]}),
    ],
)
def test_right_and_wrong_answers_are_options(content):
    assert right_and_others(load(content).cases[0]) == ("tin", ["oak", "salt", "tin", "wax"])


def test_the_options_order_follows_the_seed_and_the_case():
    def positions(rows, **options):
        cases = load("question,answer,wrong 1,wrong 2,wrong 3\n" + "".join(rows), **options).cases
        assert {right_and_others(case)[0] for case in cases} == {"2"}
        return {case.input: case.metadata["choices"].index("2") for case in cases}

    rows = [f"q{n},2,0,1,3\n" for n in range(200)]
    assert positions(rows) == positions(reversed(rows)) != positions(rows, seed=1)
    assert sorted(Counter(positions(rows).values()).values())[-4] > 30


@pytest.mark.parametrize(
    ("content", "target", "match"),
    [
        ((MISSING / "tests_with_asserts.yaml").read_text(), "Santiago", "contains"),
        ("tests:\n- vars: {q: Q}\n  assert: [{type: equals, value: 4}]\n", 4, "exact"),
        ("- vars: {q: Q}\n  assert: [{type: contains-any, value: ['a, b', c]}]\n", ["a, b", "c"], "contains"),
        ("defaultTest: {assert: [{type: equals, value: a}]}\ntests: [{vars: {q: Q}}]\n", "a", "exact"),
    ],
)
def test_promptfoos_tests(content, target, match):
    [case] = load(content).cases
    assert case.input in ("Q", "What is the capital of Chile?")
    assert (case.target, case.metadata) == (target, {"expected_match": match})


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("vars: {q: Q}, assert: [{type: llm-rubric, value: kind}]", "the comparison 'llm-rubric'"),
        ("vars: {q: Q}, assert: [{type: equals, value: a}, {type: is-json}]", "asserts 'equals', 'is-json'"),
        ("vars: {q: Q}, assert: [{type: equals, value: a, transform: output.x}]", "`transform`"),
        ("vars: {q: Q}, assert: [{type: equals}]", "needs one value"),
        ("vars: {q: Q}, assert: equals", "assert must be a list"),
        ("vars: {q: 'file://q.txt'}", "refers to a file"),
        ("vars: {q: [a, b]}", "a test of each value"),
    ],
)
def test_a_promptfoo_test_that_cant_be_a_case_is_refused(test, cause):
    assert cause in refusal(f"- {{{test}}}\n")


@pytest.mark.parametrize("index", ["", "Unnamed: 0"])
def test_a_saved_index_doesnt_tell_copies_apart(index):
    assert [case.metadata for case in load(f"{index},question,answer\n0,q,a\n1,q,a\n").cases] == [{}, {}]
