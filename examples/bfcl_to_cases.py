"""Turns the Berkeley Function Calling Leaderboard into cases for the `chat` environment.

    python examples/bfcl_to_cases.py DATA_FOLDER > bfcl.jsonl
    sluicegate run --cases bfcl.jsonl --model my-model --base-url http://127.0.0.1:8080/v1

The folder is `berkeley-function-call-leaderboard/bfcl_eval/data` of github.com/ShishirPatil/gorilla
(Apache-2.0; questions and answers by the Gorilla team at UC Berkeley).
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CATEGORIES = ("simple_python", "multiple", "parallel", "parallel_multiple", "irrelevance")
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}

Json = dict[str, Any]


def cases(folder: Path) -> Iterator[Json]:
    for category in CATEGORIES:
        file = f"BFCL_v4_{category}.json"
        answers = {} if category == "irrelevance" else rows(folder / "possible_answer" / file)
        for row_id, row in rows(folder / file).items():
            calls = answers[row_id]["ground_truth"] if answers else []
            params = {
                "tools": [tool | {"parameters": json_schema(tool["parameters"])} for tool in row["function"]],
                "expected_calls": [
                    {"name": name, "arguments": pattern(arguments)}
                    for call in calls
                    for name, arguments in call.items()
                ],
            }
            yield {"id": row_id, "input": row["question"][0], "tags": [category], "params": params}


def rows(path: Path) -> dict[str, Json]:
    return {row["id"]: row for row in map(json.loads, path.read_text(encoding="utf-8").splitlines())}


def json_schema(schema: Json) -> Json:
    """BFCL's schemas have Python's names for types."""
    converted = {key: value for key, value in schema.items() if key not in ("type", "optional")}
    if schema.get("type", "any") != "any":
        converted["type"] = JSON_TYPES.get(schema["type"], schema["type"])
    if "properties" in schema:
        converted["properties"] = {name: json_schema(inner) for name, inner in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = json_schema(schema["items"])
    return converted


def pattern(value: Any) -> Any:
    """Each key of an answer, at any depth, has a list of the values that are accepted."""
    if isinstance(value, dict):
        return {key: one_of(accepted) for key, accepted in value.items()}
    return [pattern(item) for item in value] if isinstance(value, list) else value


def one_of(accepted: list[Any]) -> Any:
    """Among them, "" means that the key may be left out."""
    choices = [pattern(value) for value in accepted if value != ""] or [""]
    choice = choices[0] if len(choices) == 1 else {"$any_of": choices}
    return {"$optional": choice} if "" in accepted else choice


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for case in cases(Path(sys.argv[1])):
        print(json.dumps(case))
