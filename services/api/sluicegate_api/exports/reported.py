"""What a report is made from."""

from collections.abc import Sequence
from typing import NamedTuple

from sluicegate.resources import Gate
from sluicegate.wording.breakdowns import Table
from sluicegate.wording.cases import CaseStory


class Reported(NamedTuple):
    """A gate, or one of its parts. A report has a list of them, with each gate's parts after it."""

    gate: Gate
    stories: Sequence[CaseStory]
    """Of its changed cases, the largest drop first."""
    breakdowns: Sequence[Table]
    """The classes and tags that got worse."""
