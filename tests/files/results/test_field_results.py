"""Results files that hold several filters, models or metrics, or other cases than they seem to."""

import json
import shlex
from pathlib import Path

import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.files.results import read_results, split_choices
from sluicegate.stats import compare
from tests.files.helpers import FIELD

SIDES = ("baseline", "candidate")


def read(text):
    name, choices = split_choices(str(text))
    return read_results(Path(name), choices)


def offered(text):
    with pytest.raises(InvalidInput) as caught:
        read(text)
    return shlex.split(str(caught.value).partition("choose one: ")[2])[::2]


def samples(path, **metrics):
    path.write_text(json.dumps({"doc_id": 0, "target": "4", "filtered_resps": ["4"], **metrics}))
    return path


@pytest.mark.parametrize(
    ("text", "name", "choices"),
    [
        ("a.csv", "a.csv", {}),
        ("run#2.csv", "run#2.csv", {}),
        ("run#2.csv#filter=x-y", "run#2.csv", {"filter": "x-y"}),
        (
            "a#model=org/m#1&metric=pass@1#filter=a&b",
            "a",
            {"model": "org/m#1", "metric": "pass@1", "filter": "a&b"},
        ),
        ("real#n=1.csv", "real#n=1.csv", {}),
        ("real#n=1.csv#model=m", "real#n=1.csv", {"model": "m"}),
    ],
)
def test_choices_follow_the_name(tmp_path, text, name, choices):
    (tmp_path / "real#n=1.csv").touch()
    assert split_choices(text, tmp_path) == (name, choices)


@pytest.mark.parametrize("side", SIDES)
def test_filters_are_not_repeats(side):
    path = FIELD / f"lmeval_filters_{side}.jsonl"
    ways = [f"{path}#filter=strict-match", f"{path}#filter=flexible-extract"]
    assert offered(path) == offered(f"{path}#filter=flexible") == ways
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    assert [(result["case_id"], result["scores"]["task"]) for result in read(ways[1])] == [
        (str(row["doc_id"]), row["exact_match"]) for row in rows if row["filter"] == "flexible-extract"
    ]


def test_each_refusal_offers_the_next_choice(tmp_path):
    path = tmp_path / "all runs.csv"
    path.write_text("id,Model,filter,score\n1,old,a,1\n1,old,b,0.5\n1,new,a,0\n")
    old, new = offered(path)
    assert read(new) == [{"case_id": "1", "scores": {"task": 0}}]
    assert read(offered(old)[1]) == [{"case_id": "1", "scores": {"task": 0.5}}]


def test_one_system_may_use_several_providers(tmp_path):
    (tmp_path / "r.csv").write_text("id,provider,score\n1,a,1\n2,b,0\n")
    assert len(read(tmp_path / "r.csv")) == 2


def test_a_harnesss_metric_becomes_task(tmp_path):
    path = samples(tmp_path / "s.jsonl", acc=1, acc_norm=0)
    assert [read(way)[0]["scores"]["task"] for way in offered(path)] == [1, 0]
    assert read(samples(path, acc=1))[0]["scores"] == {"acc": 1, "task": 1}
    assert read(samples(path, brier_score=0.9))[0]["scores"] == {"brier_score": 0.9}


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ("#filtre=a", "can't choose by 'filtre'"),
        ("#filter=a", "the file names no filter"),
        ("#model=new", "there is no model 'new'"),
        ("#metric=acc", "there is no metric 'acc'"),
        ("#metric=error_rate", "less of it seems to be better"),
        ("#model=old&model=new", "model is chosen twice"),
    ],
)
def test_a_wrong_choice_is_refused(tmp_path, choices, cause):
    (tmp_path / "r.csv").write_text("id,model,score,error_rate\n1,old,1,0.5\n")
    with pytest.raises(InvalidInput, match=cause):
        read(f"{tmp_path}/r.csv{choices}")


def test_sides_with_other_questions_are_refused():
    old, new = (read(FIELD / f"lmeval_hash_{side}.jsonl") for side in SIDES)
    with pytest.raises(InvalidInput, match="different cases: doc_hash differs in 3 cases"):
        compare(old, new)
    with pytest.raises(InvalidInput, match="case '0' differ in doc_hash"):
        compare(old + new, old)
    assert compare(old, [result | {"doc_hash": None} for result in old]) == compare(old, old)


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("error_rate", {"case_id": "q4", "scores": {"error_rate": 0.45}}),
        ("perplexity", {"case_id": "q4", "scores": {"perplexity": 38.3}}),
        ("tags_case", {"case_id": "q6", "scores": {"task": 0}, "tags": ["Safety"]}),
    ],
)
def test_other_scores_and_tags_keep_their_names(name, last):
    assert read(FIELD / f"{name}_candidate.csv")[-1] == last
