"""A side written `logged:FILE`, which gives the gate's cases as well."""

from collections.abc import Sequence
from pathlib import Path

from sluicegate.core.errors import InvalidInput
from sluicegate_cli.requests.flags import CaseFlags
from sluicegate_cli.requests.specs import Draft


def take_log(draft: Draft, sides: Sequence[object], flags: CaseFlags) -> bool:
    """Move the file from the side to the cases. Returns whether any side is logged."""
    logged = [side for side in sides if isinstance(side, dict) and side.get("logged")]
    if len(logged) > 1:
        raise InvalidInput("only one side can be logged, since its file gives the cases")
    for side in logged:
        if isinstance(file := side["logged"], Path):
            if flags.cases or flags.suite or draft.body.keys() & {"cases", "suite"}:
                raise InvalidInput(
                    "logged:FILE gives the cases; to reply from other cases, write the side as `logged` alone"
                )
            side["logged"], draft.body["cases"] = True, str(file)
    return bool(logged)
