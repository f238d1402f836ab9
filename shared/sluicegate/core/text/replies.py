"""Reads the text that a model wrote: its reasoning, and the JSON in it. Everything takes linear time."""

import json
import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from sluicegate.core.errors import SluicegateError
from sluicegate.core.text.json_text import json_stretches
from sluicegate.core.values import JsonObject, clean_json, clean_text

MAX_DEPTH = 32

_THINK_TAG = re.compile(
    r"""
    (?=[<\[◁a])                                                      # passes over other text quickly
    (?: (?i:<(?:seed:)?think(?:ing)?>) | \[THINK\] | ◁think▷
      | (?:<\|start\|>assistant)? <\|channel\|>analysis<\|message\|>  # gpt-oss
      | \Aanalysis(?=(?s:.*)assistantfinal)                          # the same, without its special tokens
      | (?P<closes>
          (?i:</(?:seed:)?think(?:ing)?>) | \[/THINK\] | ◁/think▷
        | (?:<\|end\|>\s{0,4})? (?:<\|start\|>assistant)? <\|channel\|>(?:final|commentary)
          [^<]{0,100} (?:<\|constrain\|>\w{0,20})? <\|message\|>
        | assistantfinal
      )
    )
    """,
    re.VERBOSE,
)
_CHANNEL_END = re.compile(r"<\|(?:end|return|call)\|>\Z")
_DECODER = json.JSONDecoder(strict=False)  # a raw newline in a string has only one meaning


class UnreadableReply(SluicegateError):
    """The reply holds nothing usable. `reason` is a sentence for the model that wrote it."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class _Candidate(NamedTuple):
    """A stretch of text that starts like an object, with its value or else why it has none."""

    start: int
    end: int
    value: JsonObject | None
    problem: str = ""


def split_reasoning(text: str) -> tuple[str, str | None]:
    """The answer, and the reasoning that think tags or channels set apart from it.

    A tag that is never closed runs to the end. One that was never opened runs from the start, since
    some chat templates put the opening tag in the prompt.
    """
    text = clean_text(text)
    tags = _think_tags(text)
    if not tags:
        return text, None
    answer: list[str] = []
    reasoning: list[str] = []
    position, thinking = 0, False
    for tag in tags:
        closes = bool(tag["closes"])
        if closes and not thinking:
            reasoning += answer
            answer.clear()
        (reasoning if closes or thinking else answer).append(text[position : tag.start()])
        position, thinking = tag.end(), not closes
    (reasoning if thinking else answer).append(text[position:])
    said = _CHANNEL_END.sub("", "".join(answer).strip()).strip()
    return said, "\n".join(filter(None, map(str.strip, reasoning))) or None


def find_action(text: str, *, key: str | None = "action_type") -> JsonObject:
    """The object that the reply meant: the last one that has `key`, and one in a code fence before others."""
    answer, _ = split_reasoning(text)
    found = list(_candidates(answer))
    # A broken attempt counts too, or an action that the model only considered would run in its place.
    attempts = [each for each in found if _is_attempt(each, answer, key)]
    if not attempts and found and (key is None or found[-1].value is None):
        attempts = found
    wanted = f'one JSON object with the key "{key}"' if key else "one JSON object"
    if not attempts:
        problem = f'No JSON object in the reply has "{key}"' if found else "The reply holds no JSON object"
        raise UnreadableReply(f"{problem}. Reply with {wanted}.")
    fences = [fence.start() for fence in re.finditer("```", answer)]
    meant = ([each for each in attempts if bisect(fences, each.start) % 2] or attempts)[-1]
    if meant.value is None:
        raise UnreadableReply(f"The JSON object {meant.problem}. Reply with {wanted}.")
    if key is not None and not (isinstance(meant.value[key], str) and meant.value[key]):
        raise UnreadableReply(f'"{key}" must be the name of an action, as a string.')
    return meant.value


def written_objects(text: str) -> list[str]:
    """The outermost stretches of the text that start like a JSON object, valid or not."""
    return [text[each.start : each.end] for each in _candidates(text)]


def read_arguments(text: str) -> JsonObject:
    """A tool call's arguments. Nothing, `null` and an object encoded twice each have only one meaning."""
    try:
        value = _DECODER.decode(text) if text.strip() else None
        if isinstance(value, str):
            text = value
            value = _DECODER.decode(text) if text.strip() else None
    except (ValueError, RecursionError) as error:
        raise UnreadableReply(f"The arguments are not valid JSON{_cause(error)}.") from None
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise UnreadableReply("The arguments must be a JSON object.")
    if text.count("{") + text.count("[") > MAX_DEPTH and next(json_stretches(text)).depth > MAX_DEPTH:
        raise UnreadableReply(f"The arguments are nested more than {MAX_DEPTH} deep.")
    arguments: JsonObject = clean_json(value)
    return arguments


def _think_tags(text: str) -> list[re.Match[str]]:
    """The tags in `text`, apart from those that a JSON object only quotes."""
    tags = list(_THINK_TAG.finditer(text))
    if not tags:
        return tags
    edges = [edge for each in _candidates(text) if each.value for edge in (each.start, each.end)]
    return [tag for tag in tags if bisect(edges, tag.start()) % 2 == 0]


def _is_attempt(candidate: _Candidate, text: str, key: str | None) -> bool:
    if candidate.value is not None:
        return key in candidate.value if key else bool(candidate.value)
    written = text[candidate.start : candidate.end]
    return f'"{key}"' in written if key else ":" in written


def _candidates(text: str) -> Iterator[_Candidate]:
    for start, end, depth, closed in json_stretches(text):
        if depth > MAX_DEPTH:
            yield _Candidate(start, end, None, f"is nested more than {MAX_DEPTH} deep")
        elif not closed:
            yield _Candidate(start, end, None, "is cut off or not valid")
        else:
            try:
                yield _Candidate(start, end, clean_json(_DECODER.decode(text[start:end])))
            except ValueError as error:
                yield _Candidate(start, end, None, f"is not valid{_cause(error)}")


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f": {error.msg.removesuffix(' at')} at character {error.pos + 1}"
    return ""
