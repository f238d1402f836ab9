"""One question, one reply, compared with the target."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import ANSWER, CHECK, Action, Environment, Transition
from sluicegate.core.episode.templates import field_value, render, template_fields
from sluicegate.core.episode.trajectory import Score
from sluicegate.core.images import is_image_column
from sluicegate.core.text.json_text import MISSING, as_text
from sluicegate.core.values import JsonObject, Message
from sluicegate.envs.columns import (
    PromptOptions,
    columns_for_a_model,
    is_in_input,
    is_system,
    texts_for_a_model,
    with_columns,
)
from sluicegate.envs.echoes import match_reply
from sluicegate.envs.inputs import lacks_input, messages_in, with_choices
from sluicegate.envs.profile import Played, scores_with_reasons
from sluicegate.envs.reply_profile import ReplyProfile
from sluicegate.matching.choices import Choices, choices_in
from sluicegate.matching.fields import field_checks, with_extra_fields
from sluicegate.matching.matches import (
    FORMAT,
    MATCH_VERSION,
    Extraction,
    Match,
    class_format,
    missed,
)
from sluicegate.matching.targets import check_targets, refuse_cases


class AnswerOptions(PromptOptions):
    """How a case becomes a prompt, and how the reply is scored."""

    match: Literal[Match, "none"] = "auto"
    """How the reply is compared with the target to give `task`. With `none` there is no `task`, and cases
    need no target."""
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
        self._case = Case()
        self._scores: dict[str, Score] = {}

    @classmethod
    def check_cases(cls, options: AnswerOptions, cases: Sequence[Case]) -> None:
        if options.template is None:
            refuse_cases(cases, lacks_input, "there is no input", columns=True)
        else:
            _check_template(options.template, cases)
        if options.match != "none":
            check_targets(cases, options.match, options)

    @classmethod
    def case_warnings(cls, options: AnswerOptions, cases: Sequence[Case]) -> list[str]:
        sent = _columns_in(options.template)
        warnings = []
        if options.match != "choice" and (count := sum(_has_unsent_options(case, sent) for case in cases)):
            warnings.append(
                f"{count:,} of {len(cases):,} cases have options that never reach the model. "
                "To send and score them, set `match: choice`."
            )
        unsent = Counter(column for case in cases for column in _unsent_columns(case, sent))
        has_chosen = options.send_columns == [] or not all(map(is_image_column, options.send_columns or ()))
        if unsent and options.template is not None and not has_chosen:
            [(column, count)] = unsent.most_common(1)
            field = f"{{{column}}}" if column.isidentifier() else f"{{{{ {column} }}}}"
            template = json.dumps(f"{field}\n\n{options.template}", ensure_ascii=False)
            warnings.append(
                f"{count:,} of {len(cases):,} cases have a {column!r} that never reaches the model. "
                f"To send it, set `template: {template}`."
            )
        if count := sum("expected_calls" in case.params for case in cases):
            warnings.append(
                f"{count:,} of {len(cases):,} cases have expected_calls, which `answer` never checks. "
                "To check them, set `environment: chat`."
            )
        return warnings

    def reset(self, case: Case) -> str | list[Message]:
        self._case = case
        self._score(None)
        messages, template = messages_in(case), self.options.template
        choices = choices_in(case.metadata) if self.options.match in ("choice", "auto") else Choices()
        prompt: str | list[Message] = messages or as_text(case.input)
        if template is not None:
            text = render(template, _with_lettered_list(_as_template_sees(case), choices))
            prompt = [*messages[:-1], {**messages[-1], "content": text}] if messages else text
        prompt = with_columns(prompt, case, self.options.send_columns)
        return prompt if _columns_in(template).issuperset(choices.columns) else with_choices(prompt, choices)

    def step(self, action: Action) -> Transition:
        self._score(action.arguments["text"])
        return Transition(None, reward=self._scores.get("task", Score(0.0)).value, done=True)

    def scores(self) -> Mapping[str, float]:
        return {name: score.value for name, score in self._scores.items()}

    def score_reasons(self) -> Mapping[str, str]:
        return {name: score.reason for name, score in self._scores.items() if score.reason}

    def _score(self, reply: str | None) -> None:
        case, options = self._case, self.options
        if options.match == "none":
            return
        if reply is None:
            self._scores["task"] = missed(case.target, "the agent gave no answer")
        else:
            self._scores["task"] = match_reply(reply, case, options.match, options)
        if options.match == "class":
            self._scores[FORMAT] = class_format(reply, options)
        if options.match == "json":
            self._scores["task"] = with_extra_fields(self._scores["task"], reply, case.target, options)
            checks = field_checks(reply, case.target, options)
            self._scores |= {CHECK + field: score for field, score in checks.items()}


class AnswerProfile(ReplyProfile):
    session = "in_process"
    one_reply = True
    scores_any_steps = True

    def is_implied_by(self, cases: Sequence[Case], given: JsonObject) -> bool:
        return "match" in given or any(case.input is not None for case in cases)

    def sends_texts(self, options: AnswerOptions) -> bool:
        return options.template is None

    def task_settings(self, options: AnswerOptions, cases: Sequence[Case]) -> JsonObject | None:
        if options.match == "none":
            return None
        return options.model_dump(mode="json", exclude={"send_columns"}, exclude_none=True)

    def task_match(self, options: AnswerOptions) -> tuple[Match, Extraction] | None:
        return None if options.match == "none" else (options.match, options)

    def shown(self, options: AnswerOptions, case: Case) -> Any:
        return [AnswerEnvironment(options).reset(case), texts_for_a_model(case)]

    def columns_read(self, options: AnswerOptions, case: Case) -> set[str]:
        return {*super().columns_read(options, case), *_columns_in(options.template)}

    def filled_template(self, options: JsonObject, case: Case) -> str:
        if not (template := options.get("template")):
            return ""
        prompt = AnswerEnvironment(AnswerOptions(template=template)).reset(case)
        return prompt if isinstance(prompt, str) else as_text(prompt[-1]["content"])

    def score_played(self, options: AnswerOptions, case: Case, played: Played) -> Mapping[str, Score]:
        environment = AnswerEnvironment(options)
        environment.reset(case)
        for step in played.steps:
            if step.done and step.action.name == ANSWER:
                environment.step(step.action)
        return scores_with_reasons(environment)


def _as_template_sees(case: Case) -> Case:
    """In a chat, the template wraps the last message."""
    messages = messages_in(case)
    return case.model_copy(update={"input": messages[-1].get("content")}) if messages else case


def _columns_in(template: str | None) -> set[str]:
    """The keys of the metadata that a template may send, in whole or in part."""
    names = [name.removeprefix("metadata.") for name in template_fields(template)] if template else []
    return {*names, *(name.partition(".")[0] for name in names)}


def _with_lettered_list(case: Case, choices: Choices) -> Case:
    """So that a template's `{choices}` gives the lettered lines, while `{choices.0}` is still one option."""
    if not choices.texts or len(choices.columns) != 1:
        return case
    [column] = choices.columns
    parts = {f"{column}.{position}": text for position, text in enumerate(choices.texts)}
    return case.model_copy(update={"metadata": {**case.metadata, **parts, column: choices.lettered()}})


def _has_unsent_options(case: Case, sent: set[str]) -> bool:
    choices = choices_in(case.metadata)
    if not choices.texts or sent.issuperset(choices.columns):
        return False
    return not all(is_in_input(case, text) for text in choices.texts)


def _unsent_columns(case: Case, sent: set[str]) -> list[str]:
    columns = [column for column in columns_for_a_model(case) if not is_image_column(column)]
    has_a_passage = any(not is_system(column) for column in sent.intersection(columns))
    return [column for column in columns if column not in sent and (is_system(column) or not has_a_passage)]


def _check_template(template: str, cases: Sequence[Case]) -> None:
    def ends_without_user_text(case: Case) -> bool:
        last = messages_in(case)[-1:]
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
            return value is MISSING or (value is not None and value is case.input and lacks_input(case))

        problem = f"the template names {{{name}}} (write \\{{ for a plain brace), which is missing"
        refuse_cases(seen, lacks_field, problem, columns=True)
