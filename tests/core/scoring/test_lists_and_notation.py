"""Answers that hold the right value, and lose what else the target says."""

import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.matching.matches import Extraction, match_answer
from tests.envs.test_auto_match import settled, suite

PEOPLE = ["Alice", "Bruno", "Carla"]


@pytest.mark.parametrize(
    ("match", "target", "reply", "right"),
    [
        ("phrase", PEOPLE, '["Alice", "Bruno", "Carla"]', True),
        ("phrase", PEOPLE, "['carla', 'Alice', 'Bruno']", True),
        ("phrase", PEOPLE, '["Alice"]', False),
        ("phrase", PEOPLE, '```json\n["Alice", "Bruno"]\n```', False),
        ("phrase", PEOPLE, '["Alice", "Bruno", "Carla", "Dev"]', False),
        ("phrase", ["NYC", "New York"], "It is New York.", True),
        ("phrase", ["NYC"], '["NYC"]', True),
        ("number", [2, 3, 5], "[5, 3, 2]", True),
        ("number", [2, 3, 5], "[2, 3]", False),
        ("number", ["$1,200", "$5"], "[5.0, 1200]", True),
        ("phrase", ["Beatles", "Queen"], '["The Beatles", "Queen"]', True),
        ("phrase", [[1, 2], [2, 1]], "[1, 2]", True),
        ("phrase", ["[0, 1]", "0 to 1"], "[0, 1]", True),
        ("number", "02100", "The postcode is 02100.", True),
        ("number", "02100", "2100", False),
        ("number", "025", "25", True),
        ("number", "$10.50", "It costs $10.5.", True),
        ("number", "$10.50", "10.50", True),
        ("number", "$10.50", "€9 is 10.50 dollars.", True),
        ("number", "$10.50", "It costs €10.50.", False),
        ("number", "$10.50", "10,50 €", False),
        ("number", "10,50 €", "$10.50", False),
        ("number", "€10.50", "It is $10.50$ euros.", True),
        ("number", "10.50", "€10.50", True),
    ],
)
def test_the_reply(match, target, reply, right):
    assert match_answer(reply, target, match, Extraction()).value == right


def test_the_reason_shows_how_it_was_written():
    assert '"€10.50"' in match_answer("€10.50", "$10.50", "number", Extraction()).reason


def test_auto_does_not_take_a_wanted_list_for_alternatives():
    cases = suite([PEOPLE, PEOPLE[:2]])
    assert settled(cases).match == "phrase"
    asking = [case.model_copy(update={"input": f"List all people in {case.id}."}) for case in cases]
    with pytest.raises(InvalidInput, match="one item would be enough"):
        settled(asking)
    assert settled(asking, match="json").match == "json"
    assert settled(asking, has_scorer=True).match == "phrase"
    told = [case.model_copy(update={"input": f"Give all answers in English. {case.input}"}) for case in cases]
    assert settled(told).match == "phrase"
