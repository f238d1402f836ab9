from dataclasses import asdict
from typing import Annotated

from typer import Argument, Typer

from sluicegate.core.errors import InvalidInput, SluicegateError
from sluicegate_cli import flags
from sluicegate_cli.after_verdict import ModelFile
from sluicegate_cli.agent_flags import AgentFlags, set_agent
from sluicegate_cli.commands.run import Spec
from sluicegate_cli.options import Json, Limit, flag, with_groups
from sluicegate_cli.session import connect
from sluicegate_cli.specs import Draft
from sluicegate_cli.terminal import Screen, err, out, print_json
from sluicegate_cli.views import words
from sluicegate_cli.views.deployments import DEPLOYMENT_HEADER, deployment_row, name_of, show_deployment

app = Typer()

Name = Annotated[str, Argument(metavar="NAME", help="The deployment's name.")]


@app.command("set")
@with_groups
def set_deployment(
    name: Name,
    spec: Spec = None,
    *,
    model: Annotated[str | None, flag(flags.AGENT, "MODEL", "The model in service.")] = None,
    agent: AgentFlags,
    as_json: Json = False,
) -> None:
    """Name the agent in service, with no gate. Of a spec, only the `agent` is read."""
    if spec and not model and not spec.exists():
        raise InvalidInput(f"there is no file {spec}; if that is a model, put --model before it")
    draft = Draft.read(spec)
    set_agent(draft, model, agent)
    with connect() as session:
        deployment = session.client.set_deployment(name, draft.body["agent"])
    words.show_one(deployment, show_deployment, as_json=as_json)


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
