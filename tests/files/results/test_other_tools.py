"""Files that Inspect AI 0.3.298 and promptfoo 0.121.20 wrote, run against mock models."""

import gzip
import json
import zipfile
from statistics import mean

import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.files import limits
from sluicegate.files.results import import_results, read_results
from sluicegate.files.results.inspect_archive import unpack_eval
from sluicegate.stats import compare
from tests.files.helpers import FIELD, PEERS

STOPPED = PEERS / "inspect_stopped.json"
PROMPTFOO = PEERS / "promptfoo_results.json.gz"
CANDIDATE = {"provider": "openai:chat:candidate", "prompt": "1"}


def tasks(results):
    return [result["scores"].get("task") for result in results]


def changed(tmp_path, path, change):
    log = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    change(log)
    (tmp_path / "changed").write_text(json.dumps(log))
    return tmp_path / "changed"


@pytest.mark.parametrize(
    ("side", "metric", "right"),
    [
        ("baseline", "match", 11),
        ("candidate", "match", 5),
        ("baseline", "includes", 11),
        ("candidate", "includes", 7),
    ],
)
def test_inspects_own_figures(side, metric, right):
    read = import_results(PEERS / f"inspect_{side}.eval", {"metric": metric})
    assert (sum(tasks(read.results)), len(read.results), read.warnings) == (right, 12, [])
    assert sorted(result["case_id"] for result in read.results) == sorted([f"q{n}" for n in range(1, 7)] * 2)
    said = {"baseline": "Canberra", "candidate": "Sydney"}[side]
    assert read.texts[0] == {
        "input": "What is the capital of Australia?",
        "target": "Canberra",
        "output": said,
    }


def test_inspects_logs_pair_up_once_a_scorer_is_chosen():
    with pytest.raises(InvalidInput, match=r"#metric=match' or '.*#metric=includes'"):
        read_results(PEERS / "inspect_baseline.eval")
    sides = (
        read_results(PEERS / f"inspect_{s}.eval", {"metric": "match"}) for s in ("baseline", "candidate")
    )
    assert compare(*sides).verdict != "approved"


