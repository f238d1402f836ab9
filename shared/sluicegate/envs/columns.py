"""The columns of a case file that go to a model without a template: system text, passages and images."""

from collections.abc import Sequence
from itertools import filterfalse
from typing import Any

from pydantic import Field, field_validator

from sluicegate.core.case import Case
from sluicegate.core.images import (
    image_part,
    images_in,
    is_image_column,
    is_path,
    is_sendable,
    urls_in,
    values_in,
)
from sluicegate.core.text.json_text import as_text
from sluicegate.core.text.list_text import spelled_list
from sluicegate.core.values import Message
from sluicegate.envs.inputs import messages_in
from sluicegate.matching.matches import Extraction, is_blank

Prompt = str | list[Message]

_SYSTEM = {"system", "system_prompt", "system_message"}
_PASSAGES = {
    *("context", "contexts", "retrieved_contexts", "retrieval_context", "passage", "passages"),
    *("paragraph", "article", "document", "documents", "story"),
}


class PromptOptions(Extraction):
    send_columns: list[str] | None = Field(default=None, max_length=100)
    """Which columns of system text, passages and images the model gets. By default it gets them all, and `[]`
    sends none."""

    @field_validator("send_columns")
    @classmethod
    def _are_for_a_model(cls, columns: list[str] | None) -> list[str] | None:
        for column in columns or ():
            if _plain(column) not in _SYSTEM | _PASSAGES and not is_image_column(column):
                raise ValueError(f"{column!r} is neither system text nor a passage; send it with a template")
        return columns


def is_system(column: str) -> bool:
    return _plain(column) in _SYSTEM


def columns_for_a_model(case: Case) -> list[str]:
    """Those with something that the input doesn't hold already."""
    known = (column for column in case.metadata if is_system(column) or _is_material(column))
    return [column for column in known if _texts_to_send(case, column)]


def texts_for_a_model(case: Case) -> dict[str, list[str]]:
    """By column, sent or not. A case with other passages is another problem, even to one who lacks them."""
    return {column: _texts_to_send(case, column) for column in columns_for_a_model(case)}


def passages_of(case: Case) -> list[str]:
    """Those that the input doesn't hold already."""
    columns = (column for column in case.metadata if _plain(column) in _PASSAGES)
    return [*dict.fromkeys(text for column in columns for text in _texts_to_send(case, column))]


def has_context(case: Case) -> bool:
    """Whether it holds something for an answer to rest on, beyond the user's words."""
    in_columns = (
        value for column, value in case.metadata.items() if is_system(column) or _plain(column) in _PASSAGES
    )
    roles = {message["role"] for message in messages_in(case)}
    has_images = bool(images_in(case.metadata)) or any(urls_in(messages_in(case)))
    return any(in_columns) or has_images or not roles <= {"user", "assistant"}


def with_columns(prompt: Prompt, case: Case, columns: Sequence[str] | None) -> Prompt:
    """System text opens the chat, and images and passages stand in front of the user's last message."""
    system: list[str] = []
    passages: list[str] = []
    for column in filterfalse(is_image_column, columns or ()):
        (system if is_system(column) else passages).extend(_texts_to_send(case, column))
    if passages:
        prompt = _with_passages(prompt, "\n\n".join(dict.fromkeys(passages)))
    if images := images_in(case.metadata, columns or ()):
        prompt = _with_images(prompt, images)
    return _with_system(prompt, "\n\n".join(system)) if system else prompt


def is_in_input(case: Case, text: str) -> bool:
    return text in case.input if isinstance(case.input, str) else as_text([text])[2:-2] in as_text(case.input)


def _plain(column: str) -> str:
    return column.strip().casefold().replace(" ", "_").replace("-", "_")


def _is_material(column: str) -> bool:
    return _plain(column) in _PASSAGES or is_image_column(column)


def _texts_to_send(case: Case, column: str) -> list[str]:
    if is_image_column(column):
        return [value for value in values_in(case.metadata, column) if is_sendable(value) or is_path(value)]
    value: Any = case.metadata.get(column)
    if isinstance(value, str) and not is_system(column):
        value = spelled_list(value) or value
    items = value if isinstance(value, list) else [value]
    texts = (as_text(item).strip() for item in items if not is_blank(item) and item != {})
    return [text for text in texts if not is_in_input(case, text)]


def _with_passages(prompt: Prompt, text: str) -> Prompt:
    if isinstance(prompt, str):
        return f"{text}\n\n{prompt}"
    if (last := _last_from_user(prompt)) is None:
        return [*prompt, {"role": "user", "content": text}]
    return [*prompt[:last], _led_by(text, prompt[last]), *prompt[last + 1 :]]


def _with_images(prompt: Prompt, urls: Sequence[str]) -> list[Message]:
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    parts = [*map(image_part, urls)]
    if (last := _last_from_user(messages)) is None:
        return [*messages, {"role": "user", "content": parts}]
    if content := messages[last].get("content"):
        parts += content if isinstance(content, list) else [{"type": "text", "text": as_text(content)}]
    return [*messages[:last], {**messages[last], "content": parts}, *messages[last + 1 :]]


def _last_from_user(messages: Sequence[Message]) -> int | None:
    return max((at for at, message in enumerate(messages) if message["role"] == "user"), default=None)


def _with_system(prompt: Prompt, text: str) -> list[Message]:
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    if messages[0]["role"] in ("system", "developer"):  # Some servers refuse a second one.
        return [_led_by(text, messages[0]), *messages[1:]]
    return [{"role": "system", "content": text}, *messages]


def _led_by(text: str, message: Message) -> Message:
    content = message.get("content") or ""
    if isinstance(content, list):
        return {**message, "content": [{"type": "text", "text": text}, *content]}
    return {**message, "content": f"{text}\n\n{as_text(content)}"}
