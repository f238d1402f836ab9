"""Several candidates, and several suites, from the command line."""

from xml.etree import ElementTree

import pytest

from sluicegate.gates.candidates import with_shared_alpha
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
    assert "each is tested at 2.5%" in result.out and result.out.count("50/50") == 2

    result = gate("gate.yaml", "--candidate", "d,echo=1")
    assert result.code == 1 and result.out.startswith(" BLOCKED ")
    assert "Part one: " in result.out and "Part two: " in result.out


@pytest.mark.parametrize("parts", ["[a]", "{a: 3}", "{a: {cases: q.csv, policy: {alpha: much}}}"])
def test_malformed_parts_are_named_with_two_candidates(gate, tmp_path, parts):
    (tmp_path / "gate.yaml").write_text(f"candidates: [b, c]\nparts: {parts}\n")
    assert "parts" in gate("gate.yaml").error(2)


def test_every_part_has_its_share_of_alpha_however_it_is_written():
    parts = {"own": {"policy": {"alpha": "0.2"}}, "inherited": {"policy": {"seed": 1}}}
    assert with_shared_alpha({"parts": parts}, 2) == {
        "policy": {"alpha": 0.025},
        "parts": {"own": {"policy": {"alpha": 0.1}}, "inherited": {"policy": {"seed": 1}}},
    }


def test_a_side_that_says_it_is_not_logged_gets_the_flags(gate, tmp_path):
    (tmp_path / "gate.yaml").write_text("candidate: {model: 'b,echo=0', logged: false}\ncases: q.csv\n")
    flags = "--param", "temperature=0", "--system-prompt", "Be brief.", "--rule", "threshold", "--json"
    ended = gate("gate.yaml", *flags).json
    for agent in (ended["baseline_agent"], ended["candidate_agent"]):
        assert (agent["params"], agent["system_prompt"]) == ({"temperature": 0}, "Be brief.")
