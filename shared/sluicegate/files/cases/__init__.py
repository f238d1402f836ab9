"""Records to cases."""

from sluicegate.files.cases.reader import ImportedCases, read_cases

__all__ = ["ImportedCases", "read_cases"]
