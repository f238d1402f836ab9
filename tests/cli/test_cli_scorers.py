import csv

SETUP = "CREATE TABLE numbers (n); INSERT INTO numbers VALUES (1), (2), (3);"


def test_flags_score_a_run_and_a_stored_one(cli, at_model, tmp_path):
    replies = {"right": "SELECT 2 + 1", "wrong": "SELECT 4", "json": "3"}
    with (tmp_path / "cases.csv").open("w", newline="") as file:
        rows = (
            [name, f"Repeat [[{reply}]]", "SELECT max(n) FROM numbers"] for name, reply in replies.items()
        )
        csv.writer(file).writerows([["id", "question", "SQL"], *rows])
    (tmp_path / "setup.sql").write_text(SETUP, encoding="utf-16")
    (tmp_path / "schema.json").write_text('{"type": "integer"}')

    played = cli(
        "run", "--model", "m,echo=0", *at_model, "--cases", "cases.csv", "--sql-setup", "setup.sql", "--json"
    )
    assert played.code == 0, played.err
    assert "No target column" not in played.err
    assert {name: round(3 * score["mean"]) for name, score in played.json["scores"].items()} == {"sql": 1}

    checks = ("--schema", "schema.json", "--require", "SELECT", "--forbid", "FROM")
    again = cli("runs", "rescore", played.json["id"], *checks, "--json")
    assert again.code == 0, again.err
    passed = {name: round(3 * score["mean"]) for name, score in again.json["scores"].items()}
    assert passed == {"schema": 1, "pattern": 2}
