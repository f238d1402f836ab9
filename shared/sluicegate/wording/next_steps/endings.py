"""The next steps for each way in which a run or gate can end."""

from sluicegate.core.causes import Cause, CauseCode
from sluicegate.resources import Gate, Run
from sluicegate.wording.next_steps.doubts import after_doubt
from sluicegate.wording.next_steps.failures import after_failure
from sluicegate.wording.next_steps.step import NextStep, command, redo, retry


def next_steps(work: Run | Gate) -> list[NextStep]:
    """Empty while it is going, and where nothing is left to do."""
    if not work.ended:
        return []
    return _after_gate(work) if isinstance(work, Gate) else _after_run(work)


def _after_run(run: Run) -> list[NextStep]:
    cause = run.cause or Cause()
    if run.status == "completed":
        return _app_errors(run, {"app": (run.id, run.stop_reasons)})
    if run.gate_id and any(scorer["type"] == "pairwise" for scorer in run.record.scorers_json):
        return [NextStep("It holds a judge's calls, and goes on only with its gate:", _show(run.gate_id))]
    if run.source_run_id and cause.code is CauseCode.SOURCE_UNFINISHED:
        return [
            NextStep("A rescoring calls no agent. Finish its source:", ("runs", "retry", run.source_run_id)),
            NextStep("Then score what that added:", retry(run)),
        ]
    if cause.code is CauseCode.GATE_DECIDED:
        return [NextStep("Its gate needed no more of it. To play the rest all the same:", retry(run))]
    if cause.code is CauseCode.GATE_STOPPED:
        return [NextStep("It stopped with its gate, which says how to go on:", _show(cause.facts["gate_id"]))]
    steps = _after_stop(run)
    if run.gate_id:
        steps.append(NextStep("That is for this run alone. For a verdict, see its gate:", _show(run.gate_id)))
    return steps


def _after_gate(gate: Gate) -> list[NextStep]:
    if part_of := gate.record.part_of:
        whole = _show(part_of.gate_id)
        return [] if gate.verdict == "approve" else [NextStep("The whole gate says how to go on:", whole)]
    if gate.verdict is None:
        return _after_stop(gate)
    if gate.may_ship or gate.shipping:
        return _after_approval(gate)
    if gate.verdict == "approve":
        override = command("gates", "override", gate.id, reason="TEXT")
        return [NextStep("To ship it all the same, on the record:", override)]
    steps = after_doubt(gate) if gate.verdict == "inconclusive" else []
    if stops := gate.abnormal_stops:
        baseline, candidate = (gate.baseline_run_id, stops.baseline), (gate.candidate_run_id, stops.candidate)
        steps += _app_errors(gate, {"baseline's app": baseline, "candidate's app": candidate})
    return steps


def _after_stop(work: Run | Gate) -> list[NextStep]:
    if work.status == "cancelled":
        return [NextStep("What was played is kept. To go on:", retry(work))]
    return after_failure(work)


def _after_approval(gate: Gate) -> list[NextStep]:
    if (shipping := gate.shipping) is None:
        return []
    name = shipping.deployment
    if shipping.state == "ready":
        text = f"It has not been applied: the deployment {name} still names the baseline. To ship it:"
        return [NextStep(text, ("gates", "apply", gate.id))]
    if shipping.state == "outdated":
        text = (
            f"It was not applied, and can't be: {name} has moved since. To gate against what is in service:"
        )
        return [NextStep(text, redo(gate))]
    by = f" by {shipping.applied_by}" if shipping.applied_by else ""
    applied = f"It was applied to the deployment {name}{by}, as revision {shipping.revision}"
    if shipping.state == "in_service":
        return [
            NextStep(
                f"{applied}, and its model is in service. To go back:", ("deployments", "rollback", name)
            )
        ]
    return [NextStep(f"{applied}. A later change has replaced that:", ("deployments", "show", name))]


def _app_errors(work: Run | Gate, apps: dict[str, tuple[str | None, dict[str, int]]]) -> list[NextStep]:
    steps = [
        NextStep(
            f"The {name} crashed in {crashes:,} of its episodes, which score 0. To list them:",
            command("episodes", "list", run_id, stop_reason="app_error"),
        )
        for name, (run_id, stops) in apps.items()
        if run_id and (crashes := stops.get("app_error"))
    ]
    again = NextStep(
        "`episodes show` has each one's last output. Mend the app, then start afresh.", redo(work)
    )
    return [*steps, again] if steps else []


def _show(gate_id: str) -> tuple[str, ...]:
    return "gates", "show", gate_id
