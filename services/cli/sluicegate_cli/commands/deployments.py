from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from sluicegate.core.errors import InvalidInput, SluicegateError
from sluicegate.core.values import JsonObject
from sluicegate.resources import Deployment, Gate
from sluicegate_cli.commands.run import Spec
from sluicegate_cli.following import Warnings, close_progress, follow_gate, follow_run
from sluicegate_cli.output.exits import Exit, exit_for_gate
from sluicegate_cli.output.terminal import Screen, err, out, print_json
from sluicegate_cli.parsing.options import Json, Limit, flag, text_pairs, with_groups
from sluicegate_cli.requests import flags
from sluicegate_cli.requests.agent_flags import AgentFlags, is_agent, set_agent, set_sides
from sluicegate_cli.requests.parts import read_parts
from sluicegate_cli.requests.specs import Draft
from sluicegate_cli.session import Session, connect
from sluicegate_cli.shipping.after_verdict import AfterVerdict, ModelFile
from sluicegate_cli.views import words
from sluicegate_cli.views.deployments import (
    DEPLOYMENT_HEADER,
    deployment_row,
    drift_line,
    name_of,
    show_deployment,
)
from sluicegate_cli.views.gates import show_gate

app = Typer()

_GUARDS = "Gate and watch"

Name = Annotated[str, Argument(metavar="NAME", help="The deployment's name.")]


