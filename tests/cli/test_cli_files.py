"""Files of cases and of results, as flags and specs name them."""

import gzip
import shutil

import pytest

from tests.cli.harness import DATA, write_questions

FIELD = DATA / "field/files"


@pytest.fixture
def played(cli, at_model):
    """Plays a run, and gives its cases' ids and what it printed on stderr."""

    def play(*arguments):
        result = cli("run", *arguments, "--model", "echo", *at_model, "--json")
        assert result.code == 0, result
        episodes = cli("episodes", "list", result.json["id"], "--json").json
        return [episode["case_id"] for episode in episodes], result.err

    return play


def write(path, *lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def test_files_without_ids_are_joined_alike_in_any_order_and_from_a_spec(played, tmp_path):
    write(tmp_path / "a.csv", "question,answer", "one,1", "two,2")
    write(tmp_path / "x/b.csv", "question,answer", "three,3")
    write(tmp_path / "y/b.csv", "question,answer", "four,4")
    write(tmp_path / "x/run.yaml", "cases: [b.csv, ../y/b.csv, ../a.csv, ./b.csv]")
    ids = ["a.csv:1", "a.csv:2", "x/b.csv:1", "y/b.csv:1"]
    assert played("--cases", "y/b.csv", "--cases", "a.csv", "--cases", "x/b.csv")[0] == ids
    assert played("x/run.yaml")[0] == ids


def test_own_ids_stay_unless_they_clash_and_a_copy_counts_once(played, tmp_path):
    write(tmp_path / "a.csv", "id,question,answer", "p,one,1", "q,two,2", "r,three,3")
    write(tmp_path / "b.csv", "id,question,answer", "q,two,2", "r,other,4", "s,five,5")
    ids, said = played("--cases", "a.csv", "--cases", "b.csv")
    assert ids == ["p", "q", "a.csv:r", "b.csv:r", "s"]
    assert "skipped 1: cases that another of the files has too" in said
    assert "share 1 id across the files, such as 'r'" in said


def test_a_copy_of_a_file_adds_no_evidence(played, tmp_path):
    for name in ("a.csv", "copy.csv"):
        write(tmp_path / name, "question,answer", "one,1", "two,2")
    assert played("--cases", "a.csv", "--cases", "copy.csv")[0] == ["a.csv:1", "a.csv:2"]


def test_bounds_count_the_joined_cases(cli, played, tmp_path):
    write_questions(tmp_path / "a.csv", 3)
    write(tmp_path / "b.csv", "question,answer", "one,1", "two,2")
    both = "--cases", "a.csv", "--cases", "b.csv"
    assert len(played(*both, "--min-cases", 4, "--max-cases", 4)[0]) == 4
    assert "found 5 usable cases" in cli("run", "--model", "m", *both, "--min-cases", 6).error(2)


def test_columns_supply_a_header_by_flag_and_in_a_spec(cli, played, tmp_path):
    write(tmp_path / "bare.csv", "k1,one,1", "k2,two,2")
    write(tmp_path / "run.yaml", "cases: {file: bare.csv, columns: [id, question, answer]}")
    columns = "--columns", "id,question,answer"
    assert played("--cases", "bare.csv", *columns)[0] == played("run.yaml")[0] == ["k1", "k2"]
    assert cli("suites", "import", "bare.csv", "--name", "bare", *columns, "--json").json["case_count"] == 2


def test_column_options_take_paths(played):
    columns = "--input-column", "doc.question", "--target-column", "doc.answer", "--id-column", "doc_id"
    assert played("--cases", FIELD / "nested_doc.jsonl", *columns)[0] == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("cases", "cause"),
    [
        ("[a.csv, {input: hi}]", "cases: must list either files or cases"),
        ("{file: a.csv, colums: [a]}", "cases.colums: "),
        ("{file: [a.csv]}", "cases.file: must be one file's path"),
        ("[a.csv, {file: a.csv, seed: 1}]", "a.csv is listed twice"),
    ],
)
def test_a_mistake_in_a_specs_files_is_named(cli, tmp_path, cases, cause):
    write(tmp_path / "run.yaml", f"cases: {cases}")
    assert cause in cli("run", "run.yaml", "--model", "m").error(2)


@pytest.mark.parametrize("command", ["run --model a", "gate --baseline a --candidate b"])
def test_a_files_warnings_reach_the_user(cli, at_model, command):
    result = cli(*command.split(), *at_model, "--cases", FIELD / "ragas_reference.csv", "--dry-run", "--json")
    assert [line for line in result.err.splitlines() if line.startswith("warning:") and "reference" in line]


def test_a_filter_is_chosen_by_flag_and_in_a_spec(cli, tmp_path):
    (tmp_path / "logs").mkdir()
    shutil.copy(FIELD / "lmeval_filters_baseline.jsonl", tmp_path / "logs/old.jsonl")
    new = gzip.compress((FIELD / "lmeval_filters_candidate.jsonl").read_bytes())
    (tmp_path / "logs/new.jsonl.gz").write_bytes(new)
    choice, rule = "#filter=flexible-extract", ("--rule", "threshold", "--min-cases", 1, "--json")
    sides = f"baseline: old.jsonl{choice}", f"candidate: {{results: new.jsonl.gz{choice}}}"
    write(tmp_path / "logs/gate.yaml", *sides)
    unchosen = cli("gate", "--baseline", "logs/old.jsonl", "--candidate", "logs/new.jsonl.gz")
    assert f"logs/old.jsonl{choice}" in unchosen.error(2)
    flags = "--baseline", f"results:logs/old.jsonl{choice}", "--candidate", f"logs/new.jsonl.gz{choice}"
    for arguments in (flags, ["logs/gate.yaml"]):
        result = cli("gate", *arguments, *rule)
        assert (result.code, result.json["baseline_name"]) == (1, f"old.jsonl{choice}")


def test_a_report_never_replaces_a_file_of_cases(cli, at_model, tmp_path):
    write(tmp_path / "keep.csv", "input,target", "a,b")
    sides = "--baseline", "echo", "--candidate", "echo", *at_model
    result = cli("gate", *sides, "--cases", "keep.csv", "--markdown", "keep.csv")
    assert (result.code, "would replace" in result.err) == (2, True)
    assert (tmp_path / "keep.csv").read_text() == "input,target\na,b\n"


def test_a_files_name_is_not_sent_as_the_system_prompt(cli, at_model, played, tmp_path):
    write(tmp_path / "one.csv", "input,target", "a,b")
    write(tmp_path / "prompt.txt", "Be brief.")
    result = cli("run", "--model", "echo", *at_model, "--cases", "one.csv", "--system-prompt", "prompt.txt")
    assert (result.code, "the name of a file" in " ".join(result.err.split())) == (2, True)
    assert played("--cases", "one.csv", "--system-prompt", "Be brief. " * 1000)[0] == ["1"]
