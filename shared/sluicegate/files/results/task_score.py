"""Settles which of a results file's scores is `task`."""

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.records.choices import Chooser
from sluicegate.files.records.columns import plain
from sluicegate.files.records.source import shown
from sluicegate.stats.signals import suggests_less_is_better

TASK_NAMES = {"score", "correct", "is_correct", "pass", "passed", "success"}


def name_task(results: list[JsonObject], chooser: Chooser, *, is_harness: bool) -> None:
    """A harness's metrics are rival measures of one thing, so a file with several needs a choice."""
    names = list(dict.fromkeys(name for result in results for name in result["scores"]))
    metric = chooser.one("metric", names, "the file has the metrics", needed=is_harness)
    usual = [name for name in names if plain(name) == "task"] or [n for n in names if plain(n) in TASK_NAMES]
    if metric is None and len(usual) == 1:
        for result in results:
            result["scores"] = {"task" if n == usual[0] else n: v for n, v in result["scores"].items()}
        return
    metric = metric or (names[0] if is_harness else None)
    # As `task`, where more is better, such a metric would approve the worse model.
    if metric is None or suggests_less_is_better(metric):
        if metric and usual:
            raise InvalidInput(f"{shown(metric)} can't stand for `task`, as less of it seems to be better")
        return
    for result in results:
        scores = result["scores"]
        if metric in scores:
            scores["task"] = scores[metric]
        else:
            scores.pop("task", None)
