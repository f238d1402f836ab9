from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument

from sluicegate.core.values import JsonObject
from sluicegate.resources import Run
from sluicegate_cli.following import Warnings, close_progress, follow_run, mention_unfinished
from sluicegate_cli.output.exits import Exit, exit_for_run
from sluicegate_cli.output.terminal import err, out, print_json
from sluicegate_cli.parsing.options import flag, given, with_groups
from sluicegate_cli.requests import flags
from sluicegate_cli.requests.agent_flags import AgentFlags, set_agent
from sluicegate_cli.requests.specs import Draft
from sluicegate_cli.session import Session, connect
from sluicegate_cli.views.runs import show_run
from sluicegate_cli.views.words import show_estimate, show_one

Spec = Annotated[
    Path | None,
    Argument(metavar="SPEC", help="The request as YAML or JSON. Flags override it.", show_default=False),
]


@with_groups
def run(
    spec: Spec = None,
    *,
    model: Annotated[
        str | None,
        flag(flags.AGENT, "MODEL", "A litellm name such as `openai/gpt-4o`, or a model at --base-url."),
    ] = None,
    agent: AgentFlags,
    cases: flags.CaseFlags,
    scoring: flags.ScoringFlags,
    limits: flags.LimitFlags,
    reuse: flags.Reuse = None,
    labels: flags.Labels = None,
    dry_run: flags.DryRun = False,
    as_json: flags.JsonResult = False,
    reading: flags.FileFlags,
) -> Exit:
    """Play and score one agent. Exits 0 if every episode was scored, else 4.

    `sluicegate run --model openai/gpt-4o --cases questions.csv`
    """
    draft = Draft.read(spec)
    set_agent(draft, model, agent)
    draft.body.update(given(reuse=reuse))
    flags.lay_over(draft.body, limits, labels, scoring.scorers())
    draft.set_cases(cases, reading)
    with connect() as session:
        return start_run(session, draft.body, dry_run=dry_run, as_json=as_json)


def start_run(session: Session, body: JsonObject, *, dry_run: bool, as_json: bool) -> Exit:
    estimate, warn = session.client.estimate_run(body), Warnings()
    show_estimate(out if dry_run and not as_json else err, estimate)
    warn(estimate.warnings)
    if not dry_run:
        mention_unfinished(session)
        return play(session, lambda: session.client.create_run(body), warn, as_json=as_json)
    if as_json:
        print_json(estimate.model_dump(mode="json"))
    return Exit.OK


def play(session: Session, start: Callable[[], Run], warn: Warnings, *, as_json: bool) -> Exit:
    ended = follow_run(session, start, warn)
    close_progress(ended, "run", as_json=as_json)
    show_one(ended, lambda run: show_run(session, run), as_json=as_json)
    return exit_for_run(ended)
