"""Tells SQL from other text."""

import re

_QUERY = re.compile(r"\s*(?:select\b|with\b.{0,200}?\bas\s*\()", re.IGNORECASE | re.DOTALL)


def is_query(text: str) -> bool:
    return _QUERY.match(text) is not None
