import pytest

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action
from sluicegate.core.episode.trajectory import Score, Step
from sluicegate.core.scoring.paths import check_path


def check(taken, required="", forbidden="", ordered=False, **metadata):
    """An action that ends in ! failed."""
    steps = [
        Step(Action(name.rstrip("!")), None, error="no" if "!" in name else None) for name in taken.split()
    ]
    case = Case(metadata=metadata)
    return check_path(steps, case, required=required.split(), forbidden=forbidden.split(), ordered=ordered)


@pytest.mark.parametrize(
    ("taken", "rules", "reason"),
    [
        ("b x a", {"required": "a b"}, None),
        ("a x b", {"required": "a b", "ordered": True}, None),
        ("b a b", {"required": "a b", "ordered": True}, None),
        ("b a", {"required": "a b", "ordered": True}, "didn't keep the order a, b"),
        ("a! b", {"required": "a b"}, "missed a"),
        ("a", {"required": "a a"}, "missed a"),
        ("a x!", {"forbidden": "x"}, "tried the forbidden action x"),
        ("a", {"required": "a", "required_actions": ["a"]}, None),
        ("a", {"required": "a", "required_actions": '["b", "c"]'}, "missed b, c"),
        ("a", {"forbidden_actions": "b; a"}, "tried the forbidden action a"),
        ("a", {"forbidden_actions": ""}, None),
    ],
)
def test_rules(taken, rules, reason):
    assert check(taken, **rules) == Score(0 if reason else 1, reason)
