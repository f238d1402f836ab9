"""Other tools' files, through the API."""

import gzip

from sluicegate.files.results import read_results
from tests.files.helpers import FIELD


def test_sides_with_other_questions_are_refused(api):
    sides = {
        side: {"results": read_results(FIELD / f"lmeval_hash_{side}.jsonl")}
        for side in ("baseline", "candidate")
    }
    response = api.post("/gates", json=sides)
    assert response.status_code == 422 and "doc_hash differs in 3 cases" in response.text


def test_a_gzipped_upload_with_no_header(api):
    packed = gzip.compress((FIELD / "mmlu_headerless_quoted.csv").read_bytes())
    query = {"name": "headerless", "columns": "question,A,B,C,D,answer"}
    assert api.post("/suites/upload", params=query, content=packed).status_code == 201
    assert [case["target"] for case in api.items("/suites/headerless/cases")] == ["B", "D", "A"]
