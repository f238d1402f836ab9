from functools import partial
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from sluicegate.core.errors import Conflict
from sluicegate.resources import Change, Gate, Status
from sluicegate.stats.policy import Verdict
from sluicegate.wording.breakdowns import TAG_HEADER, tag_row
from sluicegate.wording.reviews import standing
from sluicegate.wording.verdicts import what_happened
from sluicegate_cli.commands.reviews import GateId, gate_commands
from sluicegate_cli.following import Warnings
from sluicegate_cli.output.exits import Exit, exit_for_gate
from sluicegate_cli.output.saving import save
from sluicegate_cli.output.terminal import err, out, print_json
from sluicegate_cli.parsing.options import Json, LabelFilter, Limit, Output, text_pairs, with_groups
from sluicegate_cli.requests import flags
from sluicegate_cli.requests.policy_flags import MaxRounds
from sluicegate_cli.session import connect
from sluicegate_cli.shipping.after_verdict import AfterVerdict, ModelFile, apply_gate
from sluicegate_cli.views import words
from sluicegate_cli.views.cases import CASE_HEADER, case_row
from sluicegate_cli.views.gates import GATE_HEADER, gate_row, show_gate, show_gate_page

app = Typer()
app.add_typer(gate_commands)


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
        words.show_list(found, "tags", TAG_HEADER, partial(tag_row, gate), limit=limit, as_json=as_json)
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
    from sluicegate_cli.commands.gate import decide  # The other commands here need none of its imports.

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
            screen.message(what_happened(gate))
        for sentence in standing(gate):
            screen.prose(sentence)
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
        Literal["markdown", "junit", "html"] | None,
        Option(help="By default `markdown`, `junit` for an .xml file, or `html` for an .html file."),
    ] = None,
    output: Output = None,
) -> None:
    """Write a gate's report for a pull request, for a CI system's test tab, or as one page."""
    by_suffix: dict[str, Literal["junit", "html"]] = {".xml": "junit", ".html": "html", ".htm": "html"}
    implied = by_suffix.get(output.suffix.lower()) if output else None
    with connect() as session:
        text = session.client.get_gate_report(gate_id, format or implied or "markdown")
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


def _say_if_partial(gate: Gate) -> None:
    if gate.cases_used < gate.cases_total:
        err.line(
            f"This list is partial: the gate has read {gate.cases_used:,} of {gate.cases_total:,} cases."
        )
