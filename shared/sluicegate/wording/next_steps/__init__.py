"""What to do once a run or gate has ended, as the pages and the terminal both tell it."""

from sluicegate.wording.next_steps.endings import next_steps
from sluicegate.wording.next_steps.step import NextStep

__all__ = ["NextStep", "next_steps"]
