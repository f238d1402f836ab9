"""Refuses an edit of a prompt that lies in the cases, where it would reach both sides and go unmeasured.

A sentence or a tool that many cases share is their prompt. The rest is a case's own, and tells which case of
the working tree is which of the revision.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sluicegate.core.case import Case
from sluicegate.core.episode.templates import field_value, template_fields
from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.json_text import MISSING, as_text
from sluicegate.core.text.wording import count, shortened
from sluicegate.core.values import JsonObject
from sluicegate.envs.columns import is_system, passages_of
from sluicegate.envs.inputs import messages_in
from sluicegate_cli.against.environments import TWO_RUNS, Setting
from sluicegate_cli.against.revision import Revision

_MANY_CASES, _LARGE_SHARE = 5, 0.1
"""An edit of fewer cases than both mends those cases, and is no change of the agent."""
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s|(?<=[。！？：])|\n")
_WORD = re.compile(r"\w+")
_USE_SYSTEM_PROMPT = "leave the column as it was, and put the new text in the agent's `system_prompt`"

_Sentences = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Sent:
    """What reaches the baseline beside a case's input and tools."""

    system_column: bool
    template_fields: Sequence[str]


def require_same_prompts(
    revision: Revision,
    baseline: JsonObject,
    settings: Sequence[Setting],
    before: Sequence[Case],
    after: Sequence[Case],
) -> None:
    """`settings` and `before` are the revision's, and `after` the working tree's cases."""
    sent = _sent_to(baseline, settings)
    many = max(2, min(_MANY_CASES, _LARGE_SHARE * len(before)))
    old, new = ([_sentences_of(case, sent) for case in cases] for cases in (before, after))
    shared = _shared(old, many) | _shared(new, many)
    edited, example = _edits(_prompts_by_case(before, old, shared), _prompts_by_case(after, new, shared))
    if edited >= many:
        is_one_column = "app" not in baseline and _is_one_edited_column(sent, before, after)
        raise InvalidInput(
            f"the text or tools that {count(edited, 'case')} share differ from {revision.name}'s"
            f"{example and f', as in {shortened(example, 60)!r}'}. Both sides play the working tree's cases, "
            f"so that change would pass untested. To test it, "
            f"{_USE_SYSTEM_PROMPT if is_one_column else TWO_RUNS}. "
            "If it is only test data, add --prompts-as-data",
            field="cases",
        )


def _sent_to(baseline: JsonObject, settings: Sequence[Setting]) -> _Sent:
    system_column, fields = False, []
    for shown in (setting.shown for setting in settings):
        template, chosen = shown.get("template"), shown.get("send_columns")
        if isinstance(template, str):
            with suppress(InvalidInput):  # The gate says what is wrong with it.
                fields += template_fields(template)
        if isinstance(chosen, list):
            system_column |= any(is_system(str(column)) for column in chosen)
        else:
            system_column |= template is None
    # An app can read any column.
    system_column = "app" in baseline or (system_column and baseline.get("system_prompt") is None)
    return _Sent(system_column, fields)


def _system_text(case: Case) -> str:
    return "\n".join(as_text(text) for column, text in case.metadata.items() if text and is_system(column))


def _texts_of(case: Case, sent: _Sent) -> Iterator[str]:
    if sent.system_column:
        yield _system_text(case)
    passages = passages_of(case)  # Many questions may share one, and it is data all the same.
    for value in (field_value(case, name) for name in sent.template_fields):
        if value is not MISSING and value != case.input and (text := as_text(value).strip()) not in passages:
            yield text
    yield from map(as_text, [message.get("content") for message in messages_in(case)] or [case.input])


def _sentences_of(case: Case, sent: _Sent) -> _Sentences:
    said = (each.strip() for text in _texts_of(case, sent) for each in _SENTENCE_END.split(text))
    tools = given if isinstance(given := case.params.get("tools"), list) else []
    return *filter(None, said), *(json.dumps(tool, sort_keys=True, default=str) for tool in tools)


def _shared(cases: Sequence[_Sentences], many: float) -> set[str]:
    uses = Counter(sentence for sentences in cases for sentence in set(sentences))
    return {sentence for sentence, number in uses.items() if number >= many}


def _prompts_by_case(
    cases: Sequence[Case], texts: Sequence[_Sentences], shared: set[str]
) -> dict[str, Counter[_Sentences]]:
    """By the words of a case's own sentences, whatever their punctuation, or else by its target."""
    prompts = defaultdict[str, Counter[_Sentences]](Counter)
    for case, sentences in zip(cases, texts, strict=True):
        own = " ".join(sentence for sentence in sentences if sentence not in shared)
        prompt = tuple(sentence for sentence in sentences if sentence in shared)
        prompts[" ".join(_WORD.findall(own.casefold())) or as_text(case.target)][prompt] += 1
    return prompts


def _edits(old: dict[str, Counter[_Sentences]], new: dict[str, Counter[_Sentences]]) -> tuple[int, str]:
    """How many cases are still there with another prompt, and a sentence that came or went."""
    edited, example = 0, ""
    for own in (own for own in old if own in new):
        gone, come = old[own] - new[own], new[own] - old[own]
        edited += min(gone.total(), come.total())
        if gone and come and not example:
            was, now = set(min(gone)), set(min(come))
            example = min(now - was or was - now, default="")
    return edited, example


def _is_one_edited_column(sent: _Sent, before: Sequence[Case], after: Sequence[Case]) -> bool:
    """Whether a `system_prompt` could take the new text's place."""
    old, new = ({*map(_system_text, cases)} for cases in (before, after))
    return sent.system_column and not sent.template_fields and len(new) == 1 and old != new
