from functools import partial
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from sluicegate.core.errors import Conflict
from sluicegate.core.gate.policy import Verdict
from sluicegate.core.text import wording
from sluicegate.resources import Change, Gate, Status
from sluicegate.resources.tags import GateTag
from sluicegate_cli import flags
from sluicegate_cli.after_verdict import AfterVerdict, ModelFile, apply_gate
from sluicegate_cli.commands.gate import decide
from sluicegate_cli.exits import Exit, exit_for_gate
from sluicegate_cli.following import Warnings
from sluicegate_cli.options import Json, LabelFilter, Limit, Output, text_pairs, with_groups
from sluicegate_cli.policy_flags import MaxRounds
from sluicegate_cli.saving import save
from sluicegate_cli.session import connect
from sluicegate_cli.terminal import err, out, print_json
from sluicegate_cli.views import words
from sluicegate_cli.views.gates import CASE_HEADER, GATE_HEADER, case_row, gate_row, show_gate, show_gate_page

app = Typer()

GateId = Annotated[str, Argument(metavar="GATE", help="The gate's id.")]
_TAG_HEADER = ("Tag", "Mean delta", "Cases", "Worse", "Better", "Errored")


@app.command("list")
def list_gates(
    status: Annotated[Status | None, Option(help="Only in this state.")] = None,
    verdict: Annotated[Verdict | None, Option(help="Only with this verdict.")] = None,
    model: Annotated[str | None, Option(help="Only with this model as a side.")] = None,
    labels: LabelFilter = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List gates, newest first."""
    wanted = text_pairs(labels, "--label")
    with connect() as session:
        gates = session.client.list_gates(status=status, verdict=verdict, model=model, labels=wanted)
        words.show_list(gates, "gates", GATE_HEADER, gate_row, limit=limit, as_json=as_json)


@app.command()
def show(gate_id: GateId, as_json: Json = False) -> None:
    """Show a gate's verdict and the reasons for it."""
    with connect() as session:
        gate = session.client.get_gate(gate_id)
        Warnings()(gate.warnings)
        if as_json:
            print_json(gate.model_dump(mode="json"))
        else:
            show_gate(session, gate)
            show_gate_page(session, gate)


@app.command()
def cases(
    gate_id: GateId,
    change: Annotated[Change | None, Option(help="Only those that changed in this way.")] = None,
    tag: Annotated[str | None, Option(help="Only those with this tag, in any letter case.")] = None,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """List the cases that a gate read, from the largest drop to the largest gain."""
    with connect() as session:
        gate = session.client.get_gate(gate_id)
        found = session.client.list_gate_cases(gate_id, change=change, tag=tag)
        words.show_list(found, "cases", CASE_HEADER, partial(case_row, gate), limit=limit, as_json=as_json)
    _say_if_partial(gate)


@app.command("tags")
def list_tags(gate_id: GateId, limit: Limit = 50, as_json: Json = False) -> None:
    """List how the cases that a gate read changed, tag by tag, worst first."""
    with connect() as session:
        gate, found = session.client.get_gate(gate_id), session.client.list_gate_tags(gate_id)
        words.show_list(found, "tags", _TAG_HEADER, _tag_row, limit=limit, as_json=as_json)
    _say_if_partial(gate)


@app.command()
def cancel(gate_id: GateId, as_json: Json = False) -> None:
    """Stop a gate and the runs that it drives. What was played is kept."""
    with connect() as session:
        gate = session.client.cancel_gate(gate_id)
    words.show_one(gate, lambda _: out.line(f"Gate {gate.id} is {gate.status}."), as_json=as_json)


@app.command()
@with_groups
def retry(
    gate_id: GateId,
    *,
    limits: flags.LimitFlags,
    max_rounds: MaxRounds = None,
    after_verdict: AfterVerdict,
    model_file: ModelFile,
    as_json: flags.JsonResult = False,
) -> Exit:
    """Go on with a gate that has no verdict, had errors or ran out of rounds. Exits as `gate` does."""
    with connect() as session:
        client = session.client
        gate = client.get_gate(gate_id)
        _check(gate, after_verdict, model_file)
        spec = gate.spec if not gate.ended else {}
        ended = decide(
            session,
            spec,
            lambda: client.retry_gate(gate_id, limits=limits.given(), max_rounds=max_rounds),
            Warnings(),
            as_json=as_json,
        )
        return after_verdict.conclude(session, ended, model_file, as_json=as_json)


@app.command()
@with_groups
def apply(gate_id: GateId, *, model_file: ModelFile, as_json: Json = False) -> Exit:
    """Move the deployment, and the file in --write, to an approved candidate. Exits as `gate` does."""
    screen = err if as_json else out
    with connect() as session:
        gate = session.client.get_gate(gate_id)
        moves = gate.deployment is not None or model_file.write is None
        if moves and gate.deployment is None:
            raise Conflict(f"gate {gate.id} has no deployment as its baseline; to ship it, use --write FILE")
        _check(gate, AfterVerdict(apply=moves), model_file)
        if not gate.ended:
            raise Conflict(f"gate {gate.id} has no verdict yet")
        code = exit_for_gate(gate)
        if code is not Exit.OK:
            screen.prose(gate.reason if gate.verdict and gate.reason else f"No verdict: {gate.error}")
        result = {"outcome": "deployed" if code is Exit.OK else "kept_old", "deployment": None}
        if moves:
            result = apply_gate(session.client, gate, screen).model_dump(mode="json")
    model_file.record(gate, screen)
    if as_json:
        print_json(result)
    return code


@app.command()
def report(
    gate_id: GateId,
    format: Annotated[
        Literal["markdown", "junit"] | None,
        Option(help="By default `markdown`, or `junit` for an .xml file."),
    ] = None,
    output: Output = None,
) -> None:
    """Write a gate's report for a pull request, or for a CI system's test tab."""
    is_xml = output is not None and output.suffix.lower() == ".xml"
    with connect() as session:
        text = session.client.get_gate_report(gate_id, format or ("junit" if is_xml else "markdown"))
    save([text.encode()], output)


@app.command()
def delete(gate_ids: Annotated[list[str], Argument(metavar="GATE...")]) -> None:
    """Delete ended gates, unless a deployment's history rests on them. Their runs stay."""
    with connect() as session:
        for gate_id in gate_ids:
            session.client.delete_gate(gate_id)
            out.line(f"Deleted gate {gate_id}.")


def _check(gate: Gate, after_verdict: AfterVerdict, model_file: ModelFile) -> None:
    has_agent = gate.candidate_agent is not None
    after_verdict.check(model_file, from_deployment=gate.deployment is not None, names_an_agent=has_agent)


def _tag_row(tag: GateTag) -> list[str]:
    counts = (tag.cases, *(tag.changes[change] for change in ("worse", "better", "errored")))
    moved = wording.delta(tag.delta) if any(tag.changes.values()) else "not compared"
    return [words.short(tag.tag, 40), moved, *map(wording.whole, counts)]


def _say_if_partial(gate: Gate) -> None:
    if gate.cases_used < gate.cases_total:
        err.line(
            f"This list is partial: the gate has read {gate.cases_used:,} of {gate.cases_total:,} cases."
        )
