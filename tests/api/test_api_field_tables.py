"""Every row of `files.jsonl` and `gates.jsonl`, from the file to what a model is sent."""

import json
import re
from contextlib import nullcontext

import pytest

from sluicegate.files.results import read_results
from tests.files.helpers import FIELD, json_lines

FILES, GATES = (
    [json.loads(line) for line in (FIELD.parent / name).read_text("utf-8").splitlines()]
    for name in ("files.jsonl", "gates.jsonl")
)
# A table may allow a refusal or a warning. Only these files, which can be read in two ways, get one.
AMBIGUOUS = {"options_from_one.jsonl", "romanian_cp1250.csv"}
READ = [row for row in FILES if row["file"] not in AMBIGUOUS]
# The app's request for a title may be a case too.
BOTH_CALLS = {"side_call.jsonl": {"replies": ["Open Settings, then Security.", "PIN reset"]}}
ROWS = {row["file"]: row for row in FILES + GATES if "file" in row}


def upload(api, name, path, **options):
    response = api.post("/suites/upload", params={"name": name, **options}, content=path.read_bytes())
    assert response.status_code == 201, response.text
    return response.json()


def by_file(row):
    return row["file"]


@pytest.mark.parametrize("row", READ, ids=by_file)
def test_a_file_gives_its_cases(embedded, name, row):
    upload(embedded, name, FIELD / row["file"], **row.get("options", {}))
    cases = list(embedded.items(f"/suites/{name}/cases"))
    logs = [case["metadata"].get("logged", {}) for case in cases]
    replies = [log.get("reply") for log in logs]
    calls = [call for reply in replies if isinstance(reply, dict) for call in reply["tool_calls"]]
    found = {
        "cases": len(cases),
        "targets": [case["target"] for case in cases],
        "replies": replies,
        "calls": [call["function"]["name"] for call in calls],
        "tokens": [logs[0].get("input_tokens"), logs[0].get("output_tokens")],
    }
    expected = row | BOTH_CALLS.get(row["file"], {})
    assert cases
    for key in found.keys() & expected:
        assert found[key] == expected[key]


@pytest.mark.parametrize("row", [row for row in READ if row.keys() & {"sent", "not_sent"}], ids=by_file)
def test_the_model_is_sent_the_whole_prompt_and_no_answer(embedded, fake_models, name, row):
    upload(embedded, name, FIELD / row["file"], **row.get("options", {}))
    # A log has no targets, and a run needs something to score.
    cases = [case | {"target": case["target"] or "Fine"} for case in embedded.items(f"/suites/{name}/cases")]
    agent = fake_models.agent("Fine.")
    embedded.run(agent=agent, cases=cases)
    requests = fake_models.requests(agent)
    sent = json.dumps(requests)
    assert requests
    assert [text for text in row.get("sent", ()) if text not in sent] == []
    assert [text for text in row.get("not_sent", ()) if text in sent] == []


def test_options_that_may_count_from_one_are_refused(embedded, fake_models, name):
    row = ROWS["options_from_one.jsonl"]
    upload(embedded, name, FIELD / row["file"])
    response = embedded.post("/runs", json={"agent": fake_models.agent("A"), "suite": name})
    assert response.status_code == 422 and re.search(row["or_warns"], response.text)


@pytest.mark.parametrize("row", [row for row in GATES if "baseline" in row], ids=lambda row: row["baseline"])
def test_a_worse_candidates_results_are_not_approved(embedded, row):
    choices = {"filter": "2"} if row["or_warns"] == "filter" else {}
    with pytest.warns(UserWarning, match=row["or_warns"]) if not choices else nullcontext():
        sides = {
            side: {"results": read_results(FIELD / row[side], choices)} for side in ("baseline", "candidate")
        }
    assert embedded.gate(**sides, policy={"rule": "threshold", "min_cases": 6})["verdict"] != "approve"


def test_a_model_that_always_approves_fails_an_audit_log(embedded, fake_models, name, tmp_path):
    verdicts = {f"Refund {n} EUR": "APPROVE" if n < 80 else "REJECT" for n in range(120)}

    def decide(request):
        return verdicts[request["messages"][-1]["content"]]

    def verdict_on(candidate):
        sides = {"baseline": fake_models.agent(decide), "candidate": fake_models.agent(candidate)}
        return embedded.gate(**sides, suite=name)["verdict"]

    stages = [{"pipeline_id": text, "stage_id": "decide", "input": text} for text in verdicts]
    ends = [{"pipeline_id": text, "is_complete": True, "verdict": verdicts[text]} for text in verdicts]
    (tmp_path / "audit").write_text(json_lines(*stages, *ends))
    upload(embedded, name, tmp_path / "audit")
    assert (verdict_on("APPROVE"), verdict_on(decide)) == ("block", "approve")
