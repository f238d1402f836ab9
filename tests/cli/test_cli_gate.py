import json
import re
from xml.etree import ElementTree

import pytest

from tests.cli.harness import DATA, EXAMPLES, write_questions
from tests.support.cluster import classic_cases


@pytest.fixture
def gate_on(cli, at_model, tmp_path):
    def gate(count, candidate, *more):
        (tmp_path / "cases.json").write_text(json.dumps(classic_cases(count)))
        return cli(
            "gate", "--baseline", "m", "--candidate", candidate, *at_model, "--cases", "cases.json", *more
        )

    return gate


def test_an_equal_candidate_is_approved(gate_on):
    result = gate_on(90, "m")
    assert result.code == 0
    assert result.out.startswith(" APPROVED ")


def test_a_worse_candidate_is_blocked_and_explained(gate_on, served, tmp_path):
    result = gate_on(90, "m,slip=1", "--markdown", "report.md", "--junit", "report.xml")
    assert result.code == 1
    assert result.out.startswith(" BLOCKED ")
    for expected in (
        "Errored",
        "Checks that regressed\n  release_channel",
        "they part at step 7\n    baseline    set_decision",
        "\n    why (task)  missed the checks of release_channel",
        "by stopping early",
        "Per episode",
        "/jaeger/trace/",
        f"{served.url}/ui/gates/{result.id_of('gate')}",
    ):
        assert expected in result.out
    assert result.id_of("gate") in (tmp_path / "report.md").read_text()
    assert ElementTree.parse(tmp_path / "report.xml").find(".//failure") is not None


def test_a_regressed_question_is_shown_with_both_answers(cli, at_model, tmp_path):
    cases = write_questions(tmp_path / "questions.csv", 21)
    result = cli("gate", "--baseline", "m,echo=0", "--candidate", "m,echo=1", *at_model, "--cases", cases)
    assert re.search(
        r"input +.*\[\[(.+)]].*\n +target +\1\n +baseline +\1\n +candidate +WRONG\n +why \(task\) +expected",
        result.out,
    )


def test_a_refused_model_fails_the_gate(gate_on):
    result = gate_on(90, "m,status=401")
    assert result.code == 4
    assert "nothing was approved. Cause: candidate:" in result.out
    assert "401" in result.out
    assert f"redo {result.id_of('gate')} --set baseline.api_key_env=MODEL_API_KEY" in result.out


def test_too_few_cases_are_inconclusive_and_it_says_so_before_spending(gate_on):
    result = gate_on(21, "m")
    assert result.code == 3
    assert "more cases" in result.out
    assert result.err.count("out of reach") == 1
    assert result.err.index("out of reach") < result.err.index("Started gate")


def test_throttling_drops_no_episode(cli, at_model, model_server, tmp_path):
    cases = write_questions(tmp_path / "questions.csv", 21)
    sides = "--baseline", "m,echo=0", "--candidate", "m,echo=0,throttle=0.3"
    result = cli("gate", *sides, *at_model, "--cases", cases, "--rule", "threshold", "--json")
    assert result.code == 0
    assert (result.json["counts"]["scored"], result.json["cases_errored"]) == (42, 0)
    assert model_server.stats()["status_429"] > 0


@pytest.mark.parametrize("log", ["audit_plain.jsonl", "audit_current.jsonl"])
def test_one_command_goes_from_an_audit_log_to_a_verdict(cli, at_model, log):
    sides = "--baseline", "m,echo=0", "--candidate", "m,echo=1"
    result = cli("gate", *sides, *at_model, "--cases", DATA / log, "--no-all-verdicts", "--json")
    assert (result.code, result.json["verdict"], result.json["cases_total"]) == (1, "block", 31)
    assert "Read 31 cases" in result.err
    assert "skipped" in result.err


def test_a_log_with_too_few_cases_is_an_error(cli, at_model, model_server):
    sides = "--baseline", "m,echo=0", "--candidate", "m,echo=0"
    cases = "--cases", DATA / "audit_plain.jsonl", "--no-all-verdicts"
    result = cli("gate", *sides, *at_model, *cases, "--min-cases", 40)
    assert "31" in result.error(2)
    assert model_server.stats()["requests"] == 0


def test_a_dry_run_spends_and_stores_nothing(gate_on, cli, model_server):
    result = gate_on(21, "m,dry", "--dry-run", "--json")
    assert result.code == 0
    assert (result.json["max_episodes"], result.json["approval_within_reach"]) == (42, False)
    assert model_server.stats()["requests"] == 0
    assert cli("gates", "list", "--model", "m,dry", "--json").json == []


