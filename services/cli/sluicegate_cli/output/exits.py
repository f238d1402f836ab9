"""The exit codes, which scripts rely on."""

from enum import IntEnum
from typing import TYPE_CHECKING

from sluicegate.core.errors import AccessDenied, Conflict, InvalidInput, NotFound, SluicegateError

if TYPE_CHECKING:
    from sluicegate.resources import Gate, Run


class Exit(IntEnum):
    OK = 0
    BLOCKED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    FAILED = 4


def exit_for_run(run: "Run") -> Exit:
    return Exit.OK if run.status == "completed" else Exit.FAILED


def exit_for_gate(gate: "Gate") -> Exit:
    if gate.has_passed:
        return Exit.OK
    # An approval that gets here lacks its override.
    by_verdict = {"approve": Exit.INCONCLUSIVE, "block": Exit.BLOCKED, "inconclusive": Exit.INCONCLUSIVE}
    return by_verdict[gate.verdict] if gate.verdict and gate.status == "completed" else Exit.FAILED


def exit_for(error: BaseException) -> tuple[Exit, str]:
    """With what to tell the user."""
    if isinstance(error, InvalidInput | NotFound | Conflict | AccessDenied):
        return Exit.BAD_INPUT, str(error)
    if isinstance(error, SluicegateError):
        return Exit.FAILED, str(error)
    if isinstance(error, KeyboardInterrupt):
        return Exit.FAILED, "interrupted"
    what = f"{type(error).__name__}: {str(error)[:500]}".removesuffix(": ")
    return Exit.FAILED, f"unexpected {what} (SLUICEGATE_LOG_LEVEL=DEBUG shows the traceback)"
