"""A chat is the same case in a cell as in JSON, and one that can't be read is never sent as text."""

import json

import pytest

from tests.files.helpers import load, pairs, refusal, table

ASKED = [{"role": "user", "content": "Capital of Peru?\nBe brief."}]
CHAT = [*ASKED, {"role": "assistant", "content": "Lima"}]


def row(**cells):
    return table([*cells], [*cells.values()])


@pytest.mark.parametrize("cell", [json.dumps(CHAT), repr(CHAT), json.dumps(CHAT).replace("\\n", "\n")])
def test_a_chat_in_a_cell_ends_with_its_target(cell):
    assert pairs(row(messages=cell)) == [(ASKED, "Lima")]


@pytest.mark.parametrize(
    "cell",
    [json.dumps(CHAT)[:-9], json.dumps(CHAT).replace(": ", ":\xa0"), json.dumps(CHAT).replace('"', "“")],
)
def test_a_broken_chat_is_refused(cell):
    assert "begins as a chat does, but isn't valid JSON" in refusal(row(messages=cell, expected="Lima"))


def test_system_blocks_in_a_cell_are_the_system_text():
    system = json.dumps([{"type": "text", "text": "Be kind."}])
    [case] = load(row(system=system, messages=json.dumps(ASKED), expected="Lima")).cases
    assert (case.input, case.metadata) == ([{"role": "system", "content": "Be kind."}, *ASKED], {})


def test_geminis_contents_are_the_input():
    entry = {"contents": [{"role": "user", "parts": [{"text": "Peru?"}]}], "target": "Lima"}
    assert pairs(json.dumps(entry)) == [([{"role": "user", "content": "Peru?"}], "Lima")]


def test_a_chat_that_asks_nothing_is_refused():
    blank = [{"role": "user", "content": [{"type": "text", "text": None}]}]
    entry = {"system": [{"type": "text", "text": "Be kind."}], "messages": blank, "expected": "Lima"}
    assert "no message from the user" in refusal(json.dumps(entry))


@pytest.mark.parametrize(
    "cell", ['[{"from": "ann@example.org"}]\nWho wrote this?', '[{"role": "admin"}] Is there an admin?']
)
def test_a_question_about_json_stays_text(cell):
    assert pairs(row(input=cell, expected="yes")) == [(cell, "yes")]