def test_a_margin_keeps_every_default_signal(gate_on):
    signals = gate_on(21, "m", "--margin", 0.2, "--json").json["policy"]["signals"]
    assert [(s["score"], s["tolerance"], s["margin"]) for s in signals] == [
        ("task", 0, 0.2),
        ("trajectory", 0.05, 0.2),
    ]


def test_flags_override_a_spec_whose_paths_are_relative_to_it(cli, model_server, tmp_path):
    folder = tmp_path / "evals"
    folder.mkdir()
    write_questions(folder / "questions.csv", 20)
    (folder / "old.csv").write_text("case_id,score\n" + "".join(f"q{n},1\n" for n in range(20)))
    (folder / "gate.yaml").write_text(
        "cases: questions.csv\n"
        "baseline: {results: old.csv}\n"
        "candidate: {model: unused, params: {temperature: 0}, price: {input: 1, output: 1}}\n"
        "labels: {team: a, kept: b}\n"
        "policy: {alpha: 0.01, signals: [{score: task, minimum: 0.5}]}\n"
    )
    flags = "--candidate", "m,echo=0", "--candidate-url", model_server.base_url, "--param", "top_p=0.5"
    more = "--label", "team=c", "--match", "contains", "--rule", "threshold", "--signal", "task"
    gate = cli("gate", "evals/gate.yaml", *flags, *more, "--json").json
    assert (gate["verdict"], gate["baseline_name"]) == ("approve", "old.csv")
    assert gate["candidate_agent"] == {
        "model": "m,echo=0",
        "base_url": model_server.base_url,
        "params": {"temperature": 0, "top_p": 0.5},
    }
    assert gate["labels"] == {"team": "c", "kept": "b"}
    assert gate["spec"]["environment"]["options"]["match"] == "contains"
    assert (gate["policy"]["alpha"], gate["policy"]["signals"][0]["minimum"]) == (0.01, 0.5)


def test_tasks_may_be_a_file_beside_the_spec(cli, tmp_path):
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals/tasks.yaml").write_text((EXAMPLES / "release_tasks.yaml").read_text())
    spec = tmp_path / "evals/run.yaml"
    spec.write_text("agent: scripted/careful\nenvironment: {name: release, options: {tasks: tasks.yaml}}\n")
    result = cli("run", spec)
    assert "scripted/careful (scripted, not a model)" in result.out
    episodes = cli("episodes", "list", result.id_of("run"), "--json").json
    assert episodes[0]["case_id"] == "support_bot_refresh"


def test_a_stored_run_is_paid_for_once(cli, at_model, model_server, tmp_path):
    cases = write_questions(tmp_path / "questions.csv", 25)
    run_id = cli("run", "--model", "old,echo=0", *at_model, "--cases", cases).id_of("run")
    for side in (run_id, f"run:{run_id}"):
        result = cli("gate", "--baseline", side, "--candidate", "new,echo=1", *at_model, "--json")
        assert (result.code, result.json["baseline_run_id"]) == (1, run_id)
    assert model_server.stats()["by_model"]["old,echo=0"] == 25


def test_a_gate_that_hit_its_limit_goes_on_with_a_higher_one(cli, at_model, tmp_path):
    cases = write_questions(tmp_path / "questions.csv", 70)
    sides = "--baseline", "m,echo=0", "--candidate", "m,echo=0"
    first = cli("gate", *sides, *at_model, "--cases", cases, "--max-total-tokens", 100, "--concurrency", 2)
    assert first.code == 4
    again = cli("gates", "retry", first.id_of("gate"), "--max-total-tokens", 10**6, "--concurrency", 64)
    assert again.code == 0


def test_gates_can_be_listed_explained_reported_and_deleted(gate_on, cli, tmp_path):
    gate_id = gate_on(30, "m,slip=1", "--label", "kind=listed").id_of("gate")
    listed = cli("gates", "list", "--label", "kind=listed", "--verdict", "block").out.splitlines()
    assert [line.split()[:2] for line in listed] == [["Gate", "Outcome"], [gate_id, "block"]]
    shown = cli("gates", "show", gate_id)
    assert (shown.code, shown.out.split()[0]) == (0, "BLOCKED")
    worst = cli("gates", "cases", gate_id, "--change", "worse", "--limit", 2)
    assert len(worst.out.splitlines()) == 3
    assert "--limit shows more" in worst.err
    assert "<testsuite" not in cli("gates", "report", gate_id).out
    cli("gates", "report", gate_id, "-o", "report.xml")
    assert "<testsuite" in (tmp_path / "report.xml").read_text()
    assert cli("gates", "delete", gate_id).code == 0
    assert gate_id in cli("gates", "show", gate_id).error(2)
