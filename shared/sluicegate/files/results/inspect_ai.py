"""Reads the samples of an Inspect AI log as results."""

import hashlib
from collections import Counter
from string import ascii_uppercase
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject, clean_json, clean_text
from sluicegate.files.limits import MAX_ROWS
from sluicegate.files.records.choices import Chooser
from sluicegate.files.records.columns import as_id, as_tags
from sluicegate.files.records.source import listed, shown
from sluicegate.files.results.episodes import ImportedResults
from sluicegate.files.results.scores import as_scores


def is_inspect_log(document: JsonObject) -> bool:
    return isinstance(document.get("eval"), dict) and "task" in document["eval"] and "version" in document


def read_inspect(log: JsonObject, chooser: Chooser) -> ImportedResults:
    chooser.one("model", [log["eval"]["model"]], "the log has")
    read = ImportedResults()
    unread: dict[str, None] = {}
    for sample in log.get("samples") or ():
        asked = _as_text(sample["input"])
        error = _error(sample)
        result = {
            "case_id": clean_text(as_id(sample["id"])),
            "scores": {} if error else _scores(sample.get("scores") or {}, unread),
            "tags": as_tags((sample.get("metadata") or {}).get("tags")),
            # Ids are often positions, which a shuffled dataset gives to other questions.
            "doc_hash": hashlib.sha256(clean_text(asked).encode()).hexdigest(),
        }
        options = dict(zip(ascii_uppercase, sample.get("choices") or (), strict=False))
        shown_input = "\n".join([asked, *(f"{letter}. {text}" for letter, text in options.items())])
        read.add(result, shown_input, _output(sample.get("output") or {}), _target(sample, options), error)
    status = log.get("status", "started")
    if not any(result["scores"] for result in read.results):
        cause = "scored samples" if read.results else "samples; run it without --no-log-samples"
        raise InvalidInput(f"the Inspect AI log, whose status is {shown(status)}, has no {cause}")
    config = log["eval"].get("config") or {}
    if status != "success":
        _add_unfinished(read, log["eval"]["dataset"].get("sample_ids") or [], config.get("epochs") or 1)
        read.warnings.append(
            f"The log's status is {shown(status)}, not 'success'. Samples that didn't finish count as errors."
        )
    if unread:
        read.warnings.append(
            f"Values that are no number or grade count as missing, in {listed(list(unread))}."
        )
    if reducers := [name for name in config.get("epochs_reducer") or () if name != "mean"]:
        read.warnings.append(f"Epochs are read as repeats and averaged, not reduced by {listed(reducers)}.")
    return read


def _scores(given: JsonObject, unread: dict[str, None]) -> dict[str, float]:
    scores: dict[str, float] = {}
    for scorer, score in given.items():
        value = score["value"]
        named = {f"{scorer}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {scorer: value}
        for name, each in named.items():
            try:
                scores |= as_scores({clean_text(name): clean_json(each)})
            except InvalidInput:
                unread[name] = None
    return scores


def _add_unfinished(read: ImportedResults, ids: list[Any], epochs: int) -> None:
    """Or a model that stopped early would be judged by the samples that it got through."""
    if len(ids) * epochs > MAX_ROWS:
        raise InvalidInput(f"the log has more than the limit of {MAX_ROWS:,} samples")
    done = Counter(result["case_id"] for result in read.results)
    for case_id in (clean_text(as_id(each)) for each in ids):
        for _ in range(epochs - done[case_id]):
            read.add({"case_id": case_id, "scores": {}}, error="the sample didn't finish")


def _error(sample: JsonObject) -> str | None:
    if error := sample.get("error"):
        return str((error.get("message") if isinstance(error, dict) else None) or error)
    return "the sample was invalidated" if sample.get("invalidation") else None


def _target(sample: JsonObject, options: dict[str, Any]) -> str:
    given = sample.get("target") or []
    targets = map(str, given if isinstance(given, list) else [given])
    return "; ".join(f"{each}. {options[each]}" if each in options else each for each in targets)


def _output(output: JsonObject) -> str | None:
    choices = output.get("choices")
    return output.get("completion") or (_as_text(choices[0]["message"]["content"]) if choices else None)


def _as_text(value: Any) -> str:
    """Text, the parts of a message, or whole messages."""
    if not isinstance(value, list):
        return str(value or "")
    return "\n".join(
        f"{item['role']}: {_as_text(item['content'])}" if "role" in item else item.get("text", "")
        for item in value
    )
