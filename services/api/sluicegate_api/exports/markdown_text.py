"""Text and tables in GitHub-flavoured Markdown, in which nothing that others wrote is markup."""

import re
from collections.abc import Iterable, Sequence

from sluicegate.core.text.wording import shortened

UNKNOWN = "n/a"
LONGEST_CELL = 120
# Inline markup, the start of a bare link, and what would begin a list or a rule.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=](?!\d)|(?<=\d)[.)](?= )",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"(@|#(?=\d))")


def text(words: str, longest: int = LONGEST_CELL) -> str:
    """One line that renders as it reads, and links to nothing and nobody."""
    line = shortened(
        " ".join("".join(char if char.isprintable() else " " for char in words).split()), longest
    )
    # Forges find mentions and issue numbers after rendering, so a backslash can't hide them.
    return _REFERENCE.sub("\\1\u200b", _MARKUP.sub(r"\\\g<0>", line))


def title(name: str, shown: int, total: int) -> str:
    return f"{name} (the worst {shown} of {total:,})" if total > shown else name


def table(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty without rows."""
    body = [f"| {' | '.join(map(text, row))} |" for row in rows]
    head = [f"### {name}\n", f"| {' | '.join(header)} |", "|" + "---|" * len(header)]
    return "\n".join([*head, *body]) if body else ""
