"""Which tests are `slow`, and so left out of `make test`.

A test is slow if it is marked so, if `tests/slow.txt` lists it, or if it or one of its fixtures calls
`require` or `public_data`, even through a helper. A quick test that gets to those some other way fails.
"""

import inspect
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import pytest

from tests.support import programs

TESTS = Path(__file__).parents[1]

SLOW_FIXTURES = {"openenv_servers"}
LISTED = {line for line in (TESTS / "slow.txt").read_text().splitlines() if line and line[0] != "#"}


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: needs more than Python, or takes seconds; not in `make test`")


def pytest_itemcollected(item: pytest.Item) -> None:
    if isinstance(item, pytest.Function) and _is_slow(item):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    programs.in_quick_test = item.get_closest_marker("slow") is None


def _is_slow(test: pytest.Function) -> bool:
    fixtures = [definitions[-1].func for definitions in test._fixtureinfo.name2fixturedefs.values()]
    name = test.nodeid.removeprefix("tests/")
    return (
        not LISTED.isdisjoint([name, name.partition("[")[0], name.partition("::")[0]])
        or not SLOW_FIXTURES.isdisjoint(test.fixturenames)
        or any(map(_needs_more_than_python, [test.function, *fixtures]))
    )


@cache
def _needs_more_than_python(function: FunctionType) -> bool:
    seen, waiting = set(), [function]
    while waiting:
        reached = inspect.unwrap(waiting.pop())
        if reached is programs.unavailable:
            return True
        if isinstance(reached, FunctionType) and reached not in seen and _is_ours(reached):
            seen.add(reached)
            waiting += _called_by(reached.__code__, reached.__globals__)
    return False


def _is_ours(function: FunctionType) -> bool:
    return function.__code__.co_filename.startswith(str(TESTS))


def _called_by(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The functions, and the classes' constructors, that it names."""
    for named in map(namespace.get, code.co_names):
        if inspect.isclass(named):
            yield named.__init__
        elif inspect.isroutine(named):
            yield named
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _called_by(constant, namespace)
