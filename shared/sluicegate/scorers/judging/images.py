"""Takes the images out of what a judge reads, so that it can be shown them."""

from collections.abc import Sequence
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.images import image_part, images_in, with_parts
from sluicegate.core.values import Message


def images_given_to_app(case: Case, app_replies: Sequence[Any]) -> list[Message]:
    """An app gets them in the case's metadata, so no message of its episode holds them."""
    urls = images_in(case.metadata) if app_replies else []
    return [{"role": "user", "content": [*map(image_part, urls)]}] if urls else []


def images_apart(messages: Sequence[Any]) -> tuple[list[Any], list[str]]:
    """The messages with a number in each image's place, and the images' URLs in that order."""
    numbers: dict[str, int] = {}

    def numbered(_: object, url: str) -> dict[str, str]:
        return {"type": "text", "text": f"[attached image {numbers.setdefault(url, len(numbers) + 1)}]"}

    return with_parts(messages, numbered), [*numbers]
