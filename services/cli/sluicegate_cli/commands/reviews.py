"""The commands of `gates` and `runs` that take a second look at a verdict or a scorer."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.wording import count
from sluicegate.core.values import JsonObject
from sluicegate.resources import Gate
from sluicegate.specs.reviews import ReviewMode
from sluicegate.wording.reviews import standing
from sluicegate_cli.commands.episodes import RunId
from sluicegate_cli.commands.run import Spec
from sluicegate_cli.following import Warnings
from sluicegate_cli.output.exits import Exit
from sluicegate_cli.output.saving import save
from sluicegate_cli.output.terminal import err, out, print_json
from sluicegate_cli.parsing.options import DEFAULT_CONCURRENCY, Json, Output, flag, given, with_groups
from sluicegate_cli.requests import flags
from sluicegate_cli.requests.specs import Draft
from sluicegate_cli.session import Session, command, connect
from sluicegate_cli.shipping.after_verdict import AfterVerdict, ModelFile
from sluicegate_cli.views import words
from sluicegate_cli.views.reviews import show_run_agreement, show_waiting

gate_commands, run_commands = Typer(), Typer()

GateId = Annotated[str, Argument(metavar="GATE", help="The gate's id.")]
CaseFiles = Annotated[
    list[Path] | None, flag(flags.CASES, "FILE", "Other cases, such as with mended targets.", "--cases")
]
Suite = Annotated[str | None, flag(flags.CASES, "NAME", "An imported suite: `NAME` or `NAME@VERSION`.")]

_POLL_SECONDS = 0.2


def rescoring_body(
    spec: Path | None, cases: list[Path] | None, suite: str | None, reading: flags.FileFlags
) -> JsonObject:
    draft = Draft.read(spec)
    draft.set_cases(flags.CaseFlags(cases=cases, suite=suite), reading)
    draft.body.pop("import_options", None)
    return draft.body


@gate_commands.command()
@with_groups
def rescore(
    gate_id: GateId,
    spec: Spec = None,
    *,
    cases: CaseFiles = None,
    suite: Suite = None,
    match: Annotated[
        str | None, flag("Scoring", "HOW", "Another way to compare answers with targets.")
    ] = None,
    reading: flags.FileFlags,
    scoring: flags.ScoringFlags,
    limits: flags.LimitFlags,
    labels: flags.Labels = None,
    after_verdict: AfterVerdict,
    model_file: ModelFile,
    as_json: flags.JsonResult = False,
) -> Exit:
    """Score a gate's plays by other cases, another match or other scorers, as a new gate. Exits as `gate`."""
    from sluicegate_cli.commands.gate import decide  # The other commands here need none of its imports.

    body = rescoring_body(spec, cases, suite, reading)
    flags.lay_over(body, limits, labels, scoring.scorers())
    with connect() as session:
        client = session.client
        first = client.get_gate(gate_id)
        after_verdict.check(model_file, from_deployment=first.deployment is not None, names_an_agent=True)
        if match:
            played = first.record.environment or client.get_gate(first.parts[0].gate_id).record.environment
            environment = flags.section(body, "environment")
            environment.setdefault("name", played and played.name)
            flags.section(environment, "options")["match"] = match
        ended = decide(session, {}, lambda: client.rescore_gate(gate_id, body), Warnings(), as_json=as_json)
        return after_verdict.conclude(session, ended, model_file, as_json=as_json)


@gate_commands.command()
@with_groups
def review(
    gate_id: GateId,
    *,
    mode: Annotated[ReviewMode, Option(help="Mark `each` reply, or choose the better, `pairwise`.")] = "each",
    question: Annotated[str | None, Option(metavar="TEXT", help="What the reviewers are asked.")] = None,
    limits: flags.LimitFlags,
    labels: flags.Labels = None,
    as_json: flags.JsonResult = False,
) -> Exit:
    """Let people score a gate's plays, as a new gate. Exits as `gate` does, or with 3 while it waits."""
    body = given(mode=mode, question=question)
    flags.lay_over(body, limits, labels, [])
    with connect() as session:
        gate = session.client.review_gate(gate_id, body)
        Warnings()(gate.warnings)
        return _go_on(session, gate.id, as_json=as_json)


