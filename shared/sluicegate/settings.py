"""Settings of the server processes, from `SLUICEGATE_*` variables."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from sluicegate.core.errors import InvalidInput


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SLUICEGATE_", env_ignore_empty=True, allow_inf_nan=False)

    data_dir: Path = Path(".sluicegate")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    config: Path | None = None

    lease_seconds: float = Field(default=15, ge=1)
    drain_seconds: float = Field(default=60, ge=0)
    call_timeout_seconds: float = Field(default=600, gt=0)
    step_timeout_seconds: float = Field(default=120, gt=0)

    api_keys: SecretStr | None = None
    allowed_urls: Annotated[list[str], NoDecode] = []
    allowed_hosts: Annotated[list[str], NoDecode] = []
    allow_anonymous: bool = False
    metrics_key: SecretStr | None = None
    webhook_secret: SecretStr | None = None

    jaeger_url: str | None = None
    log_level: str = "INFO"

    @field_validator("allowed_urls", "allowed_hosts", mode="before")
    @classmethod
    def _split_on_commas(cls, value: object) -> object:
        if isinstance(value, str):
            return [part.strip() for part in value.split(",") if part.strip()]
        return value


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInput(first["msg"], field=f"SLUICEGATE_{str(first['loc'][0]).upper()}") from None
