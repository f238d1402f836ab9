"""One question, one reply, compared with the target."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from sluicegate.core.case import Case
from sluicegate.core.environment import Action, Environment, Transition
from sluicegate.core.json_text import MISSING, as_text
from sluicegate.core.matches import (
    MATCH_VERSION,
    Extraction,
    Match,
    check_targets,
    is_blank,
    match_answer,
    refuse_cases,
)
from sluicegate.core.templates import field_value, render, template_fields
from sluicegate.core.values import Message

_ROLES = ("system", "developer", "user", "assistant", "tool")


class AnswerOptions(Extraction):
    """How a case becomes a prompt, and how the reply is scored."""

    match: Literal[Match, "none"] = "exact"
    """How `task` is scored. With `none` there is no `task`, and cases need no target."""
    template: str | None = Field(default=None, max_length=200_000)
    """The prompt, with `{input}` and `{COLUMN}` filled in from the case."""

    @field_validator("template")
    @classmethod
    def _names_fields(cls, template: str | None) -> str | None:
        if template is not None:
            template_fields(template)
        return template

    @model_validator(mode="after")
    def _extraction_is_used(self) -> Self:
        if self.match == "none" and (self.extract or self.field):
            raise ValueError("`extract` and `field` have no effect with match 'none'")
        return self


class AnswerEnvironment(Environment):
    """One turn without tools: the input goes to the model, and its reply is compared with the target."""

    name = "answer"
    version = MATCH_VERSION
    Options = AnswerOptions
    options: AnswerOptions

    def __init__(self, options: AnswerOptions | None = None) -> None:
        super().__init__(options)
        self._target: Any = None
        self._task = 0.0

    @classmethod
    def check_cases(cls, options: AnswerOptions, cases: Sequence[Case]) -> None:
        if options.template is None:
            refuse_cases(cases, _lacks_input, "there is no input", columns=True)
        else:
            _check_template(options.template, cases)
        if options.match != "none":
            check_targets(cases, options.match, options)

    def reset(self, case: Case) -> str | list[Message]:
        self._target, self._task = case.target, 0.0
        messages, template = _chat(case), self.options.template
        if template is None:
            return messages or as_text(case.input)
        prompt = render(template, _as_template_sees(case))
        return [*messages[:-1], {**messages[-1], "content": prompt}] if messages else prompt

    def step(self, action: Action) -> Transition:
        if self.options.match != "none":
            reply = action.arguments["text"]
            self._task = match_answer(reply, self._target, self.options.match, self.options).value
        return Transition(None, reward=self._task, done=True)

    def scores(self) -> Mapping[str, float]:
        return {} if self.options.match == "none" else {"task": self._task}


def _chat(case: Case) -> list[Message]:
    """The input's chat messages, or none if it is something else."""
    items = case.input
    if isinstance(items, dict) and items.keys() == {"messages"}:
        items = items["messages"]
    return items if isinstance(items, list) and all(map(_is_message, items)) else []


def _is_message(item: object) -> bool:
    return (
        isinstance(item, dict) and item.get("role") in _ROLES and ("content" in item or "tool_calls" in item)
    )


def _as_template_sees(case: Case) -> Case:
    """In a chat, the template wraps the last message."""
    messages = _chat(case)
    return case.model_copy(update={"input": messages[-1].get("content")}) if messages else case


def _lacks_input(case: Case) -> bool:
    return is_blank(case.input) or case.input in ([], {}, {"messages": []})


def _check_template(template: str, cases: Sequence[Case]) -> None:
    def ends_without_user_text(case: Case) -> bool:
        last = _chat(case)[-1:]
        return any(
            message["role"] != "user" or not isinstance(message.get("content"), str) for message in last
        )

    refuse_cases(
        cases, ends_without_user_text, "a template wraps the user's last text, but the chat ends otherwise"
    )
    seen = [_as_template_sees(case) for case in cases]
    for name in template_fields(template):

        def lacks_field(case: Case, name: str = name) -> bool:
            value = field_value(case, name)
            return value is MISSING or (value is not None and value is case.input and _lacks_input(case))

        problem = f"the template names {{{name}}} (write \\{{ for a plain brace), which is missing"
        refuse_cases(seen, lacks_field, problem, columns=True)
