"""Several candidates, and several suites, from the command line."""

from xml.etree import ElementTree

import pytest

from tests.cli.harness import write_questions


@pytest.fixture
def gate(cli, at_model, tmp_path):
    write_questions(tmp_path / "q.csv", 30)
    return lambda *more: cli("gate", "--baseline", "a,echo=0", *at_model, *more)


def test_each_candidate_gets_a_gate_and_a_share_of_alpha(gate, tmp_path):
    flags = "--cases", "q.csv", "--rule", "threshold", "--candidate", "b,echo=0"
    result = gate(*flags, "--candidate", "c,echo=1", "--json", "--junit", "r.xml", "--markdown", "r.md")
    first, second = result.json
    assert (result.code, first["verdict"], second["verdict"]) == (1, "approve", "block")
    assert first["policy"]["alpha"] == second["policy"]["alpha"] == 0.025
    assert first["baseline_run_id"] == second["baseline_run_id"]
    assert (first["episodes_played"], second["episodes_played"]) == (60, 30)
    assert len(ElementTree.parse(tmp_path / "r.xml").findall("testsuite")) == 2
    assert (tmp_path / "r.md").read_text().count("## sluicegate") == 2
    assert "single candidate" in gate(*flags, "--candidate", "c,echo=1", "--apply").error(2)


def test_a_spec_lists_candidates_and_parts(gate, tmp_path):
    (tmp_path / "gate.yaml").write_text(
        "candidates: ['b,echo=0', {model: 'c,echo=0'}]\n"
        "parts:\n"
        "  one: {cases: q.csv}\n"
        "  two: {cases: {file: q.csv, max_cases: 20}, environment: {name: answer, options: {match: text}}}\n"
    )
    result = gate("gate.yaml", "--rule", "threshold", "--tolerance", "0.1")
    assert result.code == 0
    assert "each at an error rate of 0.025" in result.out and result.out.count("50/50") == 2

    result = gate("gate.yaml", "--candidate", "d,echo=1")
    assert result.code == 1 and result.out.startswith(" BLOCKED ")
    assert "Part one: " in result.out and "Part two: " in result.out