@app.command("set")
@with_groups
def set_deployment(
    name: Name,
    spec: Spec = None,
    *,
    model: Annotated[str | None, flag(flags.AGENT, "MODEL", "The model in service.")] = None,
    agent: AgentFlags,
    gate: Annotated[
        Path | None, flag(_GUARDS, "FILE", "The gate that candidates must pass: a spec without the sides.")
    ] = None,
    watch: Annotated[
        str | None, flag(_GUARDS, "EVERY", "Check for drift this often, such as `24h`. `off` ends it.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Set the agent in service without gating it, its gate or its watch. What is left out stays as it is.

    Of a spec, only `agent`, `gate` and `watch` are read.
    """
    if spec and not model and not spec.exists():
        raise InvalidInput(f"there is no file {spec}; if that is a model, put --model before it")
    draft = Draft.read(spec)
    guards = _guards(draft, gate, watch)
    if not guards or model or agent != AgentFlags() or "agent" in draft.body:
        set_agent(draft, model, agent)
    with connect() as session:
        deployment = session.client.set_deployment(name, draft.body.get("agent"), **guards)
        _play_reference(session, deployment)
    words.show_one(deployment, show_deployment, as_json=as_json)


def _guards(draft: Draft, gate_file: Path | None, watch: str | None) -> JsonObject:
    guards: JsonObject = {name: draft.body[name] for name in ("gate", "watch") if name in draft.body}
    if watch is not None:
        guards["watch"] = None if watch == "off" else {"every": watch}
    if gate_file or isinstance(guards.get("gate"), dict):
        gate = Draft.read(gate_file) if gate_file else Draft(guards["gate"], draft.folder)
        gate.set_cases(flags.CaseFlags(), flags.FileFlags())
        read_parts(gate)
        guards["gate"] = gate.body
    return guards


def _play_reference(session: Session, deployment: Deployment) -> None:
    """Without a server, nothing is played unless this command plays it."""
    if session.start_worker is None or deployment.drift is None:
        return
    for run_id in deployment.drift.reference_run_ids:
        if not session.client.get_run(run_id).ended:
            err.line("Playing the reference on every case.")
            run = follow_run(session, partial(session.client.retry_run, run_id), Warnings())
            if run.status != "completed":
                raise SluicegateError(
                    f"the watch is set, but its reference, run {run_id}, stopped: {run.error}"
                )


@app.command("gate")
@with_groups
def gate_candidate(
    name: Name,
    *,
    candidate: Annotated[str | None, flag(flags.AGENT, "MODEL", "The model that might ship.")] = None,
    version: Annotated[
        str | None,
        flag(flags.AGENT, "TEXT", "Tells it from earlier models of that name.", "--candidate-version"),
    ] = None,
    agent: AgentFlags,
    labels: flags.Labels = None,
    as_json: flags.JsonResult = False,
    after_verdict: AfterVerdict,
    model_file: ModelFile,
) -> Exit:
    """Put a candidate through the deployment's own gate. Exits as `gate` does."""
    if candidate is None and agent.app is None:
        raise InvalidInput("is missing; name the model that might ship", field="--candidate")
    draft = Draft({}, Path())
    set_sides(draft, {"candidate": (candidate, None)}, agent)
    if not is_agent(side := draft.body["candidate"]):
        raise InvalidInput("must be a model or an app, as it is played afresh", field="--candidate")
    after_verdict.check(
        model_file, from_deployment=True, names_an_agent=True, is_bare_app="model" not in side
    )
    with connect() as session:
        start = partial(
            session.client.create_deployment_gate,
            name,
            side,
            version=version,
            apply=after_verdict.apply,
            labels=text_pairs(labels, "--label"),
        )
        ended = follow_gate(session, start, Warnings())
        close_progress(ended, "gate", as_json=as_json)
        exit_code = after_verdict.conclude(session, ended, model_file, as_json=as_json)
        if after_verdict.apply and exit_code is Exit.OK:
            _start_reference(session, name)
        return exit_code


def _start_reference(session: Session, name: str) -> None:
    """After a move. A server starts it by itself, and a setting that changes nothing does so here."""
    if session.start_worker and (watch := session.client.get_deployment(name).watch):
        _play_reference(session, session.client.set_deployment(name, watch=watch))


@app.command()
def check(name: Name, as_json: flags.JsonResult = False) -> Exit:
    """Check a watched deployment for drift now. Exits 0 if healthy, 1 if it has drifted, 3 if the check can't
    tell and 4 if it failed."""
    with connect() as session:
        client = session.client
        _start_reference(session, name)

        def start() -> Gate:
            gate = client.check_deployment(name)
            # It may be one that a killed command left.
            return client.retry_gate(gate.id) if session.start_worker and not gate.ended else gate

        ended = follow_gate(session, start, Warnings())
        close_progress(ended, "gate", as_json=as_json)
        drift = client.get_deployment(name).drift
        if as_json:
            print_json(ended.model_dump(mode="json"))
        else:
            show_gate(session, ended)
            out.line()
    if drift is None or drift.gate_id != ended.id:
        raise SluicegateError(f"deployment {name} changed during the check; check it again")
    # The gate's own reason has been shown, unless there is more to it.
    has_more = as_json or "served_model" in drift.causes
    (err if as_json else out).prose(
        drift_line(name, drift) if has_more else f"Drift of {name}: {drift.status}."
    )
    return Exit.BLOCKED if drift.status == "drifted" else exit_for_gate(ended)


@app.command("list")
def list_deployments(limit: Limit = 50, as_json: Json = False) -> None:
    """List deployments by name."""
    with connect() as session:
        found = session.client.list_deployments()
        words.show_list(found, "deployments", DEPLOYMENT_HEADER, deployment_row, limit=limit, as_json=as_json)


@app.command()
def show(name: Name, as_json: Json = False) -> None:
    """Show a deployment's agent and history."""
    with connect() as session:
        deployment = session.client.get_deployment(name)
    words.show_one(deployment, show_deployment, as_json=as_json)


@app.command()
@with_groups
def rollback(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="The deployment. Left out, only the file is restored.")
    ] = None,
    *,
    model_file: ModelFile,
    as_json: Json = False,
) -> None:
    """Return a deployment, the file in --write, or both, to the previous model."""
    screen, in_file = err if as_json else out, model_file.check()
    if name is None:
        if model_file.write is None:
            raise InvalidInput("name a deployment, or a file with --write")
        change = model_file.restore(screen)
        if as_json:
            print_json(asdict(change))
        return
    with connect() as session:
        deployment = session.client.roll_back_deployment(name)
    old, new = (name_of(change.agent) for change in deployment.history[-2:])
    screen.line(
        f"Deployment {name} is back to {new} "
        + (f"(it was {old})." if old != new else "as it was set up before.")
    )
    if as_json:
        print_json(deployment.model_dump(mode="json"))
    if model_file.write:
        old, new = (change.agent.get("model", "no model") for change in deployment.history[-2:])
        _follow_rollback(model_file, in_file, old, new, screen)


def _follow_rollback(file: ModelFile, in_file: str | None, old: str, new: str, screen: Screen) -> None:
    """The backup is of the time before `old` was written, so it is no use if that never happened."""
    if in_file == new or old == new:
        screen.line(f"{file.write} is unchanged.")
        return
    try:
        if in_file != old:
            raise InvalidInput(f"{file.write} names {in_file or 'no model'}, not {old}, so it is unchanged")
        restored = file.restore(screen).new
    except InvalidInput as error:
        raise SluicegateError(f"the deployment was rolled back, but {error}") from None
    if restored != new:
        err.warning(f"The file's backup named {restored or 'no model'}, but the deployment names {new}.")
