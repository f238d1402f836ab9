import json
import tracemalloc
from pathlib import Path

import pytest

from sluicegate.files.cases import read_cases
from sluicegate.files.options import ImportOptions
from sluicegate.files.records import source
from sluicegate.wording.command_line import with_flags
from tests.files.helpers import load, pairs, refusal

DATA = Path(__file__).parents[2] / "data"
EXPECTED = [json.loads(line) for line in (DATA / "audit_expected.jsonl").read_bytes().splitlines()]
PLAIN = (DATA / "audit_plain.jsonl").read_text("utf-8")
ENTRIES = [json.loads(line) for line in PLAIN.splitlines()]


def as_expected(imported):
    return [
        {"pipeline_id": case.id, "input_text": case.input, "expected_verdict": case.target, **case.metadata}
        for case in imported.cases
    ]


def stage(name, text="in", **more):
    return json.dumps({"pipeline_id": name, "stage_id": "s", "input": text, "output": "out", **more}) + "\n"


def completion(name, verdict="PASS", **more):
    return json.dumps({"pipeline_id": name, "verdict": verdict, "is_complete": True, **more}) + "\n"


@pytest.mark.parametrize("name", ["audit_plain.jsonl", "audit_current.jsonl"])
@pytest.mark.parametrize("given", ["auto", "audit"])
def test_both_shapes_give_the_31_cases(name, given):
    imported = read_cases(DATA / name, ImportOptions(format=given, all_verdicts=False))
    assert as_expected(imported) == EXPECTED
    assert imported.report.kept == 31
    assert sum(imported.report.skipped.values()) == 48 - 31
    assert "--no-all-verdicts" in with_flags(imported.report.warnings[0])


SAVED = {
    "UTF-16": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "cp1252": PLAIN.encode("cp1252"),
    "Mac line ends": PLAIN.replace("\n", "\r"),
    "cut at both ends": 'ut":null}\n' + PLAIN + '{"pipeline_id":"p9',
    "array": json.dumps(ENTRIES),
    "indented array": json.dumps(ENTRIES, indent=2),
    "array of lines": "[" + ",\n".join(PLAIN.splitlines()) + "]",
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("given", ["auto", "audit"])
def test_logs_as_people_save_them(form, given):
    assert as_expected(load(SAVED[form], format=given, all_verdicts=False)) == EXPECTED


def test_too_few_cases_is_an_error_that_gives_the_count():
    log = "".join(stage(n) + completion(n) for n in range(19)) + stage("open")
    message = refusal(log)
    assert "found 19 usable cases, but at least 20" in message
    assert "pipelines that never completed: 1" in message
    assert load(log, min_cases=19).report.kept == 19
    assert "found 0 usable" in refusal("", format="audit")


def test_more_than_200_are_sampled_by_the_seed():
    pipelines = [stage(n) + completion(n) for n in range(300)]

    def ids(lines, **options):
        return {case.id for case in load("".join(lines), **options).cases}

    assert len(ids(pipelines)) == 200
    assert ids(pipelines) == ids(reversed(pipelines)) != ids(pipelines, seed=1)
    assert len(ids(pipelines, max_cases=300)) == 300


def test_verdicts():
    log = "".join(stage(v) + completion(v, v) for v in ("approve", "DENY", "OK"))
    log += stage("broken") + completion("broken", "DENY", error="timeout")
    assert pairs(log, min_cases=1, all_verdicts=False) == [("in", "approve")]
    assert pairs(log, min_cases=1, all_verdicts=False, passing_verdicts=["ok,deny"]) == [
        ("in", "DENY"),
        ("in", "OK"),
    ]
    everything = load(log, min_cases=1)
    assert [case.id for case in everything.cases] == ["approve", "DENY", "OK"]
    assert everything.report.warnings == []


def test_the_first_input_and_the_last_output_and_completion_count():
    log = stage("a", None) + stage("b") + stage("a", "first") + completion("a", "DENY") + completion("b")
    log += stage("a", "second", output="last") + completion("a") + completion("b", error="crash")
    [case] = load(log, min_cases=1).cases
    assert (case.id, case.input, case.metadata["expected_stage_outputs"]) == ("a", "first", {"s": "last"})


def test_skips_are_counted_by_cause():
    log = stage("a") + completion("a") + "\n{oops\n5\n" + stage(None) + completion("no stage")
    log += stage("template", "Say {input_text}", state_snapshot={"input_text": ""}) + completion("template")
    assert load(log, min_cases=1).report.skipped == {
        "unreadable lines": 2,
        "entries without an id": 1,
        "pipelines without an input": 2,
    }


def test_a_log_is_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_UPLOAD_BYTES", 1000)
    log = tmp_path / "log.jsonl"
    log.write_text("".join(stage(n, "x" * 20_000) + completion(n) for n in range(1000)))
    tracemalloc.start()
    try:
        kept = read_cases(log, ImportOptions(max_cases=20)).report.kept
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept == 20
    assert peak < log.stat().st_size / 5
