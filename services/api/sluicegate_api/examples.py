"""Request bodies for the OpenAPI document."""

from fastapi.openapi.models import Example

_OWN_MODEL = {"model": "my-finetune", "base_url": "http://127.0.0.1:8080/v1", "params": {"temperature": 0}}
_QUESTIONS = [
    {"id": "sum", "input": "What is 17 + 25?", "target": 42},
    {"id": "product", "input": "What is 12 times 12?", "target": 144},
]

RUNS = {
    "scripted": Example(
        summary="A scripted agent, which needs no key",
        value={"environment": "release", "agent": "scripted/careful"},
    ),
    "own_model": Example(
        summary="Your own model on your own questions",
        value={
            "environment": {"name": "answer", "options": {"match": "number"}},
            "cases": _QUESTIONS,
            "agent": _OWN_MODEL,
            "repeats": 3,
            "limits": {"concurrency": 8, "max_total_tokens": 100_000},
            "labels": {"team": "search"},
        },
    ),
}

GATES = {
    "scripted": Example(
        summary="Two scripted agents on generated release tasks",
        value={"baseline": "scripted/careful", "candidate": "scripted/hasty"},
    ),
    "results": Example(
        summary="Results from another tool",
        value={
            "baseline": {"results": [{"case_id": "a", "scores": {"task": 1}}]},
            "candidate": {"results": [{"case_id": "a", "scores": {"task": 0}}]},
            "policy": {"rule": "threshold", "min_cases": 1},
        },
    ),
}

RESCORINGS = {
    "path": Example(
        summary="Check that the evidence was read first",
        value={"scorers": [{"type": "path", "required": ["inspect", "submit"], "ordered": True}]},
    )
}

SUITES = {"cases": Example(summary="Two questions", value={"name": "arithmetic", "cases": _QUESTIONS})}

DEPLOYMENTS = {"scripted": Example(summary="A model by name", value={"agent": "scripted/careful"})}
