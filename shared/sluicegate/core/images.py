"""A case's images: which columns hold them, and the forms in which they travel.

A request carries an image as a data URL. What is stored, in cases and in turns, is its address on the API.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject

MAX_IMAGE_BYTES = 10 * 1024 * 1024
MAX_CASE_IMAGES = 20

_COLUMN = re.compile(r"(?:image|img)s?(?:[ _-]?(?:path|file|url)s?)?(?:[ _-]?\d{1,2})?", re.IGNORECASE)
_ADDRESS = re.compile(r"/images/([0-9a-f]{64})")
_FILE_NAME = re.compile(r".*\.(?:png|jpe?g|gif|webp|bmp|tiff?|svg|heic|avif)", re.IGNORECASE)
_DATA_URL = re.compile(r"data:[\w/+.-]*;base64,")
# No SVG, which can hold scripts, and nothing that providers refuse.
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


class Image(NamedTuple):
    media_type: str
    content: bytes

    @classmethod
    def of(cls, content: bytes) -> "Image":
        """Its first bytes tell its type, whatever it is called."""
        if len(content) > MAX_IMAGE_BYTES:
            raise InvalidInput(f"the image is larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB")
        if (media_type := media_type_of(content)) is None:
            raise InvalidInput("the image is no PNG, JPEG, GIF or WebP")
        return cls(media_type, content)

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


def media_type_of(content: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if signature.match(content)), None)


@lru_cache(maxsize=1_024)
def is_image_column(column: str) -> bool:
    return bool(_COLUMN.fullmatch(column.strip()))


def digest_in(value: Any) -> str | None:
    """If it is the address of a stored image."""
    found = _ADDRESS.fullmatch(value) if isinstance(value, str) else None
    return found[1] if found else None


def is_sendable(value: Any) -> bool:
    """A URL is passed on for the model's provider to fetch."""
    is_url = isinstance(value, str) and value.startswith(("data:", "http://", "https://"))
    return is_url or bool(digest_in(value))


def is_path(value: Any) -> bool:
    return isinstance(value, str) and not is_sendable(value) and bool(_FILE_NAME.fullmatch(value.strip()))


def values_in(metadata: JsonObject, column: str) -> list[Any]:
    value = metadata.get(column) if is_image_column(column) else None
    return value if isinstance(value, list) else [] if value is None else [value]


def images_in(metadata: JsonObject, columns: Sequence[str] | None = None) -> list[str]:
    """In the columns' order. Left out, those are all that there are."""
    chosen = metadata if columns is None else columns
    return [value for column in chosen for value in values_in(metadata, column) if is_sendable(value)]


def stored_images(metadata: JsonObject) -> list[str]:
    return [url for url in images_in(metadata) if digest_in(url)]


def image_part(url: str) -> JsonObject:
    return {"type": "image_url", "image_url": {"url": url}}


def url_in(part: Any) -> str | None:
    """If it is an image among a message's parts."""
    match part:
        case {"type": "image_url", "image_url": {"url": str(url)}}:
            return url
    return None


def urls_in(messages: Sequence[Any]) -> Iterator[str]:
    for message in messages:
        if isinstance(message, dict) and isinstance(content := message.get("content"), list):
            yield from filter(None, map(url_in, content))


def with_parts(messages: Sequence[Any], change: Callable[[JsonObject, str], Any]) -> list[Any]:
    """`change` is given each image's part and its URL, and returns what takes the part's place."""

    def changed(message: JsonObject) -> JsonObject:
        parts = [change(part, url) if (url := url_in(part)) else part for part in message["content"]]
        return message | {"content": parts}

    return [changed(message) if any(urls_in([message])) else message for message in messages]


def with_values(case: Case, change: Callable[[Any], Any]) -> Case:
    """With `change` applied to each value in its image columns."""
    changed = {
        column: [*map(change, value)] if isinstance(value, list) else change(value)
        for column, value in case.metadata.items()
        if is_image_column(column)
    }
    return case.model_copy(update={"metadata": case.metadata | changed}) if changed else case


def take_images(cases: Sequence[Case]) -> tuple[list[Case], dict[str, Image]]:
    """The cases with an address in place of each data URL, and those images by their digests."""
    images: dict[str, Image] = {}

    def take(value: Any) -> Any:
        if not (isinstance(value, str) and value.startswith("data:")):
            return value
        image = _decoded(value)
        digest = hashlib.sha256(image.content).hexdigest()
        images.setdefault(digest, image)
        return f"/images/{digest}"

    taken = []
    for case in cases:
        try:
            if len(images_in(case.metadata)) > MAX_CASE_IMAGES:
                raise InvalidInput(f"it has more than the limit of {MAX_CASE_IMAGES} images")
            taken.append(with_values(case, take))
        except InvalidInput as error:
            raise InvalidInput(f"case {case.id!r}: {error}", field="cases") from None
    return taken, images


def _decoded(url: str) -> Image:
    try:
        if start := _DATA_URL.match(url):
            content = base64.b64decode("".join(url[start.end() :].split()), validate=True)
    except ValueError:
        start = None
    if not start:
        raise InvalidInput("the image's data URL isn't of the form data:image/png;base64,…")
    return Image.of(content)
