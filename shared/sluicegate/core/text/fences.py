"""The blocks of code in a reply."""

import re
from collections.abc import Collection

_OPENING = re.compile(r"(?P<fence>`{3,}|~{3,})[ \t]*(?P<language>[\w+#-]*)[^`]{0,80}")


def fenced_blocks(text: str, languages: Collection[str]) -> list[str]:
    """Those marked as one of `languages`, or else those with no mark. The last may lack its closing fence."""
    blocks: list[tuple[str, list[str]]] = []
    fence, indent = None, ""
    for line in text.replace("\r\n", "\n").split("\n"):
        if fence is None:
            start = line.find("```") if "```" in line else len(line) - len(line.lstrip())
            if opening := _OPENING.fullmatch(line.rstrip(), start):
                fence, indent = opening["fence"], "" if line[:start].strip() else line[:start]
                blocks.append((opening["language"].lower(), []))
        elif line.rstrip().endswith(fence) and len(line) - len(line.lstrip()) < len(indent) + 4:
            blocks[-1][1].append(line.rstrip().rstrip(fence[0]).removeprefix(indent))
            fence = None
        else:
            blocks[-1][1].append(line.removeprefix(indent))
    marked = [lines for language, lines in blocks if language in languages]
    chosen = marked or [lines for language, lines in blocks if not language]
    return [block for lines in chosen if (block := "\n".join(lines).strip("\n")).strip()]
