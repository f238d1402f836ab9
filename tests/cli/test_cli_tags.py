"""Tags in the commands."""

from tests.api.fake_models import questions


def test_from_a_tag_to_its_cases_and_episodes(cli, at_model, tmp_path):
    rows = [f"{c['id']},{c['input']},{c['target']},own-{n:02}" for n, c in enumerate(questions(40))]
    (tmp_path / "cases.csv").write_text("\n".join(["id,input,target,tags", *rows]))
    sides = "--baseline", "m,echo=0", "--candidate", "m,echo=1"
    gate = cli("gate", *sides, *at_model, "--cases", "cases.csv", "--json").json
    worst, run_id = cli("gates", "tags", gate["id"], "--json").json[0]["tag"], gate["candidate_run_id"]
    case_id = f"q{int(worst[4:])}"

    assert "-1.000" in cli("gates", "tags", gate["id"]).out
    listed = cli("gates", "cases", gate["id"], "--tag", worst.upper())
    assert (listed.out.count("own-"), worst in listed.out) == (1, True)
    assert f"partial: the gate has read {gate['cases_used']} of 40" in listed.err
    [episode] = cli("episodes", "list", run_id, "--tag", worst.upper(), "--json").json
    assert (episode["case_id"], episode["tags"]) == (case_id, [worst])
    exported = cli("runs", "export", run_id, "--format", "csv", "--tag", worst, "--tags").out.splitlines()
    assert [line.rpartition(",")[2] for line in exported] == ["tags", worst]
    assert "Task by tag" in cli("runs", "show", run_id).out
    assert worst in cli("runs", "tags", run_id).out
