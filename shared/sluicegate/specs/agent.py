"""An agent: a model with its prompt and settings."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from sluicegate.core.values import Name, Spec
from sluicegate.specs.model_access import BaseUrl, Params, VariableName, check_litellm_name


class Price(Spec):
    """US dollars for a million tokens."""

    input: float = Field(ge=0, le=1e9)
    """For a million tokens sent to the model."""
    output: float = Field(ge=0, le=1e9)
    """For a million tokens that it writes."""

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class Agent(Spec):
    """What is being measured. A plain string stands for `{model: …}`."""

    model_config = ConfigDict(hide_input_in_errors=True)

    model: str = Field(min_length=1, max_length=300)
    """Any litellm name or `scripted/…`; with `base_url` or `endpoint` it is sent as typed."""
    base_url: BaseUrl | None = None
    """An OpenAI-compatible server, called directly."""
    endpoint: Name | None = None
    """A named endpoint from the operator's config."""
    api_key_env: VariableName | None = None
    """The variable on the worker that holds the key."""
    via: Literal["litellm"] | None = None
    """Send `base_url` through litellm, with a litellm model name."""
    params: Params = Field(default_factory=dict)
    """Sampling settings. Only what is set is sent."""
    system_prompt: str | None = None
    """Sent in place of the environment's instructions. For a judge, it comes before the rubric."""
    actions: Literal["tools", "json"] = "tools"
    """`json` is for models without tool calling."""
    json_schema: bool = True
    """Whether a request for JSON carries its schema as `response_format`."""
    price: Price | None = None
    """For models whose price litellm doesn't know."""

    @property
    def kind(self) -> str:
        """Which of a worker's drivers plays it."""
        return "model"

    @property
    def name(self) -> str:
        """What runs, gates and reports call it."""
        return self.model

    @model_validator(mode="after")
    def _check_route(self) -> Self:
        if not self.model.isprintable() or not self.model.strip():
            raise ValueError("model must be printable text")
        if self.endpoint is not None:
            for name in ("base_url", "api_key_env", "via"):
                if getattr(self, name) is not None:
                    raise ValueError(f"{name} can't be set with endpoint, which brings its own")
        elif self.base_url is None or self.via is not None:
            check_litellm_name(self.model)
        return self


def _model_as_agent(value: object) -> object:
    return {"model": value} if isinstance(value, str) else value


AgentOrModel = Annotated[Agent, BeforeValidator(_model_as_agent, json_schema_input_type=Agent | str)]
