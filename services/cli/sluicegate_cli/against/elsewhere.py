"""Code that both sides reach at one address. It can't be run as the revision has it, so it may not differ."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from sluicegate.config import Config
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.specs.app import CodeApp, UrlApp
from sluicegate_cli.against import yardstick
from sluicegate_cli.against.environments import Setting
from sluicegate_cli.against.git import FLAG, code_has
from sluicegate_cli.against.revision import Revision

_LOOPBACK = ("127.0.0.1", "::1", "0.0.0.0")
_SERVES_A_MODEL = r"""[(=] *["'`](POST )?/(v1/)?chat/completions"""
_AS_CODE = "give it as a `command` with a local data folder"
_TWO_ADDRESSES = "serve each version at an address of its own, and name them with --baseline and --candidate"


class Remote(NamedTuple):
    what: str
    address: str
    """A URL's scheme, host and port, as one process serves all its paths. Else a name, or `docker`."""
    advice: str


def remotes_of_environment(setting: Setting) -> Iterator[Remote]:
    if setting.plugin is None and isinstance(url := setting.scoring.get("url"), str):
        yield Remote("the environment", _address(url), "change it apart from the agent")
    for server in setting.servers:
        if address := server.address or _container(server.program):
            yield Remote("the MCP server", _address(address), _AS_CODE)


def remotes_of_agent(
    revision: Revision, agent: JsonObject, code: CodeApp | None, config: Config
) -> Iterator[Remote]:
    app = agent.get("app")
    if isinstance(configured := config.apps.get(str(app)), UrlApp):
        app = configured.url
    if address := _container(code) if code else app.get("url") if isinstance(app, dict) else app:
        yield Remote("the app", _address(str(address)), f"{_AS_CODE}, or {_TWO_ADDRESSES}")
    endpoint = config.endpoints.get(str(agent.get("endpoint")))
    server = agent.get("base_url") or (endpoint and endpoint.base_url) or agent.get("endpoint")
    if server and _may_serve_the_model(revision, is_the_agent=app is None):
        yield Remote("the model", _address(str(server)), _TWO_ADDRESSES)


def require_same_code(
    revision: Revision, shared: Sequence[Remote], changed: Sequence[str], external: Sequence[str]
) -> Iterator[str]:
    """Gives a notice for each that the user has called `external`."""
    for remote in shared if changed else ():
        if remote.address not in map(_address, external):
            raise InvalidInput(
                f"{remote.what} runs elsewhere ({remote.address}), so both sides would get the same code, "
                f"though files differ from {revision.name}'s ({yardstick.some_of(changed)}). If it is built "
                f"from this repository, {remote.advice}. If it isn't, add --external {remote.address}",
                field=FLAG,
            )
        yield f"Both sides use {remote.what} at {remote.address}, so a change in its code isn't measured."


def require_same_version(old: JsonObject, new: JsonObject) -> None:
    """`old` and `new` are agents."""
    before, after = old.get("app"), new.get("app")
    if not (isinstance(before, dict) and isinstance(after, dict)) or before.get("url") != after.get("url"):
        return
    if before.get("version") != after.get("version"):
        raise InvalidInput(
            f"differs, but both sides would ask whichever version is at its `url` now; {_TWO_ADDRESSES}",
            field="agent.app.version",
        )


def _address(given: str) -> str:
    """Without a key that the URL may hold."""
    try:
        parts = urlsplit(given)
        host = "localhost" if parts.hostname in _LOOPBACK else parts.hostname
        return f"{parts.scheme}://{host}{f':{parts.port}' if parts.port else ''}" if host else given
    except ValueError:  # The server says what is wrong with it.
        return given


def _container(program: CodeApp | None) -> str | None:
    """An image was built before the gate began, from whatever was there."""
    command = (program and program.command) or [""]
    engine = Path(command[0]).name
    return engine if engine in ("docker", "podman") and {"run", "exec"} & {*command[1:3]} else None


def _may_serve_the_model(revision: Revision, *, is_the_agent: bool) -> bool:
    """Most model servers are nobody's own code, so it takes a sign: a route, or a gateway's own file."""
    for path in (revision.working / name for name in revision.changed):
        is_yaml = path.suffix in (".yaml", ".yml") and path.is_file()
        if "Modelfile" in path.name or (is_yaml and b"\nmodel_list:" in b"\n" + path.read_bytes()):
            return True
    return is_the_agent and code_has(revision.working, "--extended-regexp", "-e", _SERVES_A_MODEL)
