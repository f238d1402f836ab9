"""What others' regular expressions may cost, in `extract` and in an action's schema."""

import tracemalloc

import pytest

from sluicegate.core.episode.action_check import action_problem
from sluicegate.core.episode.environment import Action, ActionSpec
from sluicegate.core.errors import EpisodeError
from sluicegate.core.text.patterns import last_match

RUNAWAY, BAIT = "^(a|aa)+$", "a" * 80 + "!"
DRAFT = "https://json-schema.org/draft/2020-12/schema"


def problem(schema, arguments):
    return action_problem(Action("act", arguments), [ActionSpec("act", "", schema)])


@pytest.mark.parametrize("pattern", ["(?R)", "((?1)|a)b", "(?P<x>(?&x))", "(?P<x>(?P>x))", "((?-1))"])
def test_endless_recursion_is_stopped_early(pattern):
    tracemalloc.start()
    try:
        with pytest.raises(EpisodeError, match=r"needs more than 0\.25 s"):
            last_match(pattern, "ab" * 50)
        assert tracemalloc.get_traced_memory()[1] < 300e6
    finally:
        tracemalloc.stop()


def test_recursion_finds_nested_braces():
    assert last_match(r"\\boxed(\{(?:[^{}]|(?1))*\})", r"So \boxed{\frac{1}{2}}.") == r"{\frac{1}{2}}"


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        ({"patternProperties": {RUNAWAY: False}}, {BAIT: 1}),
        ({"additionalProperties": False, "patternProperties": {RUNAWAY: {}}}, {BAIT: 1}),
        ({"unevaluatedProperties": False, "allOf": [{"patternProperties": {RUNAWAY: {}}}]}, {BAIT: 1}),
        ({"properties": {"x": {"$schema": DRAFT, "pattern": RUNAWAY}}}, {"x": BAIT}),
        ({"properties": {"x": {"items": {"pattern": RUNAWAY}}}}, {"x": [BAIT] * 100_000}),
    ],
)
def test_an_action_that_cant_be_checked_in_time_fits(schema, arguments):
    assert problem(schema, arguments) is None


def test_pattern_properties_are_checked():
    patterns = {"patternProperties": {"^n_": {"type": "integer"}}, "additionalProperties": False}
    schema = {"properties": {"id": {}}, **patterns}
    assert problem(schema, {"id": "a", "n_legs": 4}) is None
    assert "n_legs: 'four' is not of type 'integer'" in problem(schema, {"n_legs": "four"})
    assert "'legs' was unexpected" in problem(schema, {"legs": 4})
