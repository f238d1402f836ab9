import io
import json

import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.files import limits
from sluicegate.files.cases import read_cases
from sluicegate.files.options import ImportOptions
from tests.files.helpers import load, pairs, refusal
from tests.support.programs import public_data

CLEAN = 'question,answer\n"Où, à Zürich?",café\n"Say ""hi""\ntwice",007\n'
EXPECTED = [("Où, à Zürich?", "café"), ('Say "hi"\ntwice', "007")]
OBJECTS = [{"question": question, "answer": answer} for question, answer in EXPECTED]
LINES = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in OBJECTS)
YAML = '- question: Où, à Zürich?\n  answer: café\n- question: |-\n    Say "hi"\n    twice\n  answer: 007\n'
FRENCH = [
    "Quelle est la capitale de la Grèce ?",
    "Le colis est arrivé abîmé.",
    "Combien coûte la livraison ?",
    "Je voudrais être remboursé.",
    "À quelle époque a été créée la société et où était son siège ?",
]


def separated(separator):
    return CLEAN.replace(",a", f"{separator}a").replace('",', f'"{separator}')


def test_gsm8k_imports_with_no_options():
    imported = read_cases(public_data("gsm8k_test.jsonl"))
    assert [case.id for case in imported.cases] == [str(number) for number in range(1, 1320)]
    assert imported.cases[0].target.endswith("#### 18")
    assert imported.report.columns == {"input": "question", "target": "answer"}
    assert imported.report.warnings == []


@pytest.mark.parametrize("text", [CLEAN, separated("\t"), LINES, YAML], ids=["csv", "tsv", "jsonl", "yaml"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "mac_roman", "cp850"],
)
def test_every_encoding_and_line_end(text, line_end, encoding):
    more = [] if encoding.startswith("utf") else FRENCH * 4
    row = {"q": "{}" + text[8] + "oui\n", "{": '{{"question": "{}", "answer": "oui"}}\n'}
    text += "".join(map(row.get(text[0], "- question: {}\n  answer: oui\n").format, more))
    data = text.replace("\n", line_end).encode(encoding)
    found = pairs(data, encoding="cp850" if encoding == "cp850" else None)
    assert found == EXPECTED + [(question, "oui") for question in more]


SAVED = {
    "semicolons": separated(";"),
    "bars": separated("|"),
    "spaces after commas": separated(", "),
    "sep line": "sep=;\n" + separated(";"),
    "capitals": CLEAN.replace("question,answer", " QUESTION ,Expected Output"),
    "title": "My cases,\n,\n" + CLEAN,
    "title that looks like YAML": "Exported: today\n\n" + CLEAN,
    "title that looks like JSON": "[Draft] cases\n" + CLEAN,
    "title that is a column name": "Questions\n" + CLEAN,
    "export details": "Prompt,v2\nBy,me\n\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("café\n", "café\n\n,\n  \n") + ",\n,\n",
    "empty last columns": 'question,answer,,\n"Où, à Zürich?",café,,\n"Say ""hi""\ntwice",007,,\n',
    "two files joined": CLEAN.replace("café\n", "café\n\ufeffquestion,answer\n"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "array": json.dumps(OBJECTS, indent=2),
    "wrapped array": json.dumps({"version": 1, "cases": OBJECTS}),
    "indented objects": "\n".join(json.dumps(item, indent=2) for item in OBJECTS),
    "comments and blank lines": "// mine\n\n" + LINES.replace("}\n", "},\n \n"),
    "keys in mixed case": LINES.replace('"question"', '"Question"', 1),
    "columns of lists": json.dumps({key: [item[key] for item in OBJECTS] for key in OBJECTS[0]}),
    "pandas": json.dumps({key: {n: item[key] for n, item in enumerate(OBJECTS)} for key in OBJECTS[0]}),
    "wrapped YAML": "# mine\ncases:\n" + YAML,
}


@pytest.mark.parametrize("filename", ["cases.csv", "cases.json", "cases.xlsx", "cases.yaml"])
@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_under_any_extension(form, filename):
    cases = load(SAVED[form], filename).cases
    assert [(case.input, case.target, case.metadata) for case in cases] == [(*pair, {}) for pair in EXPECTED]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("It’s “fine” – 5 € …", "cp1252"),
        ("The café charges £20 for a table.", "cp1252"),
        ("L’été à Paris", "mac_roman"),
        ("Příliš žluťoučký kůň úpěl", "cp1250"),
        ("Какая столица России и где она находится?", "cp1251"),
        ("日本の首都はどこですか？", "cp932"),
        ("中国的首都是哪里？", "gb18030"),
        ("한국의 수도는 어디입니까?", "cp949"),
    ],
)
def test_a_guessed_encoding_is_reported(text, encoding):
    imported = load(("question,answer\n" + f"{text},a\n" * 10).encode(encoding))
    assert imported.cases[0].input == text
    assert f"read as {encoding}" in imported.report.warnings[0]