@gate_commands.command()
def reviews(
    gate_id: GateId,
    answers: Annotated[Path | None, Option(metavar="FILE", help="The spreadsheet, filled in.")] = None,
    output: Output = None,
    as_json: Json = False,
) -> Exit:
    """Write a review's open pairs as a spreadsheet, or with --answers take one back and exit as `review`."""
    if answers and output:
        raise InvalidInput("give --answers or --output, not both")
    with connect() as session:
        if answers is None:
            if output and output.is_file():
                _refuse_to_lose_answers(session, gate_id, output)
            save(session.client.export_reviews(gate_id), output)
            if output:
                pairs = count(session.client.get_review_progress(gate_id).open, "open pair")
                err.line(f"Wrote {pairs} to {output}.")
            return Exit.OK
        upload = session.client.upload_reviews(gate_id, answers)
        replaced = f", of which {upload.replaced:,} replace earlier ones" if upload.replaced else ""
        err.line(f"Took {count(upload.taken, 'new answer')}{replaced}.")
        return _go_on(session, gate_id, as_json=as_json)


def _refuse_to_lose_answers(session: Session, gate_id: str, path: Path) -> None:
    from sluicegate.gates.reviews.files import answered_ids

    if not (answered := answered_ids(path)):
        return
    if unsent := answered & {review.id for review in session.client.list_reviews(gate_id, state="open")}:
        raise InvalidInput(
            f"{path} holds {count(len(unsent), 'answer')} that the review doesn't have yet; "
            "send it with --answers, or write to another file"
        )


def _go_on(session: Session, gate_id: str, *, as_json: bool) -> Exit:
    """Until the gate has ended or only people can take it further. Ctrl-C leaves it as it is."""
    client, gate = session.client, session.client.get_gate(gate_id)
    if not _rests(gate):
        err.line((f"Reading gate {gate_id}.", "dim"))
        if session.start_worker:
            client.retry_gate(gate_id)  # Only so does this process's worker take up a gate that is going.
            session.start_worker(gate.record.limits.concurrency or DEFAULT_CONCURRENCY)
    while not _rests(gate := client.get_gate(gate_id)):
        time.sleep(_POLL_SECONDS)
    if gate.ended:
        return AfterVerdict().conclude(session, gate, ModelFile(), as_json=as_json)
    show_waiting(session, gate, err if as_json else out)
    if as_json:
        print_json(gate.model_dump(mode="json"))
    return Exit.INCONCLUSIVE


def _rests(gate: Gate) -> bool:
    return gate.ended or gate.awaits_people


@gate_commands.command()
def override(
    gate_id: GateId,
    reason: Annotated[str, Option(metavar="TEXT", help="Why. It stays on the record.")],
    as_json: Json = False,
) -> None:
    """Let a gate be applied whatever its verdict. Who, when and why are recorded."""
    with connect() as session:
        gate = session.client.override_gate(gate_id, reason)

    def show(gate: Gate) -> None:
        out.prose(standing(gate)[0])
        ship = command("gates", "apply", gate.id, *(() if gate.deployment else ("--write", "FILE")))
        out.line(f"Its verdict is still {gate.verdict}. To ship the candidate: {ship}")

    words.show_one(gate, show, as_json=as_json)


@run_commands.command()
def agreement(
    run_id: RunId,
    labels: Annotated[Path, Option(metavar="FILE", help="A table or JSON with `case_id` and `label`.")],
    label_column: Annotated[str | None, Option(metavar="NAME", help="The column of labels.")] = None,
    as_json: Json = False,
) -> None:
    """Compare a run's scores with people's labels, such as thumbs up and down."""
    from sluicegate.gates.reviews.files import read_labels

    found = read_labels(labels, label_column)
    with connect() as session:
        result = session.client.get_run_agreement(run_id, found)
    if result.unmatched:
        err.warning(f"Left out {count(result.unmatched, 'label')} for which the run has no scored episode.")
    words.show_one(result, show_run_agreement, as_json=as_json)
