"""What the `chat` environment is told, for a whole suite and in each case's `params`."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from sluicegate.core.episode.environment import REPLY, ActionSpec
from sluicegate.core.episode.parameters import parameters_problem
from sluicegate.core.values import JsonObject, Spec
from sluicegate.envs.chat.arguments import check_words
from sluicegate.envs.columns import PromptOptions
from sluicegate.matching.matches import Match
from sluicegate.specs.agent import AgentOrModel
from sluicegate.specs.mcp import McpChoiceOrName

MAX_TOOLS = 1_000
_MAX_EXPECTED_CALLS = 200

Order = Literal["any", "listed"]
ExtraCalls = Literal["fail", "allow"]


def _usable_name(name: str) -> str:
    if not name.isprintable() or name != name.strip() or name == REPLY:
        raise ValueError(f"{name!r} can't be a tool's name")
    return name


def _with_known_words(arguments: JsonObject) -> JsonObject:
    check_words(arguments)
    return arguments


ToolName = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_usable_name)]
Arguments = Annotated[JsonObject, AfterValidator(_with_known_words)]
UserText = Annotated[str, Field(pattern=r"\S", coerce_numbers_to_str=True)]


class Tool(Spec):
    """A tool that the agent is offered. OpenAI's `{type: function, function: …}` is read too."""

    name: ToolName
    """The tool's name. One that providers refuse, such as `math.sum`, reaches the model as `math_sum`."""
    description: str = ""
    """What the model is told about the tool."""
    parameters: JsonObject = Field(default_factory=lambda: {"type": "object", "properties": {}})
    """The JSON Schema of its arguments."""
    returns: Any = None
    """What a call gets, unless one of the case's `results` fits it."""

    @model_validator(mode="before")
    @classmethod
    def _unwrapped(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        tool = dict(given)
        if isinstance(tool.get("function"), dict):
            tool |= tool.pop("function")
        if tool.get("type") == "function":
            del tool["type"]
        tool.pop("strict", None)
        for spelling in ("input_schema", "inputSchema"):
            if spelling in tool and "parameters" not in tool:
                tool["parameters"] = tool.pop(spelling)
        if tool.get("parameters") == {}:
            del tool["parameters"]
        return {key: value for key, value in tool.items() if value is not None}

    def as_action(self) -> ActionSpec:
        return ActionSpec(self.name, self.description, self.parameters)


def tools_problem(tools: list[Tool]) -> str | None:
    if (name := repeated(tool.name for tool in tools)) is not None:
        return f"two tools are named {name!r}"
    for tool in tools:
        if problem := parameters_problem(tool.parameters):
            return f"the parameters of {tool.name!r} {problem}"
    return None


def repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


class ExpectedCall(Spec):
    name: ToolName
    """The tool that is called."""
    arguments: Arguments | None = None
    """The call's arguments. If they are left out, any will do."""


class Result(ExpectedCall):
    """What a call like this one gets."""

    returns: Any = None
    """What such a call gets. Text is sent as it is, and other values as JSON."""
    error: str | None = Field(default=None, min_length=1)
    """In place of `returns`: the error that such a call gets."""

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if (self.returns is None) == (self.error is None) and (
            self.error or "returns" not in self.model_fields_set
        ):
            raise ValueError("give either `returns` or `error`")
        return self


def _name_as_call(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


class SimulatedUser(Spec):
    """A model that plays the user in cases with a `goal`."""

    agent: AgentOrModel
    """The model that plays the user. Its `system_prompt` comes before the goal."""

    @model_validator(mode="after")
    def _is_a_model(self) -> Self:
        if self.agent.kind != "model":
            raise ValueError("only a model can play the user")
        return self


class ChatOptions(PromptOptions):
    """The tools and the user that an agent meets, and how the conversation is scored."""

    tools: list[Tool] = Field(default_factory=list, max_length=MAX_TOOLS)
    """The tools for each case that has none of its own. In a spec, this may be the name of a JSON or YAML
    file."""
    mcp: list[McpChoiceOrName] = Field(default_factory=list, max_length=20)
    """MCP servers whose tools are offered too. A text stands for a server's URL or its name."""
    replayable: bool = False
    """Says that no MCP tool has effects, so that an interrupted episode needn't start over."""
    user: SimulatedUser | None = None
    """The simulated user, for cases that have a `goal`."""
    match: Literal[Match, "none"] = "auto"
    """How the last reply is compared with a case's target. `auto` chooses by the targets."""
    order: Order = "any"
    """With `listed`, the expected calls must come in their order."""
    extra_calls: ExtraCalls = "fail"
    """With `allow`, calls other than the expected ones do no harm."""

    @field_validator("tools")
    @classmethod
    def _can_be_offered(cls, tools: list[Tool]) -> list[Tool]:
        if problem := tools_problem(tools):
            raise ValueError(problem)
        return tools


class ChatParams(Spec):
    tools: list[Tool] | None = Field(default=None, max_length=MAX_TOOLS)
    """This case's tools, in place of those in the options."""
    results: list[Result] = Field(default_factory=list)
    """What particular calls get. The first result that fits a call answers it."""
    follow_ups: list[UserText] = Field(default_factory=list)
    """The user's later messages, in order."""
    goal: UserText | None = None
    """In place of `follow_ups`: what the simulated user wants."""
    expected_calls: list[Annotated[ExpectedCall, BeforeValidator(_name_as_call)]] | None = Field(
        default=None, max_length=_MAX_EXPECTED_CALLS
    )
    """The calls that the agent should make. A name alone allows any arguments, and an empty list forbids
    every call."""
    order: Order | None = None
    """Replaces the option `order` for this case."""
    extra_calls: ExtraCalls | None = None
    """Replaces the option `extra_calls` for this case."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: JsonObject) -> JsonObject:
        return {key: value for key, value in given.items() if value is not None}

    def tools_with(self, options: ChatOptions) -> list[Tool]:
        return options.tools if self.tools is None else self.tools
