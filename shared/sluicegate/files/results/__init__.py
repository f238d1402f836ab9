"""Records to results."""

from sluicegate.files.records.choices import split_choices
from sluicegate.files.results.reader import read_results

__all__ = ["read_results", "split_choices"]
