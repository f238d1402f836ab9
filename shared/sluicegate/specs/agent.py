"""An agent: a model with its prompt and settings, an app, or the replies in a log."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from sluicegate.core.episode.pricing import Rates
from sluicegate.core.values import JsonObject, Name, Spec
from sluicegate.specs.app import AppIdentity, RequestedApp, UrlApp
from sluicegate.specs.model_access import BaseUrl, Params, VariableName, check_litellm_name

MODEL_SETTINGS = ("base_url", "endpoint", "api_key_env", "via", "params")
"""They take effect only where sluicegate calls the model."""

_DIGEST = re.compile(r"\.[0-9a-f]{12}$")


class Price(Spec):
    """US dollars for a million tokens."""

    input: float = Field(ge=0, le=1e9)
    """The price of a million tokens that are sent to the model."""
    output: float = Field(ge=0, le=1e9)
    """The price of a million tokens that the model writes."""
    cached_input: float | None = Field(default=None, ge=0, le=1e9)
    """The price of a million input tokens that the provider read from its cache. By default it is `input`."""
    cache_write: float | None = Field(default=None, ge=0, le=1e9)
    """The price of a million input tokens that the provider wrote to its cache. By default it is `input`."""

    @property
    def rates(self) -> Rates:
        return Rates(self.input, self.output, self.cached_input, self.cache_write)


class Agent(Spec):
    """What is being measured. A plain string stands for `{model: …}`."""

    model_config = ConfigDict(hide_input_in_errors=True)

    logged: bool = False
    """Replies with each case's `metadata.logged`, and calls no model. Only `price` may be set beside it."""
    app: RequestedApp | None = None
    """A program of your own that plays: an HTTP endpoint, or a name under `apps` in the operator's config."""
    model: str = Field(default="", max_length=300, validate_default=True)
    """A litellm name such as `openai/gpt-4o`, the name that your own server knows, or `scripted/…`. Beside an
    `app` it is optional, and replaces the app's own model."""
    base_url: BaseUrl | None = None
    """The address of an OpenAI-compatible server, such as `http://localhost:8080/v1`. It can't hold
    credentials, or a query other than `api-version`."""
    endpoint: Name | None = None
    """An endpoint in the operator's config. It takes the place of `base_url`, `api_key_env` and `via`."""
    api_key_env: VariableName | None = None
    """The name of the worker's variable that holds the key."""
    via: Literal["litellm"] | None = None
    """Sends the calls to `base_url` through litellm, for a server that speaks another protocol. `model` is
    then a litellm name."""
    params: Params = Field(default_factory=dict)
    """Sampling settings, such as `temperature`. Nothing is sent that you didn't set."""
    system_prompt: str | None = None
    """Replaces the environment's instructions. For a judge, it comes before the rubric."""
    actions: Literal["tools", "json"] = "tools"
    """How the model acts: by calling `tools`, or by writing `json` if it can't call tools."""
    json_schema: bool = True
    """Whether a request for JSON carries its schema as `response_format`. Turn it off if the server refuses
    that."""
    price: Price | None = None
    """What the model costs, in US dollars, if litellm doesn't know or you pay another price."""
    app_identity: AppIdentity | None = None
    """Filled in when the agent is stored. An app that differs from it is refused."""

    @property
    def kind(self) -> str:
        """Which of a worker's drivers plays it."""
        return "logged" if self.logged else "model" if self.app is None else "app"

    @property
    def name(self) -> str:
        """What runs, gates and reports call it."""
        if self.logged:
            return "logged"
        return agent_name(self.model, {"url": self.app.url} if isinstance(self.app, UrlApp) else self.app)

    @property
    def shows_calls(self) -> bool:
        """Whether its tool calls can be seen. For an app, that is known once it has its identity."""
        known = self.app_identity
        return known is None or known.lists_tool_calls or (known.runs_on_worker and bool(self.model))

    @field_validator("model")
    @classmethod
    def _is_named(cls, model: str, info: ValidationInfo) -> str:
        if not model and info.data.get("app", "invalid") is None and not info.data.get("logged", True):
            raise ValueError("is required")
        return model

    @model_validator(mode="after")
    def _log_ignores_nothing(self) -> Self:
        if self.logged and (unused := self.model_dump(exclude_defaults=True, exclude={"logged", "price"})):
            raise ValueError(f"{next(iter(unused))} has no effect on logged replies")
        return self

    @model_validator(mode="after")
    def _app_ignores_nothing(self) -> Self:
        """Two sides that differ only in a setting without effect would be approved as equals."""
        if self.app is None:
            if self.app_identity is not None:
                raise ValueError("app_identity needs an app")
        elif self.system_prompt is not None or self.actions != "tools" or not self.json_schema:
            raise ValueError(
                "an app writes its own prompts; leave out system_prompt, actions and json_schema"
            )
        elif not self.model and (unused := [name for name in MODEL_SETTINGS if getattr(self, name)]):
            raise ValueError(f"{unused[0]} has no effect on an app without a model")
        return self

    @model_validator(mode="after")
    def _check_route(self) -> Self:
        if not self.model.isprintable() or self.model.isspace():
            raise ValueError("model must be printable text")
        if self.endpoint is not None:
            for name in ("base_url", "api_key_env", "via"):
                if getattr(self, name) is not None:
                    raise ValueError(f"{name} can't be set with endpoint, which brings its own")
        elif self.kind == "model" and (self.base_url is None or self.via is not None):
            check_litellm_name(self.model)
        return self


def agent_name(model: str, app: str | JsonObject | None) -> str:
    if app is None:
        return model
    label = _DIGEST.sub("", app) if isinstance(app, str) else app["url"][:200]
    return f"{model} in {label}" if model else f"app:{label}"


def _model_as_agent(value: object) -> object:
    return {"model": value} if isinstance(value, str) else value


AgentOrModel = Annotated[Agent, BeforeValidator(_model_as_agent, json_schema_input_type=Agent | str)]
