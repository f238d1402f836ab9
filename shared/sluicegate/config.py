"""The operator's config file, named by `SLUICEGATE_CONFIG`."""

from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field, ValidationError, model_validator

from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.core.values import Name, Spec
from sluicegate.specs.agent import Price
from sluicegate.specs.app import App, CodeApp
from sluicegate.specs.mcp import McpServer
from sluicegate.specs.model_access import BaseUrl, VariableName

EventType = Literal["run.ended", "gate.ended", "deployment.changed"]


class Endpoint(Spec):
    """A model server with its key and limits. The limits hold across all workers."""

    base_url: BaseUrl | None = None
    """Left out, the model is a litellm name and goes to its own provider."""
    via: Literal["litellm"] | None = None
    provider: Name | None = None
    """The litellm provider, such as `anthropic`, whose models alone may be named here."""
    api_key_env: VariableName | None = None
    concurrency: int | None = Field(default=None, ge=1)
    requests_per_minute: float | None = Field(default=None, gt=0)
    tokens_per_minute: float | None = Field(default=None, gt=0)
    prices: dict[str, Price] = Field(default_factory=dict)
    """By model name."""

    @model_validator(mode="after")
    def _key_has_one_destination(self) -> Self:
        if self.api_key_env and not (self.base_url or self.provider):
            raise ValueError("api_key_env needs base_url or provider, or callers could send the key anywhere")
        if self.provider and self.base_url and not self.via:
            raise ValueError("provider is for litellm; with a base_url, leave it out or set `via: litellm`")
        return self


class Webhook(Spec):
    url: str
    secret_env: VariableName
    """The variable that holds the signing secret."""
    events: list[EventType] = Field(default=list(get_args(EventType)))


class Config(Spec):
    endpoints: dict[Name, Endpoint] = Field(default_factory=dict)
    apps: dict[Name, App] = Field(default_factory=dict)
    mcp_servers: dict[Name, McpServer] = Field(default_factory=dict)
    webhooks: list[Webhook] = Field(default_factory=list)
    plugins: list[str] = Field(default_factory=list)
    """Modules, or `.py` files relative to the config, that define environments and scorers."""


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    from sluicegate.files.records.documents import read_document

    try:
        config = Config.model_validate(read_document(path) or {})
    except ValidationError as error:
        raise InvalidInput(f"{path}: {invalid_input(error, model=Config)}") from None
    config.plugins = [str((path.parent / p).resolve()) if p.endswith(".py") else p for p in config.plugins]
    config.mcp_servers = {name: server.located(path.parent) for name, server in config.mcp_servers.items()}
    config.apps |= {
        name: app.located(path.parent) for name, app in config.apps.items() if isinstance(app, CodeApp)
    }
    return config
