"""A doubted verdict, settled without a server."""

import csv

import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.gates.reviews.files import read_labels
from tests.api.fake_models import FakeModels, solver
from tests.api.reviewing import fair_winner


@pytest.mark.slow
def test_from_a_block_to_an_override_and_to_people(shell):
    folder = shell.folder
    (folder / "cases.csv").write_text(
        "id,input,target\n" + "".join(f"q{n},Say [[{n}]],{n}\n" for n in range(100))
    )
    (folder / "serving.yaml").write_text("default_model: old\n")
    with FakeModels() as models:
        old, new = models.agent(solver()), models.agent(lambda request: f"It is {solver()(request)}")
        sides = "--baseline", old["model"], "--candidate", new["model"], "--base-url", models.url
        first = shell("gate", *sides, "--cases", "cases.csv", "--match", "exact", "--json")
        assert first.code == 1
        first = first.json
        rescored = shell("gates", "rescore", first["id"], "--match", "number", "--write", "serving.yaml")
        assert (rescored.code, "override" in rescored.out, "is unchanged" in rescored.out) == (3, True, True)
        assert shell("gates", "override", rescored.id_of("gate"), "--reason", "Words are fine").code == 0
        assert shell("gates", "apply", rescored.id_of("gate"), "--write", "serving.yaml").code == 0
        assert new["model"] in (folder / "serving.yaml").read_text()

        outcome = shell("gates", "review", first["id"], "--mode", "pairwise")
        gate_id = outcome.id_of("gate")
        while outcome.code == 3 and "waits for people" in outcome.out:
            shell("gates", "reviews", gate_id, "-o", "pairs.csv")
            with (folder / "pairs.csv").open(encoding="utf-8-sig") as sheet:
                ties = "".join(
                    f"{row['id']},{fair_winner(row)['winner'].title()}\n" for row in csv.DictReader(sheet)
                )
            (folder / "pairs.csv").write_text(f"id,winner\n{ties}")
            again = shell("gates", "reviews", gate_id, "-o", "pairs.csv")
            assert (again.code, "doesn't have yet" in " ".join(again.err.split())) == (2, True)
            assert (folder / "pairs.csv").read_text() == f"id,winner\n{ties}"
            outcome = shell("gates", "reviews", gate_id, "--answers", "pairs.csv")
        assert (outcome.code, "Kappa" in outcome.out) == (0, True), outcome
    (folder / "thumbs.csv").write_text("case_id,thumbs\n" + "".join(f"q{n},👍\n" for n in range(100)))
    found = shell("runs", "agreement", first["candidate_run_id"], "--labels", "thumbs.csv", "--json").json
    assert (found["agreement"][0]["false_fails"]["rate"], found["labelled"] + found["unmatched"]) == (1, 100)


@pytest.mark.parametrize(
    "text",
    [
        "case_id,label\na,1\nb,0\nc,\n",
        "Case ID;Thumbs\na;👍🏽\nb;Thumbs down\n",
        "id,feedback\na,+1\nb,-1\n",
        '{"case_id": "a", "correct": true}\n{"case_id": "b", "correct": false}\n',
    ],
)
def test_labels_as_teams_keep_them(tmp_path, text):
    (tmp_path / "labels").write_text(text, encoding="utf-8")
    assert [(each.case_id, each.label) for each in read_labels(tmp_path / "labels")] == [("a", 1), ("b", 0)]


@pytest.mark.parametrize("cell", ["4", "-1", "nan", "maybe"])
def test_a_label_on_an_unknown_scale_is_refused(tmp_path, cell):
    (tmp_path / "labels.csv").write_text(f"case_id,label\na,0\nb,{cell}\n")
    with pytest.raises(InvalidInput, match=r"3: .* isn't a mark"):
        read_labels(tmp_path / "labels.csv")