def test_every_form_of_a_log_gives_the_same(tmp_path):
    source = PEERS / "inspect_candidate.eval"
    log = unpack_eval(source.read_bytes())
    samples = list(log.pop("samples"))
    (tmp_path / "json").write_text(json.dumps(log | {"samples": samples}))
    (tmp_path / "gzip").write_bytes(gzip.compress(source.read_bytes()))
    with zipfile.ZipFile(tmp_path / "deflate", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", json.dumps(log))
        for number, sample in enumerate(samples):
            archive.writestr(f"samples/{number}.json", json.dumps(sample))
    for name in ("json", "gzip", "deflate"):
        assert import_results(tmp_path / name, {"metric": "match"}) == import_results(
            source, {"metric": "match"}
        )


def test_a_log_that_stopped_at_an_error_warns_and_scores_neither_it_nor_the_rest():
    read = import_results(STOPPED)
    assert tasks(read.results) == [1, 0, None, None]
    assert read.texts[1] == {
        "input": "user: What is the capital of Canada?",
        "target": "Ottawa",
        "output": "Toronto",
    }
    assert read.texts[2]["error"] == "RuntimeError('The mock fails here.')" and "output" not in read.texts[2]
    with pytest.warns(UserWarning, match="status is 'error', not 'success'"):
        assert read_results(STOPPED) == read.results


@pytest.mark.parametrize(
    ("value", "scores"),
    [
        ("P", {"match": 0.5}),
        ("N", {"match": 0}),
        (float("nan"), {}),
        ("unsure", {}),
        ({"tone": True}, {"match.tone": 1}),
    ],
)
def test_inspects_values(tmp_path, value, scores):
    path = changed(tmp_path, STOPPED, lambda log: log["samples"][1]["scores"]["match"].update(value=value))
    read = import_results(path, {"metric": "match"})
    assert {k: v for k, v in read.results[1]["scores"].items() if k != "task"} == scores
    assert len(read.warnings) == 1 + (value == "unsure")


def test_unusable_inspect_logs_are_refused(tmp_path, monkeypatch):
    data = (PEERS / "inspect_baseline.eval").read_bytes()
    for content, cause in [
        (data[:9000], "damaged or cut off"),
        (data[:1500] + bytes(50) + data[1550:], "damaged at"),
    ]:
        (tmp_path / "log").write_bytes(content)
        with pytest.raises(InvalidInput, match=cause):
            read_results(tmp_path / "log")
    with pytest.raises(InvalidInput, match="--no-log-samples"):
        read_results(changed(tmp_path, STOPPED, lambda log: log.pop("samples")))
    with pytest.raises(InvalidInput, match="isn't as Inspect AI writes it: it lacks 'id'"):
        read_results(changed(tmp_path, STOPPED, lambda log: log["samples"][0].pop("id")))
    monkeypatch.setattr(limits, "MAX_UNZIPPED_BYTES", 50_000)
    with pytest.raises(InvalidInput, match="unpacks to more than the limit"):
        read_results(PEERS / "inspect_baseline.eval")


@pytest.mark.parametrize("name", ["promptfoo_results.json.gz", "promptfoo_results.jsonl.gz"])
def test_promptfoos_errors_are_missing_and_its_repeats_are_repeats(name):
    read = import_results(PEERS / name, CANDIDATE)
    assert tasks(read.results) == [0, 0, 1, 1, None, None]
    assert read.results[0]["scores"] == {"task": 0, "pass": 0, "score": 0.5, "accuracy": 0, "brevity": 1}
    assert read.texts[0] == {"input": "What is the capital of Australia?", "output": "Sydney"}
    assert read.results[-1]["tags"] == ["hard"]
    baseline = read_results(PEERS / name, {"provider": "openai:chat:baseline", "prompt": "2"})
    ids = [result["case_id"] for result in baseline]
    assert (ids, len(set(ids)), mean(tasks(baseline))) == ([r["case_id"] for r in read.results], 3, 1)
    assert tasks(read_results(PEERS / name, CANDIDATE | {"metric": "score"}))[:3] == [0.5, 0.5, 1]


def test_promptfoos_providers_and_prompts_need_a_choice():
    with pytest.raises(InvalidInput, match=r"#provider=openai:chat:baseline' or '"):
        read_results(PROMPTFOO)
    with pytest.raises(InvalidInput, match=r"'Name the capital.*candidate#prompt=1' or '.*#prompt=2'"):
        read_results(PROMPTFOO, {"provider": "openai:chat:candidate"})


def test_promptfoo_tests_that_check_nothing_or_whose_grader_failed(tmp_path):
    def without_assertions(log):
        for row in log["results"]["results"]:
            del row["testCase"]["assert"]

    def grader_failed(log):
        for row in log["results"]["results"]:
            if row["failureReason"] == 1:
                row["gradingResult"]["componentResults"][0]["metadata"] = {"graderError": True}

    with pytest.raises(InvalidInput, match="no test has an assertion"):
        read_results(changed(tmp_path, PROMPTFOO, without_assertions), CANDIDATE)
    assert tasks(read_results(changed(tmp_path, PROMPTFOO, grader_failed), CANDIDATE))[:3] == [None, None, 1]


def test_the_harnesss_prompts_and_replies(tmp_path):
    read = import_results(FIELD / "lmeval_filters_baseline.jsonl", {"filter": "strict-match"})
    assert read.texts[0] == {
        "input": "Question: What is 6 times 7?\nAnswer:",
        "target": "42",
        "output": "It is 42.",
    }
    (tmp_path / "totals").write_text('{"results": {"gsm8k": {}}, "configs": {}, "n-shot": {}}')
    with pytest.raises(InvalidInput, match="--log_samples"):
        read_results(tmp_path / "totals")


def test_a_tables_texts_are_clipped_in_the_middle(tmp_path):
    (tmp_path / "r.csv").write_text(f"id,Question,Output,score\n1,q,a{'x' * 9000}z,1\n2,,,0\n")
    first, second = import_results(tmp_path / "r.csv").texts
    assert (first["input"], first["output"], second) == ("q", f"a{'x' * 1998}…{'x' * 1998}z", {"output": ""})


def test_a_tables_targets_and_errors_are_kept(tmp_path):
    rows = "id,expected,output,score,error\n1,4,5,0,\n2,6,,0,\x1b[31mTimed out\x1b[0m\n"
    (tmp_path / "r.csv").write_text(rows)
    assert import_results(tmp_path / "r.csv").texts == [
        {"target": "4", "output": "5"},
        {"target": "6", "error": "Timed out"},
    ]


def test_an_inspect_samples_options_are_named(tmp_path):
    log = json.loads(STOPPED.read_text())
    log["samples"][0] |= {"input": "Italy?", "choices": ["Oslo", "Rome"], "target": "B"}
    (tmp_path / "log.json").write_text(json.dumps(log))
    texts = import_results(tmp_path / "log.json").texts[0]
    assert (texts["input"], texts["target"]) == ("Italy?\nA. Oslo\nB. Rome", "B. Rome")


def test_promptfoo_tests_that_any_reply_passes_are_left_out(tmp_path):
    def only_one_checked(log):
        for row in log["results"]["results"]:
            if "Canada" not in str(row["testCase"]["vars"]):
                del row["testCase"]["assert"]

    read = import_results(changed(tmp_path, PROMPTFOO, only_one_checked), CANDIDATE)
    assert {result["case_id"].split()[0] for result in read.results} == {"Canada"}
    assert "are left out" in read.warnings[0]
