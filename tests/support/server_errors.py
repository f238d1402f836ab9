"""Adds what its servers logged as errors to a failing test's report, since their logs are then deleted."""

import pytest

from tests.support.processes import Server

_MOST_LINES = 3


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for server in Server.unclosed:
            if lines := server.errors_logged():
                report.sections.append(
                    (f"Errors of {type(server).__name__}", "\n".join(lines[-_MOST_LINES:]))
                )
    return report
