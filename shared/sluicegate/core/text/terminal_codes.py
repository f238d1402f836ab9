"""What a program prints for its terminal's sake, and a page or report would show as boxes."""

import re

# ECMA-48: a control sequence, such as a colour; a command, such as a link; any other escape.
_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?|[\x07\x08]")


def without_terminal_codes(text: str) -> str:
    return _CODE.sub("", text)
