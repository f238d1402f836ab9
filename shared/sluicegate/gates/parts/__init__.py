"""One verdict over several suites."""
