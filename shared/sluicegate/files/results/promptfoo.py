"""Reads the results that promptfoo writes with `-o results.json` or `-o results.jsonl`."""

import hashlib
import json
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import JsonObject
from sluicegate.files.records.choices import Chooser
from sluicegate.files.records.columns import as_tags
from sluicegate.files.records.source import shown
from sluicegate.files.results.episodes import ImportedResults
from sluicegate.files.results.scores import as_scores

_ERROR = 2
_MOST_SHOWN = 10


def promptfoo_rows(entries: list[JsonObject]) -> list[JsonObject] | None:
    inner = entries[0].get("results")
    rows: Any = inner.get("results") if len(entries) == 1 and isinstance(inner, dict) else entries
    if isinstance(rows, list) and rows and isinstance(rows[0], dict):
        return rows if rows[0].keys() >= {"provider", "promptIdx", "testCase", "success"} else None
    return None


def read_promptfoo(rows: list[JsonObject], chooser: Chooser) -> ImportedResults:
    rows = sorted(rows, key=lambda row: (row["promptIdx"], row.get("testIdx", 0)))
    provider = chooser.one(
        "provider", list(dict.fromkeys(map(_provider, rows))), "the file has the providers"
    )
    rows = [row for row in rows if provider in (None, _provider(row))]
    # A prompt goes by its number, since its label may be its whole text, and two may share one.
    labels = {row["promptIdx"]: row["prompt"].get("label") for row in rows}
    numbers = {str(number): index for number, index in enumerate(labels, 1)}
    legend = ", ".join(shown(label) for label in list(labels.values())[:_MOST_SHOWN])
    prompt = chooser.one("prompt", list(numbers), f"the file has the prompts {legend}, numbered")
    rows = [row for row in rows if row["promptIdx"] == numbers[prompt or "1"]]
    read = ImportedResults()
    # Any reply passes a test with no assertion, so such tests would thin out a loss on the others.
    for row in (row for row in rows if row["testCase"].get("assert")):
        test = row["testCase"]
        tags = as_tags((test.get("metadata") or {}).get("tags"))
        result = {"case_id": _case_id(test), "scores": _scores(row), "tags": tags}
        said = (row.get("response") or {}).get("output")
        read.add(result, row["prompt"].get("raw"), said, error=row.get("error"))
    unchecked = sum(not row["testCase"].get("assert") for row in rows)
    if unchecked == len(rows):
        raise InvalidInput(
            "no test has an assertion, so promptfoo passes every reply; add some, and run it again"
        )
    if unchecked:
        read.warnings.append(
            f"Results with no assertion, which any reply passes, are left out: {unchecked:,}."
        )
    if not any(result["scores"] for result in read.results):
        raise InvalidInput(f"every result is an error, such as {shown(rows[0].get('error'))}")
    return read


def _provider(row: JsonObject) -> str:
    return str(row["provider"].get("label") or row["provider"]["id"])


def _case_id(test: JsonObject) -> str:
    """From the test's content: promptfoo's own numbers count each repeat as another test."""
    given = test.get("vars") or {}
    variables = {
        name: given[name] for name in sorted(given) if name != "sessionId" and not name.startswith("_")
    }
    checks = [_check(each) for each in test.get("assert") or ()]
    digest = hashlib.sha256(json.dumps([variables, checks], sort_keys=True).encode()).hexdigest()
    words = " ".join(as_text(value)[:60] for value in variables.values()).split()
    return f"{' '.join(words)[:60]} {digest[:12]}".strip()


def _check(assertion: JsonObject) -> list[Any]:
    inner = map(_check, assertion.get("assert") or ())
    return [*map(assertion.get, ("type", "value", "threshold")), *inner]


def _scores(row: JsonObject) -> dict[str, float]:
    grading = row.get("gradingResult") or {}
    parts = [grading, *(grading.get("componentResults") or ())]
    grader_failed = any((part.get("metadata") or {}).get("graderError") for part in parts if part)
    if row.get("failureReason") == _ERROR or (row.get("error") and not grading) or grader_failed:
        return {}
    return as_scores(
        (row.get("namedScores") or {})
        | {"task": row["success"], "pass": row["success"], "score": row.get("score")}
    )
