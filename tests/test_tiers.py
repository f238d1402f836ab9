"""A test lands in the tier that its needs call for."""

import pytest

from tests.support import programs
from tests.support.programs import require
from tests.support.tiers import LISTED, TESTS


def shell_program():
    return require("sh")


@pytest.fixture
def needy():
    return shell_program()


def test_a_program_that_a_fixtures_helper_requires_makes_a_test_slow(request, needy):
    assert request.node.get_closest_marker("slow")


@pytest.mark.parametrize("need", [programs.require, programs.public_data, programs.unavailable])
def test_a_quick_test_that_needs_more_than_python_fails(need):
    with pytest.raises(pytest.fail.Exception, match="mark this test `slow`"):
        need("sh")


def exists(listed):
    file, _, test = listed.partition("[")[0].partition("::")
    return (TESTS / file).is_file() and (not test or f"def {test}(" in (TESTS / file).read_text())


def test_what_is_listed_as_slow_exists():
    assert not [listed for listed in LISTED if not exists(listed)]
