import csv
import io
import json
import re

import pytest

from sluicegate_cli.output.terminal import inert
from tests.cli.harness import write_questions
from tests.support.processes import free_port


@pytest.fixture
def run_id(cli, at_model, tmp_path):
    cases = write_questions(tmp_path / "questions.csv", 30)
    flags = "--cases", cases, "--label", f"test={tmp_path.name}"
    return cli("run", "--model", "m,echo=0.5", *at_model, *flags).id_of("run")


def test_runs_and_episodes_read_back(cli, run_id, tmp_path):
    header, row = cli("runs", "list", "--label", f"test={tmp_path.name}").out.splitlines()
    assert header.split()[:5] == ["Run", "Status", "Task", "Scored", "Errored"]
    assert row.split()[:2] == [run_id, "completed"]
    assert "30 of 30 scored, 0 errored" in cli("runs", "show", run_id).out
    mean = cli("runs", "show", run_id, "--json").json["scores"]["task"]["mean"]
    wrong = cli("episodes", "list", run_id, "--max-score", 0, "--json").json
    assert 0 < len(wrong) == round(30 * (1 - mean))
    shown = cli("episodes", "show", wrong[0]["id"]).out
    assert "Repeat [[word" in shown
    assert shown.count("\n  WRONG\n") == 1


def test_exports_go_to_stdout_or_a_file(cli, run_id, tmp_path):
    lines = cli("runs", "export", run_id, "--min-score", 1).out.splitlines()
    assert cli("runs", "export", run_id, "-o", "scores.csv").code == 0
    rows = list(csv.DictReader(io.StringIO((tmp_path / "scores.csv").read_text())))
    assert len(rows) == 30
    assert 0 < len(lines) == sum(float(row["task"]) for row in rows)
    assert "messages" in json.loads(lines[0])
    assert cli("runs", "export", "nope", "-o", "scores.csv").code == 2
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 31
    assert not list(tmp_path.glob(".*"))


def test_rescoring_calls_no_agent(cli, run_id, model_server):
    assert "name a scorer" in cli("runs", "rescore", run_id).error(2)
    run = cli("runs", "rescore", run_id, "--match", "contains", "--json").json
    assert (run["source_run_id"], run["scores"]["match"]["count"]) == (run_id, 30)
    assert model_server.stats()["requests"] == 30


def test_runs_can_be_pruned_and_deleted(cli, run_id):
    assert cli("runs", "prune", "--older-than-days", 0, "--dry-run", "--json").json["runs"] >= 1
    assert cli("runs", "prune", "--older-than-days", 1).out == "Deleted 0 runs and 0 gates.\n"
    assert cli("runs", "delete", run_id).code == 0
    assert cli("runs", "show", run_id).code == 2


def test_suites_import_from_files_and_runs_and_export(cli, run_id, at_model, tmp_path):
    (tmp_path / "odd.csv").write_text("ask;want\nRepeat [[a]];a\nRepeat [[b]];b\n")
    assert "--input-column" in cli("suites", "import", "odd.csv", "--name", "odd").error(2)
    columns = "--input-column", "ask", "--target-column", "want"
    imported = cli("suites", "import", "odd.csv", "--name", "odd", *columns)
    assert "input from 'ask', target from 'want'" in imported.err
    assert "odd@1 has 2 cases" in imported.out
    assert [json.loads(line)["target"] for line in cli("suites", "export", "odd").out.splitlines()] == [
        "a",
        "b",
    ]
    assert "Repeat [[b]]" in cli("suites", "show", "odd@1").out
    assert "odd@1" in cli("suites", "list").out
    kept = cli("suites", "import", "--run", run_id, "--name", "kept", "--json").json
    again = cli("run", "--model", "m,echo=0.5", *at_model, "--suite", "kept", "--json").json
    assert (again["counts"]["scored"], again["scores"]["task"]["mean"]) == (kept["case_count"], 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run broken.yaml", "broken.yaml: line 2"),
        ("run typo.yaml", "unknown field 'agnt' (did you mean 'agent'?)"),
        ("run typo.yaml --model scripted/careful", "unknown field 'agnt'"),
        ("run absent.yaml", "No such file"),
        ("run", "--model"),
        ("run --model scripted/careful --environment relase", "did you mean 'release'"),
        ("run --model scripted/careful --option task_name=nope", "unknown task 'nope'"),
        ("run --model scripted/careful --scorer nope", "scorer 'nope'"),
        ("run --model scripted/careful --suite nope", "nope"),
        ("run --model scripted/careful --max-cases 2", "--max-cases: applies to a file"),
        ("run --model scripted/careful --label oops", "NAME=VALUE"),
        ("run --model scripted/careful --repeats many", "--repeats"),
        ("run --modle m", "--model"),
        ("gate --baseline run:nope --candidate scripted/hasty", "there is no run 'nope'"),
        ("gate --baseline deployment:nope --candidate scripted/hasty", "deployment 'nope'"),
        ("gate --baseline absent.csv --candidate scripted/hasty", "absent.csv: can't be read"),
        ("gate --baseline run:a --candidate run:b --actions json", "neither side"),
        ("gate --baseline scripted/careful --candidate scripted/hasty --margin 2", "margin"),
        ("runs show nope", "there is no run 'nope'"),
        ("runs show ../gates", "../gates"),
        ("runs show", "Missing argument"),
        ("suites import --name a", "either a FILE or --run"),
        ("env play nope", "unknown environment 'nope'"),
        ("rnu", "No such command"),
    ],
)
def test_bad_input_is_one_line_and_stores_nothing(cli, tmp_path, arguments, cause):
    (tmp_path / "broken.yaml").write_text("agent: [m\n")
    (tmp_path / "typo.yaml").write_text("agnt: m\n")
    latest = cli("runs", "list", "--limit", 1).out
    result = cli(*arguments.split())
    assert cause in result.error(2)
    assert result.err.count("\n") == 1
    assert cli("runs", "list", "--limit", 1).out == latest


def test_a_missing_key_is_named(cli, at_model, model_server):
    result = cli("run", "--model", "m", *at_model, "--api-key-env", "NO_SUCH_KEY", "--json")
    assert (result.code, result.json["status"]) == (4, "failed")
    assert "NO_SUCH_KEY" in result.err
    assert model_server.stats()["requests"] == 0


def test_an_unreachable_model_is_named(cli):
    address = f"127.0.0.1:{free_port()}"
    result = cli("run", "--model", "m", "--base-url", f"http://{address}/v1")
    assert result.code == 4
    assert address in result.out
    assert "Mean" not in result.out


def test_text_from_models_and_users_is_inert(cli, at_model, tmp_path):
    text = "[bold red]a[/nope] :smile: \x1b]0;title\x07\x9b2J\u202e"
    cases = [{"id": text, "input": f"[[{text}.]]", "target": "x", "tags": [text]}]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    run = cli("run", "--model", "m,echo=0", *at_model, "--cases", "cases.json", "--label", f"a={text}")
    episode_id = cli("episodes", "list", run.id_of("run"), "--json").json[0]["id"]
    for result in (run, cli("episodes", "list", run.id_of("run")), cli("episodes", "show", episode_id)):
        assert r"[bold red]a[/nope] :smile: \x1b]0;title" in result.out
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", result.out + result.err)
    assert cli("episodes", "show", episode_id, "--json").out.isascii()
    assert inert("a\r\nb\rc") == "a\nb\\rc"
