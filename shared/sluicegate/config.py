"""The operator's config file, named by `SLUICEGATE_CONFIG`."""

from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field, ValidationError, model_validator

from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.core.values import Name, Spec
from sluicegate.sandbox.config import SandboxConfig
from sluicegate.specs.agent import Price
from sluicegate.specs.app import App, CodeApp
from sluicegate.specs.mcp import McpServer
from sluicegate.specs.model_access import BaseUrl, VariableName

EventType = Literal["run.ended", "gate.ended", "gate.overridden", "deployment.changed", "deployment.drifted"]


class Endpoint(Spec):
    """A model server with its key and limits. The limits hold across all workers."""

    base_url: BaseUrl | None = None
    """An OpenAI-compatible server. Without it, the model is a litellm name and goes to its own provider."""
    via: Literal["litellm"] | None = None
    """Sends the calls to `base_url` through litellm, for a server that speaks another protocol."""
    provider: Name | None = None
    """A litellm provider, such as `anthropic`. Callers can then name only its models here."""
    api_key_env: VariableName | None = None
    """The worker's variable that holds the key. It needs `base_url` or `provider`, so that the key has one
    destination."""
    concurrency: int | None = Field(default=None, ge=1)
    """The most calls that may be in flight at once."""
    requests_per_minute: float | None = Field(default=None, gt=0)
    """The most calls in a minute. They are spread evenly, with bursts of at most one second's worth."""
    tokens_per_minute: float | None = Field(default=None, gt=0)
    """The most input and output tokens in a minute. A call counts as an estimate until its real usage is
    known."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """A price for each model's name. It wins over an agent's own `price`."""

    @model_validator(mode="after")
    def _key_has_one_destination(self) -> Self:
        if self.api_key_env and not (self.base_url or self.provider):
            raise ValueError("api_key_env needs base_url or provider, or callers could send the key anywhere")
        if self.provider and self.base_url and not self.via:
            raise ValueError("provider is for litellm; with a base_url, leave it out or set `via: litellm`")
        return self


class Webhook(Spec):
    url: str
    """Where the events are posted."""
    secret_env: VariableName
    """The API's variable that holds the signing secret."""
    events: list[EventType] = Field(default=list(get_args(EventType)))
    """The events to send."""


class Config(Spec):
    endpoints: dict[Name, Endpoint] = Field(default_factory=dict)
    """Model servers with their keys and limits, by name."""
    apps: dict[Name, App] = Field(default_factory=dict)
    """Your own programs that may play in a model's place, by name."""
    mcp_servers: dict[Name, McpServer] = Field(default_factory=dict)
    """MCP servers whose tools the `chat` environment may offer, by name."""
    webhooks: list[Webhook] = Field(default_factory=list)
    """The receivers that are told of events."""
    plugins: list[str] = Field(default_factory=list)
    """Modules, or `.py` files relative to the config, that define environments and scorers."""
    sandbox: SandboxConfig = Field(default_factory=SandboxConfig)
    """How the scorer `tests` runs a model's code."""
    databases: dict[Name, Path] = Field(default_factory=dict)
    """SQLite files for the scorer `sql`, by name. Their paths are relative to the config."""


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    from sluicegate.files.records.documents import read_document

    try:
        config = Config.model_validate(read_document(path) or {})
    except ValidationError as error:
        raise InvalidInput(f"{path}: {invalid_input(error, model=Config)}") from None
    config.plugins = [str((path.parent / p).resolve()) if p.endswith(".py") else p for p in config.plugins]
    config.sandbox = config.sandbox.located(path.parent)
    config.databases = {
        name: (path.parent / file.expanduser()).resolve() for name, file in config.databases.items()
    }
    config.mcp_servers = {name: server.located(path.parent) for name, server in config.mcp_servers.items()}
    config.apps |= {
        name: app.located(path.parent) for name, app in config.apps.items() if isinstance(app, CodeApp)
    }
    return config
