"""Files of results with a column that no signal names."""


def test_a_score_that_collapsed_beside_task_is_not_approved(cli, tmp_path):
    for name, safety in (("old", 1), ("new", 0)):
        rows = "".join(f"q{n},{int(n % 5 > 0)},{safety}\n" for n in range(200))
        (tmp_path / f"{name}.csv").write_text(f"case_id,task,safety\n{rows}")
    sides = "gate", "--baseline", "old.csv", "--candidate", "new.csv"
    held = cli(*sides)
    assert held.code == 3
    said = " ".join(held.out.split())
    assert "safety score went from 1.00 to 0.00" in said and "--signal safety" in said
    assert cli(*sides, "--signal", "task", "--signal", "safety").code == 1
    assert cli(*sides, "--signal", "task").code == 0
