"""What a deployment's watch has found."""

from datetime import datetime
from typing import Literal

from sluicegate.resources.common import Resource

Health = Literal["pending", "healthy", "drifted", "inconclusive", "failed", "overdue"]
DriftCause = Literal["block", "served_model"]


class Drift(Resource):
    """How the agent in service compares with its reference."""

    status: Health
    """From the latest check. `pending` before the first, and `overdue` if none has ended in two periods."""
    reason: str | None
    """Why, in a sentence or two."""
    causes: list[DriftCause]
    """What has raised an alarm since the last healthy check."""
    gate_id: str | None
    """The latest check that ended, unless it was pruned or couldn't start."""
    checked_at: datetime | None
    """When that was."""
    next_check_at: datetime
    """When the next is due."""
    reference_run_ids: list[str]
    """The plays that checks compare with, one run for each part of the gate."""
