import pytest

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import REPLY, Action
from sluicegate.core.episode.trajectory import Step
from sluicegate.core.errors import EpisodeError, InvalidInput
from tests.support.scoring import planned, read_scorer, scored

ORDER = {
    "type": "object",
    "properties": {"id": {"type": "integer"}, "items": {"items": {"$ref": "#/$defs/item"}}},
    "required": ["id"],
    "$defs": {"item": {"properties": {"due": {"format": "date"}, "code": {"pattern": "^[A-Z]+$"}}}},
}
SCHEMA = {"type": "schema", "schema": ORDER}
PATTERN = {"type": "pattern", "required": r"(?i)order \d+", "forbidden": ["guarantee"]}


@pytest.mark.parametrize(
    ("scorer", "reply", "told"),
    [
        (SCHEMA, '{"id": 1}', None),
        (SCHEMA, '```json\n{"id": 1, "items": [{"due": "2025-02-28"}]}\n```', None),
        (SCHEMA, 'Here it is: {"id": 1}', "isn't JSON"),
        (SCHEMA, '{"id": 1, "total": NaN}', "NaN is no JSON value"),
        (SCHEMA, '{"id": "1"}', "id: '1' is not of type 'integer'"),
        (SCHEMA, '{"id": 1, "items": [{"due": "2025-02-30"}]}', "items.0.due"),
        (SCHEMA, '{"id": 1, "items": [{"code": "a"}]}', "does not match"),
        pytest.param(SCHEMA, "[" * 100_000, "nested too deeply", id="deep"),
        (PATTERN, "Order 12 is on its way.", None),
        (PATTERN, "It is on its way.", r"nothing in the reply matches `(?i)order \d+`"),
        (PATTERN, "I guarantee order 12.", 'says "guarantee"'),
        ({"type": "pattern", "forbidden": "sorry"}, " ", "empty"),
    ],
)
async def test_each_failure_has_its_reason(scorer, reply, told):
    score = await scored(scorer, reply)
    assert score.value == (told is None)
    assert told is None or told in score.reason


async def test_what_is_forbidden_counts_in_an_earlier_turn():
    steps = [Step(Action(REPLY, {"text": "I guarantee it."}), None)]
    assert (await scored(PATTERN, "Order 12 has left.", steps=steps)).value == 0


async def test_a_schema_without_end_is_an_error_and_no_pass():
    with pytest.raises(EpisodeError, match="without end"):
        await scored({"type": "schema", "schema": {"$ref": "#"}}, "{}")


@pytest.mark.parametrize(
    ("listed", "told"),
    [
        ({"schema": {"type": "text"}}, "not a JSON Schema"),
        ({"schema": {}}, "any JSON"),
        ({"schema": {"name": "order", "schema": ORDER}}, "'name' is no keyword"),
        ({"schema": {"properties": {"a": {"requierd": ["b"]}}}}, "'requierd' is no keyword"),
        ({"schema": {"$ref": "order.json"}}, "leads to no part"),
        ({"schema": {"pattern": "("}}, "not a valid regular expression"),
        ({"type": "pattern"}, "nothing to check"),
        ({"type": "pattern", "required": [""]}, "matches every reply"),
        ({"type": "pattern", "forbidden": ["\brefund\b"]}, "backspace"),
        ({"type": "pattern", "forbidden": ["("]}, "not a valid regular expression"),
    ],
)
def test_a_check_that_would_pass_wrong_replies_is_refused(listed, told):
    with pytest.raises(ValueError, match=told):
        read_scorer({"type": "schema"} | listed)


@pytest.mark.parametrize("scorer", [SCHEMA, PATTERN])
def test_targets_are_still_matched_and_none_are_needed(scorer):
    name = scorer["type"]
    assert set(planned(scorer, [Case(input="Hi")])) == {name}
    assert set(planned(scorer, [Case(input="Hi", target="Paris")])) == {"task", name}
    sentence = "You can return any item within thirty days, as long as you still have the receipt for it."
    with pytest.raises(InvalidInput, match="whole sentences"):
        planned(scorer, [Case(input="Hi", target=sentence)])
    assert read_scorer(read_scorer(scorer).model_dump(mode="json")) == read_scorer(scorer)


@pytest.mark.parametrize("text", ["C++ FAQ", "price (USD)", "2*3", "x^2"])
async def test_forbidden_text_is_found_even_if_it_reads_as_another_expression(text):
    scorer = {"type": "pattern", "forbidden": text}
    assert [(await scored(scorer, reply)).value for reply in (f"See {text} here.", "See here.")] == [0, 1]


def test_an_expression_with_text_after_its_end_is_refused():
    with pytest.raises(ValueError, match="end of the text"):
        read_scorer({"type": "pattern", "forbidden": "$5|$10"})
    meant = [r"\$5", "[$5]", "done$|ok$", r"(?m)a$\nb"]
    assert read_scorer({"type": "pattern", "forbidden": meant}).forbidden == meant
