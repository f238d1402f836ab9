"""Records to results."""

from sluicegate.files.records.choices import split_choices
from sluicegate.files.results.episodes import ImportedResults
from sluicegate.files.results.reader import import_results, read_results

__all__ = ["ImportedResults", "import_results", "read_results", "split_choices"]
