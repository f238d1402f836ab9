"""The commands for the remedies of an inconclusive gate."""

from sluicegate.files.limits import MAX_CASES
from sluicegate.resources import Gate
from sluicegate.stats.decision import Remedy
from sluicegate.wording.next_steps.step import NextStep, command, redo, retry


def after_doubt(gate: Gate) -> list[NextStep]:
    def remedies(action: str) -> list[Remedy]:
        return [remedy for remedy in gate.remedies if remedy.action == action]

    steps = []
    if remedies("retry") and gate.episodes_played + gate.counts.errored:
        steps.append(NextStep("To play the errored episodes again, and only those:", retry(gate)))
    if lasting := remedies("mend_errors"):
        steps += _mend_errors(gate, lasting)
    if rounds := [remedy.max_rounds for remedy in remedies("more_rounds") if remedy.max_rounds]:
        steps.append(NextStep("To go on with more rounds:", retry(gate, max_rounds=max(rounds))))
    if redo(gate) and not gate.review_of:
        steps += _more_cases(gate, remedies("more_cases"))
        if changes := [_setting(remedy, "policy.rule=rounds") for remedy in remedies("use_rounds")]:
            steps.append(
                NextStep("For a verdict on these cases alone, from a new gate:", redo(gate, *changes))
            )
    return steps


def _mend_errors(gate: Gate, remedies: list[Remedy]) -> list[NextStep]:
    part_ids = {part.name: part.gate_id for part in gate.parts}
    steps = [
        NextStep(
            f"To list the errored cases{_of_part(remedy)}:",
            command("gates", "cases", part_ids.get(remedy.part or "", gate.id), change="errored"),
        )
        for remedy in remedies
    ]
    again = "Where a retry only repeats an error, mend its cause. Then gate afresh."
    return [*steps, NextStep(again, redo(gate))]


def _more_cases(gate: Gate, remedies: list[Remedy]) -> list[NextStep]:
    if not remedies or any(side.run_id for side in gate.record.sides.values()):
        return []
    places = {part.name: place for place, part in enumerate(gate.parts, 1)}
    steps, changes = [], []
    for remedy in remedies:
        # A name of this gate's own, so that a failed import can't leave another gate's cases under it.
        suite = f"more-for-{gate.id}-{places[remedy.part]}" if remedy.part else f"more-for-{gate.id}"
        text = f"With the old and new cases{_of_part(remedy)} in one file, in place of FILE:"
        steps.append(NextStep(text, _import(suite, remedy)))
        changes.append(_setting(remedy, f"suite={suite}"))
    return [*steps, NextStep("Then gate on those, with the same policy:", redo(gate, *changes))]


def _import(suite: str, remedy: Remedy) -> tuple[str, ...]:
    """Reads the file as the gate's own was read, but for a larger sample."""
    options = dict(remedy.import_options)
    file = f"FILE#model={options.pop('model')}" if "model" in options else "FILE"
    if "columns" in options:
        options["columns"] = ",".join(options["columns"])
    if "max_cases" in options:
        options["max_cases"] = min(max(remedy.cases or 0, 2 * options["max_cases"]), MAX_CASES)
    return command("suites", "import", file, name=suite, **options)


def _setting(remedy: Remedy, setting: str) -> str:
    return f"parts.{remedy.part}.{setting}" if remedy.part else setting


def _of_part(remedy: Remedy) -> str:
    return f" of the part {remedy.part}" if remedy.part else ""
