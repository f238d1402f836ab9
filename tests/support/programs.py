"""What a test needs from the machine. A missing thing skips the test for a user, and fails it in CI."""

import os
from pathlib import Path
from typing import NoReturn

import pytest

from tests.support.processes import find_program, free_port, wait_until

__all__ = ["free_port", "public_data", "require", "unavailable", "wait_until"]

in_quick_test = False
"""Kept up to date by `tiers.py`."""


def _refuse_in_quick_test(need: str) -> None:
    if in_quick_test:
        pytest.fail(f"{need}: mark this test `slow`, since a quick one needs only Python", pytrace=False)


def unavailable(reason: str) -> NoReturn:
    _refuse_in_quick_test(reason)
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and CI skips nothing", pytrace=False)
    pytest.skip(reason)


def require(name: str) -> str:
    """The path of a program."""
    _refuse_in_quick_test(f"it needs {name}")
    return find_program(name) or unavailable(f"{name} is not installed")


def public_data(filename: str) -> Path:
    """The path of a file of other people's data, which the repository does not hold."""
    _refuse_in_quick_test(f"it needs {filename}")
    folder = os.environ.get("SLUICEGATE_TEST_PUBLIC_DATA")
    if not folder or not Path(folder, filename).is_file():
        unavailable(f"SLUICEGATE_TEST_PUBLIC_DATA does not name a folder that holds {filename}")
    return Path(folder, filename).resolve()
