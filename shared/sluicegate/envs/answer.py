"""One question, one reply, compared with the target."""

import json
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import ANSWER, Action, Environment, Transition
from sluicegate.core.episode.templates import field_value, render, template_fields
from sluicegate.core.episode.trajectory import Score, Step
from sluicegate.core.errors import EpisodeError
from sluicegate.core.scoring.matching.choices import Choices, choices_in
from sluicegate.core.scoring.matching.matches import (
    MATCH_VERSION,
    Extraction,
    Match,
    match_answer,
    missed,
)
from sluicegate.core.scoring.matching.targets import check_targets, refuse_cases
from sluicegate.core.text.json_text import MISSING, as_text
from sluicegate.core.values import JsonObject, Message
from sluicegate.envs.inputs import lacks_input, messages_in
from sluicegate.envs.profile import Profile, settings_of

_PASSAGE_COLUMNS = {
    *("context", "contexts", "retrieved_contexts", "retrieval_context", "passage", "passages"),
    *("paragraph", "article", "document", "documents", "story"),
}
_ASK_FOR_A_LETTER = "Answer with the letter of the right option."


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
        self._case = Case()
        self._task = Score(0.0)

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
                "To send and score them, set `match: choice` (--match choice)."
            )
        if unsent := Counter(column for case in cases for column in _unsent_passages(case, sent)):
            [(column, count)] = unsent.most_common(1)
            field = f"{{{column}}}" if column.isidentifier() else f"{{{{ {column} }}}}"
            template = json.dumps(f"{field}\n\n{options.template or '{input}'}", ensure_ascii=False)
            warnings.append(
                f"{count:,} of {len(cases):,} cases have a {column!r} that never reaches the model. "
                f"To send it, set `template: {template}` (--option {shlex.quote(f'template={template}')})."
            )
        if count := sum("expected_calls" in case.params for case in cases):
            warnings.append(
                f"{count:,} of {len(cases):,} cases have expected_calls, which `answer` never checks. "
                "To check them, set `environment: chat` (--environment chat)."
            )
        return warnings

    def reset(self, case: Case) -> str | list[Message]:
        self._case, self._task = case, missed(case.target, "the agent gave no answer")
        messages, template = messages_in(case), self.options.template
        choices = choices_in(case.metadata) if self.options.match == "choice" else Choices()
        prompt: str | list[Message] = messages or as_text(case.input)
        if template is not None:
            text = render(template, _with_lettered_list(_as_template_sees(case), choices))
            prompt = [*messages[:-1], {**messages[-1], "content": text}] if messages else text
        if choices.texts and not _columns_in(template).issuperset(choices.columns):
            return _followed_by(prompt, f"{choices.lettered()}\n\n{_ASK_FOR_A_LETTER}")
        return prompt

    def step(self, action: Action) -> Transition:
        if self.options.match != "none":
            reply, case = action.arguments["text"], self._case
            self._task = match_answer(reply, case.target, self.options.match, self.options, case.metadata)
        return Transition(None, reward=self._task.value, done=True)

    def scores(self) -> Mapping[str, float]:
        return {} if self.options.match == "none" else {"task": self._task.value}

    def score_reasons(self) -> Mapping[str, str]:
        return {"task": self._task.reason} if self._task.reason else {}


class AnswerProfile(Profile):
    session = "in_process"
    one_reply = True
    has_own_episodes = False

    def is_implied_by(self, cases: Sequence[Case], given: JsonObject) -> bool:
        return "match" in given or any(case.input is not None for case in cases)

    def options_without_targets(self, given: JsonObject) -> JsonObject:
        return given if given.keys() & {"extract", "field"} else {"match": "none", **given}

    def task_settings(self, options: AnswerOptions, cases: Sequence[Case]) -> JsonObject | None:
        return None if options.match == "none" else settings_of(options)

    def task_match(self, options: AnswerOptions) -> tuple[Match, Extraction] | None:
        return None if options.match == "none" else (options.match, options)

    def why_missed(self, options: JsonObject, case: Case, steps: Sequence[Step]) -> str | None:
        chosen = AnswerOptions.model_validate(options)
        answer = next((step.action.arguments["text"] for step in steps if step.action.name == ANSWER), None)
        if answer is None or chosen.match == "none":
            return missed(case.target, "the agent gave no answer").reason
        try:
            today = match_answer(answer, case.target, chosen.match, chosen, case.metadata)
        except EpisodeError:
            return None
        earlier = "an earlier version's matching refused this answer; today's accepts it"
        return today.reason or missed(case.target, earlier).reason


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


def _followed_by(prompt: str | list[Message], text: str) -> str | list[Message]:
    if isinstance(prompt, str):
        return f"{prompt}\n\n{text}"
    *earlier, last = prompt
    content = last.get("content")
    if last["role"] == "user" and isinstance(content, str):
        return [*earlier, {**last, "content": f"{content}\n\n{text}"}]
    if last["role"] == "user" and isinstance(content, list):
        return [*earlier, {**last, "content": [*content, {"type": "text", "text": text}]}]
    return [*prompt, {"role": "user", "content": text}]


def _has_unsent_options(case: Case, sent: set[str]) -> bool:
    choices = choices_in(case.metadata)
    if not choices.texts or sent.issuperset(choices.columns):
        return False
    return not all(_is_in_input(case, text) for text in choices.texts)


def _unsent_passages(case: Case, sent: set[str]) -> list[str]:
    columns = [key for key in case.metadata if key.strip().casefold().replace(" ", "_") in _PASSAGE_COLUMNS]
    if sent.intersection(columns):
        return []
    return [key for key in columns if case.metadata[key] and not _is_in_input(case, case.metadata[key])]


def _is_in_input(case: Case, value: Any) -> bool:
    if isinstance(value, list):
        return all(_is_in_input(case, item) for item in value)
    text = as_text(value).strip()
    return text in case.input if isinstance(case.input, str) else as_text([text])[2:-2] in as_text(case.input)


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
