"""What to do once a run or gate has ended, as the pages and the terminal both tell it."""

from sluicegate.next_steps.endings import next_steps
from sluicegate.next_steps.step import NextStep

__all__ = ["NextStep", "next_steps"]