@pytest.mark.parametrize(
    ("text", "encoding"), [("Да", "cp1251"), ("başkenti ığ", "cp1254"), ("Größe der Straße: Äpfel", "cp850")]
)
def test_an_encoding_that_is_hard_to_tell_is_named_and_can_be_set(text, encoding):
    data = f"question,answer\n{text},a\n".encode(encoding)
    assert "set `encoding`" in (load(data).report.warnings[0] if text == "Да" else refusal(data))
    assert "line 2: the text isn't valid utf-8" in refusal(data, encoding="utf-8")
    assert pairs(data, encoding=encoding) == [(text, "a")]


def test_two_encodings_in_one_file_are_refused():
    data = "question,answer\ncafé,a\n".encode() + "thé,b\n".encode("cp1252") * 200
    assert "line 2 is UTF-8 and line 3 isn't" in refusal(data)
    assert "line 3" in refusal(data, encoding="utf-8")


@pytest.mark.parametrize("last", ["é", "<meta charset=cp1251> é", "\x1b$B é", "+AGE- ~{ é", "\x1b[0m"])
def test_valid_utf8_is_read_as_utf8_however_late_it_shows(last):
    imported = load(f"question,answer\n{'a' * 300_000},b\n{last},c\n")
    assert (imported.cases[1].input, imported.report.warnings) == (last, [])


def test_a_200_kb_cell_with_line_ends():
    cell = "  a line, of text\n" * 12_000
    assert pairs(f'\ufeffinput,target\n\n"{cell}",a\n\nb,c\n') == [(cell, "a"), ("b", "c")]


def test_targets_are_kept_as_they_are():
    assert [t for _, t in pairs("input,target\na,0\nb,false\nc,007\nd,NA\n")] == ["0", "false", "007", "NA"]
    for text in (
        '{"input":"a","target":0}\n{"input":"b","target":false}\n{"input":"c","target":"007"}',
        "- {input: a, target: 0}\n- {input: b, target: false}\n- {input: c, target: 007}",
    ):
        assert repr([target for _, target in pairs(text)]) == "[0, False, '007']"


def test_template_syntax_in_an_input_is_unchanged():
    assert pairs("input,target\n{# x {{ y }} {target},secret\n") == [("{# x {{ y }} {target}", "secret")]


def test_quotes_in_a_tsv_written_without_quoting():
    assert pairs('input\ttarget\n"Hi" she said\ta\n5" nails\tb\n') == [
        ('"Hi" she said', "a"),
        ('5" nails', "b"),
    ]


def test_group_names_above_the_header():
    assert pairs("Input,Expected,\nquestion,answer,topic\na,b,c\n") == [("a", "b")]


def test_a_markdown_table():
    assert pairs("| Question | Answer |\n|---|:-:|\n| a, b | c |\n") == [("a, b", "c")]


def test_unstorable_text_is_replaced():
    assert pairs('{"input": "a\\u0000b\\ud800", "target": NaN}') == [("a\ufffdb\ufffd", None)]


def test_a_missing_or_blank_target_is_a_warning():
    imported = load("question,Reply\na,b\n")
    assert imported.cases[0].metadata == {"Reply": "b"}
    assert "No target column among 'question', 'Reply'" in imported.report.warnings[0]
    assert load("question,answer\na,b\nc,\n").report.warnings == [
        "Cases with no target: 1, starting at row 3."
    ]


def test_a_decimal_comma_in_a_target_is_pointed_out():
    assert "'1234,5' (row 2)" in load("question;answer\na;1234,5\n").report.warnings[0]


