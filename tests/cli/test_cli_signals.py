"""Rounds, paired seeds and the settings of a signal, from flags."""

import pytest

from tests.cli.harness import DATA, write_questions


@pytest.fixture
def gate(cli, at_model, tmp_path):
    write_questions(tmp_path / "few.csv", 20)
    sides = "--baseline", "m,echo=0", "--candidate", "m,echo=0"
    return lambda *more: cli("gate", *sides, *at_model, "--cases", "few.csv", *more)


def test_a_small_suite_is_told_of_rounds_before_it_spends(gate):
    result = gate()
    assert result.err.index("--rule rounds") < result.err.index("Started gate")
    assert result.code == 3 and "margin" not in result.out + result.err


def test_rounds_go_on_after_a_retry(gate, cli):
    signals = "--signal", "task", "--signal", "usage.tokens,tolerance=0.5"
    result = gate("--rule", "rounds", "--max-rounds", 2, "--paired-seeds", *signals)
    assert result.code == 3 and "typically" in result.out
    ended = cli("gates", "retry", result.id_of("gate"), "--max-rounds", 10, "--json").json
    assert (ended["verdict"], ended["rounds_used"], ended["policy"]["paired_seeds"]) == ("approve", 5, True)
    assert [signal["tolerance"] for signal in ended["signals"]] == [0, 0.5]


@pytest.mark.parametrize(
    ("signal", "code", "refused"),
    [
        ("error_rate", 2, True),
        ("error_rate,better=lower", 1, False),
        ("perplexity,better=lower,scale=ratio", 1, False),
    ],
)
def test_a_score_that_should_fall(cli, signal, code, refused):
    old, new = (
        DATA / f"field/files/{signal.partition(',')[0]}_{side}.csv" for side in ("baseline", "candidate")
    )
    result = cli(
        "gate",
        "--baseline",
        old,
        "--candidate",
        new,
        "--signal",
        signal,
        "--rule",
        "threshold",
        "--min-cases",
        4,
    )
    assert (result.code, "better=lower" in result.err) == (code, refused)
