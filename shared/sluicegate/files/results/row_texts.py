"""What a row of results says in words, for a gate's cases to show."""

from typing import Any

from sluicegate.core.text.json_text import as_text, value_at
from sluicegate.core.values import JsonObject
from sluicegate.files.records.columns import TARGET_NAMES, plain
from sluicegate.files.results.scores import is_score

HARNESS_NAMES = {"doc_id", "filtered_resps"}  # lm-evaluation-harness's samples

_INPUT_NAMES = ("input", "question", "prompt")
_OUTPUT_NAMES = ("output", "response", "prediction", "completion", "reply")
_AS_OFTEN_THE_MODELS = ("answer", "answers")
_TARGET_NAMES = tuple(name for tier in TARGET_NAMES for name in tier if name not in _AS_OFTEN_THE_MODELS)


def texts_in(record: JsonObject) -> tuple[Any, Any, Any]:
    """The row's input, output and target."""
    fields = {plain(key): value for key, value in record.items()}
    asked, said, target = (
        next((fields[name] for name in names if name in fields), None)
        for names in (_INPUT_NAMES, _OUTPUT_NAMES, _TARGET_NAMES)
    )
    if not fields.keys() >= HARNESS_NAMES:
        return asked, said, target
    arguments, replies = fields.get("arguments"), fields.get("resps")
    asked = value_at(arguments, ["gen_args_0", "arg_0"] if isinstance(arguments, dict) else ["0", "0"])
    said = value_at(replies, ["0", "0"])  # for multiple choice this is a likelihood, not a reply
    return (
        asked if isinstance(asked, str) else fields.get("doc"),
        said if isinstance(said, str) else None,
        target,
    )


def error_text(record: JsonObject, column: str) -> str:
    """A flag or a code says nothing without its column's name."""
    cell = record[column]
    return f"{column} is {as_text(cell)}" if is_score(cell) else as_text(cell)
