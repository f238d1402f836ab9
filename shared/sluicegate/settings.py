"""Settings of the server processes, from `SLUICEGATE_*` variables."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from sluicegate.core.errors import InvalidInput


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SLUICEGATE_", env_ignore_empty=True, allow_inf_nan=False)

    data_dir: Path = Path(".sluicegate")
    """The folder that holds the data when no database and Redis are named."""
    database_url: SecretStr | None = None
    """The address of PostgreSQL, as `postgresql://…`."""
    redis_url: SecretStr | None = None
    """The address of Redis, as `redis://…` or `rediss://…`."""
    config: Path | None = None
    """The operator's config file. Give every process the same one."""

    lease_seconds: float = Field(default=15, ge=1)
    """How long a silent worker keeps its episodes before others take them. Give every process the same
    value."""
    drain_seconds: float = Field(default=60, ge=0)
    """How long a worker lets its calls in flight finish after SIGTERM."""
    call_timeout_seconds: float = Field(default=600, gt=0)
    """How long a worker waits for one reply from a model."""
    step_timeout_seconds: float = Field(default=120, gt=0)
    """How long a worker waits for one call to a plugin, an OpenEnv server or an MCP server."""

    api_keys: SecretStr | None = None
    """The keys that the API accepts, each as `NAME:SCOPE:SECRET`, with commas between them."""
    allowed_urls: Annotated[list[str], NoDecode] = []
    """The URLs that a request may name, with commas between them."""
    key_variables: Annotated[list[str], NoDecode] = []
    """The workers' variables that a request may name, with commas between them. Set it on the API and the
    workers."""
    allowed_hosts: Annotated[list[str], NoDecode] = []
    """Further host names that an API without keys answers to, with commas between them."""
    allow_anonymous: bool = False
    """Lets an API without keys listen on addresses other than loopback."""
    metrics_key: SecretStr | None = None
    """A secret that a worker's `/metrics` then asks for as a bearer token."""
    webhook_secret: SecretStr | None = None
    """The secret with which the API signs the events for a request's own `webhook`."""

    jaeger_url: str | None = None
    """Where people open Jaeger. With it, the API gives links to traces."""
    log_level: str = "INFO"
    """How much is logged: `DEBUG`, `INFO`, `WARNING` or `ERROR`. With `DEBUG`, a command also shows an
    error's traceback."""

    @field_validator("allowed_urls", "allowed_hosts", "key_variables", mode="before")
    @classmethod
    def _split_on_commas(cls, value: object) -> object:
        if isinstance(value, str):
            return [part.strip() for part in value.split(",") if part.strip()]
        return value

    @field_validator("key_variables")
    @classmethod
    def _are_names(cls, names: list[str]) -> list[str]:
        if not all(name.isascii() and name.isidentifier() for name in names):
            raise ValueError("must be names of variables with commas between them, such as VLLM_KEY,APP_KEY")
        return names


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise InvalidInput(cause, field=f"SLUICEGATE_{str(first['loc'][0]).upper()}") from None
