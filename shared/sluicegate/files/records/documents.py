"""Reads a spec or a config file."""

import json
from itertools import islice
from pathlib import Path
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.files.records.json_text import checked, json_values, looks_like_json
from sluicegate.files.records.source import opened, read_whole
from sluicegate.files.records.text import decode

YAML_SUFFIXES = (".yaml", ".yml")


def read_text(path: Path) -> str:
    """In whatever encoding it was saved."""
    with opened(path, str(path)) as stream:
        return decode(read_whole(stream))[0]


def read_document(path: Path) -> Any:
    """The one value in a YAML or JSON file, or None if the file is empty."""
    with opened(path, str(path)) as stream:
        text, _ = decode(read_whole(stream))
        values = _first_values(text, named_yaml=path.suffix.lower() in YAML_SUFFIXES)
        if len(values) > 1:
            raise InvalidInput(f"line {values[1][0]}: a second document begins; the file must hold one")
        if not values:
            return None
        document = checked(values[0][1])
        try:
            json.dumps(values[0][1], allow_nan=False)
        except ValueError:
            # Cleaning makes these null, which would switch a limit off.
            raise InvalidInput("a number is NaN or infinite") from None
        return document


def _first_values(text: str, *, named_yaml: bool) -> list[tuple[int, Any]]:
    if looks_like_json(text):
        try:
            return list(islice(json_values(text), 2))
        except InvalidInput:
            if not named_yaml:
                raise
    from sluicegate.files.records.yaml_text import yaml_values

    return list(islice(yaml_values(text), 2))
