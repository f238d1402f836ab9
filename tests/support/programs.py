"""What a test needs from the machine. A missing thing skips the test for a user, and fails it in CI."""

import os
from pathlib import Path
from typing import NoReturn

import pytest

from tests.support.processes import find_program, free_port, wait_until

__all__ = ["free_port", "public_data", "require", "unavailable", "wait_until"]


def unavailable(reason: str) -> NoReturn:
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and CI skips nothing", pytrace=False)
    pytest.skip(reason)


def require(name: str) -> str:
    """The path of a program."""
    return find_program(name) or unavailable(f"{name} is not installed")


def public_data(filename: str) -> Path:
    """The path of a file of other people's data, which the repository does not hold."""
    folder = os.environ.get("SLUICEGATE_TEST_PUBLIC_DATA")
    if not folder or not Path(folder, filename).is_file():
        unavailable(f"SLUICEGATE_TEST_PUBLIC_DATA does not name a folder that holds {filename}")
    return Path(folder, filename).resolve()
