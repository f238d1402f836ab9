"""Text in which `${NAME}` stands for a variable on the worker, so that a key needn't be stored."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, Field

from sluicegate.specs.model_access import names_a_secret

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]{0,99})\}")

_HEADER_NAME = re.compile(r"(?!(host|content-length|transfer-encoding|connection)$)[\w-]{1,100}", re.I | re.A)


def variables_in(texts: Mapping[str, str] | None) -> list[str]:
    return [name for text in (texts or {}).values() for name in VARIABLE.findall(text)]


def _holding_no_key(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise ValueError("must be plain ASCII, and can't set the host or the framing")
        if names_a_secret(name) and not VARIABLE.search(value):
            raise ValueError(f"{name} can't hold a key, as it is stored; name a variable as ${{MY_KEY}}")
    return headers


Headers = Annotated[dict[str, str], Field(max_length=50), AfterValidator(_holding_no_key)]
