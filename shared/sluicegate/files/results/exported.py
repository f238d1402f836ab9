"""The CSV that a run exports, as its writer and its reader both know it."""

import re

EXPORT_COLUMNS = ["episode_id", "case_id", "repeat", "status", "stop_reason", "total_reward"]

# A cell begins at the start, or after what a spreadsheet in another locale takes for a separator.
_BEFORE_FORMULA = r"(?=['\"\s]*[-=+@＝＋－＠])"
_UNSAFE = re.compile(rf"(?:^|(?<=[;\t\r\n])){_BEFORE_FORMULA}")
_DEFUSED = re.compile(rf"(?:^|(?<=[;\t\r\n]))'{_BEFORE_FORMULA}")


def defuse(text: str) -> str:
    """With an apostrophe before whatever a spreadsheet would run."""
    return _UNSAFE.sub("'", text)


def restore(text: str) -> str:
    """The inverse of `defuse`."""
    return _DEFUSED.sub("", text)
