"""The operator's config file, named by `SLUICEGATE_CONFIG`."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import Field, ValidationError

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import Name, Spec
from sluicegate.specs.agent import Price
from sluicegate.specs.problems import invalid_input

EventType = Literal["run.ended", "gate.ended", "deployment.changed"]


class Endpoint(Spec):
    """A model server with its key and limits. The limits hold across all workers."""

    base_url: str | None = None
    """Left out, the model is a litellm name and goes to its own provider."""
    via: Literal["litellm"] | None = None
    api_key_env: str | None = None
    concurrency: int | None = Field(default=None, ge=1)
    requests_per_minute: float | None = Field(default=None, gt=0)
    tokens_per_minute: float | None = Field(default=None, gt=0)
    prices: dict[str, Price] = Field(default_factory=dict)
    """By model name."""


class Webhook(Spec):
    url: str
    secret_env: str
    """The variable that holds the signing secret."""
    events: list[EventType] = Field(default=list(get_args(EventType)))


class Config(Spec):
    endpoints: dict[Name, Endpoint] = Field(default_factory=dict)
    webhooks: list[Webhook] = Field(default_factory=list)
    plugins: list[str] = Field(default_factory=list)
    """Modules, or `.py` files relative to the config, that define environments and scorers."""


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    from sluicegate.files.documents import read_document

    try:
        config = Config.model_validate(read_document(path) or {})
    except ValidationError as error:
        raise InvalidInput(f"{path}: {invalid_input(error, model=Config)}") from None
    config.plugins = [str((path.parent / p).resolve()) if p.endswith(".py") else p for p in config.plugins]
    return config
