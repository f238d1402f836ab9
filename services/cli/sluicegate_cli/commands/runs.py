from typing import Annotated, Literal

from typer import Argument, Option, Typer

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text import wording
from sluicegate.resources import Status
from sluicegate.wording.errors import errored_tags
from sluicegate_cli.commands.episodes import EpisodeFlags, RunId
from sluicegate_cli.commands.reviews import CaseFiles, Suite, rescoring_body, run_commands
from sluicegate_cli.commands.run import Spec, play
from sluicegate_cli.following import Warnings
from sluicegate_cli.output.exits import Exit
from sluicegate_cli.output.saving import save
from sluicegate_cli.output.terminal import err, out
from sluicegate_cli.parsing.options import Json, LabelFilter, Limit, Output, flag, text_pairs, with_groups
from sluicegate_cli.requests import flags
from sluicegate_cli.session import connect
from sluicegate_cli.views import words
from sluicegate_cli.views.runs import (
    RUN_HEADER,
    episode_counts,
    run_row,
    run_tag_header,
    run_tag_row,
    show_run,
)

app = Typer()
app.add_typer(run_commands)


@app.command("list")
def list_runs(
    status: Annotated[Status | None, Option(help="Only in this state.")] = None,
    model: Annotated[str | None, Option(help="Only of this model.")] = None,
    labels: LabelFilter = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List runs, newest first."""
    with connect() as session:
        runs = session.client.list_runs(status=status, model=model, labels=text_pairs(labels, "--label"))
        words.show_list(runs, "runs", RUN_HEADER, run_row, limit=limit, as_json=as_json)


@app.command()
def show(run_id: RunId, as_json: Json = False) -> None:
    """Show a run's scores, errors and cost."""
    with connect() as session:
        run = session.client.get_run(run_id)
        Warnings()(run.warnings)
        words.show_one(run, lambda run: show_run(session, run), as_json=as_json)


@app.command("tags")
def list_tags(
    run_id: RunId,
    score: Annotated[str, Option(metavar="NAME", help="The score to rank them by.")] = "task",
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """List an ended run's tags, worst first."""
    with connect() as session:
        found = session.client.list_run_tags(run_id, score=score)
        words.show_list(found, "tags", run_tag_header(score), run_tag_row, limit=limit, as_json=as_json)
        if lost := errored_tags(session.client.get_run(run_id)):
            err.prose((lost, "yellow"))


@app.command()
def cancel(run_id: RunId, as_json: Json = False) -> None:
    """Stop a run, and a gate that drives it. What was played is kept."""
    with connect() as session:
        run = session.client.cancel_run(run_id)
    told = f"Run {run.id} is {run.status}: {episode_counts(run.counts)}."
    words.show_one(run, lambda _: out.line(told), as_json=as_json)


@app.command()
@with_groups
def retry(run_id: RunId, *, limits: flags.LimitFlags, as_json: Json = False) -> Exit:
    """Play only what errored or never ran, and wait for the end. New limits replace the old."""
    with connect() as session:
        client = session.client
        return play(
            session, lambda: client.retry_run(run_id, limits=limits.given()), Warnings(), as_json=as_json
        )


@app.command()
@with_groups
def rescore(
    run_id: RunId,
    spec: Spec = None,
    *,
    match: Annotated[
        str | None,
        flag("Scoring", "HOW", "Compare the last reply with the target, as `run --match` does."),
    ] = None,
    cases: CaseFiles = None,
    suite: Suite = None,
    reading: flags.FileFlags,
    scoring: flags.ScoringFlags,
    limits: flags.LimitFlags,
    labels: flags.Labels = None,
    as_json: flags.JsonResult = False,
) -> Exit:
    """Score a run's stored trajectories with new scorers or targets, as a new run. The agent isn't called."""
    body = rescoring_body(spec, cases, suite, reading)
    matches = [{"type": "match", "match": match}] if match else []
    flags.lay_over(body, limits, labels, [*matches, *scoring.scorers()])
    if not (body.get("scorers") or body.get("cases") or body.get("suite")):
        raise InvalidInput(
            "name a scorer with --judge, --match or --scorer, or give a spec that has `scorers`; "
            "or give other cases with --cases"
        )
    with connect() as session:
        return play(session, lambda: session.client.rescore_run(run_id, body), Warnings(), as_json=as_json)


@app.command()
@with_groups
def export(
    run_id: RunId,
    *,
    format: Annotated[
        Literal["chat", "csv"] | None,
        Option(
            help="`chat`: JSON Lines of messages and rewards. `csv`: scores; the default for a .csv file."
        ),
    ] = None,
    usage: Annotated[
        bool, Option("--usage", help="Add the agent's cost, tokens and latency to a CSV.")
    ] = False,
    tags: Annotated[bool, Option("--tags", help="Add each case's tags.")] = False,
    output: Output = None,
    wanted: EpisodeFlags,
) -> None:
    """Export episodes for fine-tuning, or their scores for a spreadsheet."""
    is_csv = output is not None and output.suffix.lower() == ".csv"
    with connect() as session:
        chunks = session.client.export_run(
            run_id, format or ("csv" if is_csv else "chat"), usage=usage, tags=tags, **wanted.filters()
        )
        save(chunks, output)


@app.command()
def delete(run_ids: Annotated[list[str], Argument(metavar="RUN...")]) -> None:
    """Delete ended runs with their episodes, unless a deployment's history rests on them."""
    with connect() as session:
        for run_id in run_ids:
            session.client.delete_run(run_id)
            out.line(f"Deleted run {run_id}.")


@app.command()
def prune(
    older_than_days: Annotated[float, Option(metavar="DAYS", help="Counted from when a run or gate ended.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only count them.")] = False,
    as_json: Json = False,
) -> None:
    """Delete old runs and gates, except those that a deployment's history rests on."""
    with connect() as session:
        pruned = session.client.prune(older_than_days, dry_run=dry_run)
    verb = "Would delete" if dry_run else "Deleted"
    told = f"{verb} {wording.count(pruned.runs, 'run')} and {wording.count(pruned.gates, 'gate')}."
    words.show_one(pruned, lambda _: out.line(told), as_json=as_json)
