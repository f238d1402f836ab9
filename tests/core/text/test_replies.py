import json
from contextlib import suppress

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.core.text.replies import UnreadableReply, find_action, read_arguments, split_reasoning
from sluicegate.core.values import clean_json

MEANT = '{"action_type": "inspect", "target": "a}{"}'
OTHER = '{"action_type": "submit"}'


@pytest.mark.parametrize(
    ("text", "answer", "reasoning"),
    [
        (" 7 ", " 7 ", None),
        ("<think>a</think>\n7", "7", "a"),
        ("<think>maybe 7", "", "maybe 7"),
        ("a</think>7", "7", "a"),
        ("<think>\n\n</think>7", "7", None),
        ("<Thinking>a</Thinking>7<think>b", "7", "a\nb"),
        ("<think>a</think>b</think>7", "7", "a\nb"),
        ('{"value": "leaks </think> tags"}', '{"value": "leaks </think> tags"}', None),
        ('<think>{"a": "</think>{"b": "c"}', '{"b": "c"}', '{"a": "'),
    ],
)
def test_split_reasoning(text, answer, reasoning):
    assert split_reasoning(text) == (answer, reasoning)


def test_only_top_level_objects_count_and_they_are_cleaned():
    text = 'a {b} {"x": {"y": 1}} {"bad": 1 "in": {"z": 1}} [{"n": NaN, "s": "\\u0000"}] {} {"cut": {"z": 2}'
    assert find_action(text.partition(' {"cut"')[0], key=None) == {"n": None, "s": "\ufffd"}
    assert find_action(text.partition(' {"bad"')[0], key=None) == {"x": {"y": 1}}
    for broken in (text, text.partition(" [")[0]):
        with pytest.raises(UnreadableReply):
            find_action(broken, key=None)


@pytest.mark.parametrize("key", ["action_type", None])
@pytest.mark.parametrize(
    "text",
    [
        MEANT,
        f"```json\n{MEANT}\n```\nAfter that I will send {OTHER}.",
        f"Next {{as planned}}:\n{MEANT}\nThat does {{it}} {{}}.",
        f"<think>{OTHER}</think>{MEANT}",
        f"{OTHER}? No.</think>{MEANT}",
        f"{MEANT}<think>then {OTHER}",
        f"I could send {OTHER}, but first: {MEANT}",
        f'The form is {{"action_type": ...}}, so: {MEANT}',
        f'A stray {{" and then\n{MEANT}',
    ],
)
def test_the_action_that_was_meant(text, key):
    assert find_action(text, key=key) == json.loads(MEANT)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I submit.", "holds no JSON object"),
        (f"<think>{OTHER}", "holds no JSON object"),
        ('{"action": "submit"}', 'has "action_type"'),
        ('{"action_type": ["submit"]}', "as a string"),
        ('{"action_type": "a" "b": 2}', "Expecting ',' delimiter"),
        (f'Not {OTHER} but {{"action_type": "inspect", "targ', "cut off"),
        (f'{{"action_type": "set_field", "value": {OTHER}', "cut off"),
        ('{"action_type": "a", "b": ' + "[" * 40 + "]" * 40 + "}", "nested"),
    ],
)
def test_the_reason_tells_the_model_what_to_mend(text, reason):
    with pytest.raises(UnreadableReply, match=reason):
        find_action(text)


@pytest.mark.parametrize(
    "piece", ["{", '{"', '{"a":', '{"a":1 x', '{"{"', "{ ", '{"\\"', "</think>", "```{}", "1"]
)
def test_long_repetition_is_read(piece):
    """In quadratic time this would outlast the suite's timeout."""
    with pytest.raises(UnreadableReply):
        find_action('{"a":' + piece * (500_000 // len(piece)))


PIECES = [
    *'{}[]":,\\ \n\x00\ud83d',
    MEANT,
    '{"a":',
    '"action_type"',
    "<think>",
    "</think>",
    "```",
    "1e999",
    "9" * 30,
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_any_text_gives_a_storable_result_or_a_typed_error(text):
    results = [list(split_reasoning(text))]
    for read in (find_action, read_arguments, lambda text: find_action(text, key=None)):
        with suppress(UnreadableReply):
            results.append(read(text))
    assert orjson.loads(orjson.dumps(results)) == clean_json(results)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(PIECES),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(VALUES, st.sampled_from([None, 2]))
def test_any_action_survives_prose(value, indent):
    written = json.dumps({"action_type": "a", "value": value}, indent=indent)
    assert find_action(f"So {{then}}: {written} ok}}") == clean_json(json.loads(written))