def test_columns_can_be_chosen():
    text = "Title\nKey,Frage,input,Antwort\nk,a,b,c\n"
    imported = load(text, input_column="frage", target_column="Antwort", id_column="KEY")
    assert imported.cases[0].model_dump(exclude_defaults=True) == {
        "id": "k", "input": "a", "target": "c", "metadata": {"input": "b"},
    }  # fmt: skip
    assert imported.report.skipped == {"rows above the header": 1}
    assert "no column 'x' for the target; the columns are 'Key'" in refusal(text, target_column="x")


def test_a_table_gives_tags_and_params():
    [case] = load(
        "id,tags,params.task_name,Params.seed,params.code,params.off,params\n"
        'a,"x, y",hard,3,007,,"{""k"":true}"\n'
    ).cases
    assert case.tags == ["x", "y"]
    assert case.params == {"task_name": "hard", "seed": 3, "code": "007", "k": True}


def test_a_sample_is_seeded_and_keeps_the_order():
    text = "input\n" + "".join(f"q{number}\n" for number in range(100))
    first, again, other = (load(text, max_cases=10, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert [int(case.id) for case in first.cases] == sorted(int(case.id) for case in first.cases)
    assert (first.report.kept, first.report.skipped) == (10, {"cases not in the sample": 90})
    assert "found 100 usable cases, but at least 101" in refusal(text, min_cases=101)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("input,target\na,b\n\nc,d,e\n", "row 4 has 3 cells, but the header (row 1) has 2"),
        ('input,target\n"a\nb",c\nd,e,f\n', "row 3 (line 4) has 3 cells"),
        ('input,target\na,b\n"c,d\ne,f\n', "row 3: a cell opens with a quote"),
        ('{"id":1,"input":"a"}\n\n{"id":"1","input":"b"}', "line 1 and line 3 have the same id '1'"),
        ("id,input\n2,a\n,b\n", "row 2 and row 3 have the same id '2'"),
        ("input,target\n,b\n", "row 2: the input ('input') is blank"),
        ("prompt,input,output\na,b,c\n", "'prompt', 'input' could each be the input"),
        ("input,answer,expected\na,b,c\n", "choose with `target_column`"),
        ("input,Input\na,b\n", "could each be the input"),
        ("input,x,x\na,b,c\n", "2 columns named 'x'"),
        ("What is 2+2?,4\nAnd 3+3?,6\n", "no input column among 'What is 2+2?', '4'"),
        ("sentence,kind\nWhy?,question\nNo.,reply\n", "no input column among 'sentence', 'kind'"),
        ("input,params\na,b\n", "row 2: params must be a JSON object"),
        ("id,input\n" + "x" * 201 + ",a\n", "row 2: id: "),
        ('{"input":"a"}\n{"input":"b\n', "line 2, column 12: not valid JSON"),
        ('{"input":"a","input":"b"}', "line 1: an object has the key 'input' twice"),
        ("- input: a\n- b\n", "item 2: expected an object"),
        ("input,target\n", "no cases"),
        ("", "empty"),
        (b"\x1f\x8b\x08", "compressed"),
        ("<html><table>", "HTML or XML"),
    ],
)
def test_a_refusal_names_the_row_and_the_cause(content, cause):
    assert cause in refusal(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(InvalidInput, match=r"nowhere\.csv: can't be read: No such file"):
        read_cases(tmp_path / "nowhere.csv")


def test_a_stream_is_left_open():
    stream = io.BytesIO(CLEAN.encode())
    assert len(read_cases(stream).cases) == 2
    assert not stream.closed


@pytest.mark.parametrize(
    "options", [{"encoding": "hex"}, {"passing_verdicts": [","]}, {"min_cases": 5, "max_cases": 4}]
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=r"encoding|verdict|above"):
        ImportOptions(**options)


def test_100_000_cases_import():
    assert load("input,target\n" + "a,b\n" * 100_000).report.kept == 100_000


def test_limits(tmp_path):
    assert "more than the limit of 200,000 rows" in refusal("input\n" + "a\n" * (limits.MAX_CASES + 1))
    assert "row 2: a value is longer" in refusal("input\n" + "a" * (limits.MAX_CELL_CHARS + 1))
    for depth in (100, 100_000):
        assert "nested more than 64" in refusal('{"input":' + "[" * depth + "]" * depth + "}")
    large = tmp_path / "large.csv"
    with large.open("wb") as stream:
        stream.write(b"input\n" * 2000)
        stream.truncate(limits.MAX_UPLOAD_BYTES + 1)
    with pytest.raises(InvalidInput, match="larger than the limit of 128 MiB"):
        read_cases(large)
