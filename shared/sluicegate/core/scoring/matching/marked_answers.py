r"""Finds the answer that a reply or a worked solution marks with `\boxed{}` or `####`."""

import re

_BOX = re.compile(r"\\(?:boxed|fbox)\s*+\{(?!\s*+\})")
_BRACE = re.compile(r"\\.|[{}]")
# Four hashes also start a Markdown heading, such as "#### Step 2" or "#### 2. Add them".
_HASHES = re.compile(
    r"""(?<!\#)\#{4}[ ]*+(?![*_]*+\d++[.):][*_]*+[ ]++\S)
    (?P<answer> (?:[*_"'(-]|\\?[$€£¥₹]){0,8}+ (?:\.?\d|\\[a-z]) [^\n\#]*+ )""",
    re.VERBOSE,
)


def marked_answer(text: str) -> str | None:
    """What the last mark holds. A box that is never closed runs to the end."""
    box = max(_BOX.finditer(text), key=re.Match.start, default=None)
    hashes = max(_HASHES.finditer(text), key=re.Match.start, default=None)
    if hashes and (box is None or box.start() < hashes.start()):
        return hashes["answer"]
    if box is None:
        return None
    depth = 1
    for brace in _BRACE.finditer(text, box.end()):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return text[box.end() : brace.start()]
    return text[box.end() :]
