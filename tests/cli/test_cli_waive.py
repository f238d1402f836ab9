import json

import pytest


@pytest.fixture
def gate(cli, tmp_path):
    """Compares results in which every case scores next to nothing."""
    rows = (json.dumps({"case_id": n, "scores": {"task": 0.009}}) for n in range(70))
    (tmp_path / "low.jsonl").write_text("\n".join(rows))
    return lambda *more: cli("gate", "--baseline", "low.jsonl", "--candidate", "low.jsonl", *more)


def test_a_guard_holds_until_it_is_waived(gate):
    held, waived = gate(), gate("--waive", "low_scores", "--waive", "tags")
    assert held.out.startswith(" INCONCLUSIVE ") and held.code
    assert waived.code == 0 and "The guards low_scores and tags were waived" in " ".join(waived.out.split())


def test_an_unknown_guard_is_refused_with_the_names(gate):
    result = gate("--waive", "low")
    assert result.code and "judge_noise" in result.err
