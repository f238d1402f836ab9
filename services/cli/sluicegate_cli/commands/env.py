"""What serves and plays an environment is imported only once it is needed, so that `--help` stays quick."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from sluicegate.core.episode.environment import Environment
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject, Spec
from sluicegate_cli.output.terminal import out, print_json
from sluicegate_cli.parsing.options import (
    DEFAULT_HOST,
    DEFAULT_PORT,
    Host,
    Json,
    Port,
    given,
    json_or_text,
    json_pairs,
    with_groups,
)
from sluicegate_cli.requests.specs import read_file_options
from sluicegate_cli.session import connect
from sluicegate_cli.views.environments import show_environment

app = Typer()


@dataclass(frozen=True, slots=True)
class Choice:
    name: Annotated[str, Argument(metavar="NAME", help="`release`, or one of your own environments.")]
    task: Annotated[str | None, Option(help="The default task. For `release`, also MODEL_RELEASE_TASK.")] = (
        None
    )
    max_steps: Annotated[
        int | None,
        Option(metavar="N", help="The default step limit. For `release`, also MODEL_RELEASE_MAX_STEPS."),
    ] = None
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="An option of the environment. Repeatable.")
    ] = None

    def load(self) -> tuple[type[Environment], Spec, JsonObject]:
        """The environment, its options, and the default params of a reset."""
        from sluicegate.config import load_config
        from sluicegate.envs.catalog import profile_of
        from sluicegate.registry import load_registry
        from sluicegate.settings import load_settings

        environment = load_registry(load_config(load_settings().config)).environment(self.name)
        profile, options = profile_of(environment), json_pairs(self.option, "--option")
        read_file_options(self.name, options, lambda _: Path())
        texts = {name: os.environ.get(variable) for name, variable in profile.param_variables.items()}
        params = {name: json_or_text(text) for name, text in texts.items() if text}
        params |= given(task_name=self.task, max_steps=self.max_steps)
        return environment, profile.read_options(options, under="options"), params


@app.command("list")
def list_environments(as_json: Json = False) -> None:
    """List what is installed, with options and actions. --json has their schemas."""
    with connect() as session:
        environments = list(session.client.list_environments())
    if as_json:
        print_json([environment.model_dump(mode="json") for environment in environments])
        return
    for position, environment in enumerate(environments):
        if position:
            out.line()
        show_environment(environment)


@app.command()
@with_groups
def serve(
    choice: Choice,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    capacity: Annotated[int, Option(min=1, metavar="N", help="Connections at one time.")] = 64,
) -> None:
    """Serve an environment over the OpenEnv protocol."""
    from sluicegate.settings import load_settings
    from sluicegate_api.env_server import create_env_app
    from sluicegate_cli.servers.hosting import run_server
    from sluicegate_cli.servers.processes import run_app

    environment, options, params = choice.load()
    server = create_env_app(environment, options, capacity=capacity, default_params=params)
    run_server(run_app(load_settings(), server, host, port))


@app.command()
@with_groups
def play(
    choice: Choice,
    seed: Annotated[int | None, Option(metavar="N", help="For `release`, picks a generated task.")] = None,
    case_id: Annotated[str | None, Option(metavar="ID", help="One of the environment's own cases.")] = None,
) -> None:
    """Play one episode yourself, as an agent would see it."""
    from sluicegate.envs.catalog import profile_of
    from sluicegate_cli.manual_play import play_episode

    environment, options, params = choice.load()
    if not profile_of(environment).has_own_episodes:
        raise InvalidInput(f"{choice.name} has no episodes of its own; play `release` or one of your own")
    play_episode(environment, options, params, given(seed=seed, case_id=case_id))
