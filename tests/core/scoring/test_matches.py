import json
from contextlib import suppress
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from sluicegate.core.errors import EpisodeError
from sluicegate.matching.matches import Extraction, Match, match_answer
from tests.support.programs import public_data


def matches(reply, target, match="exact", **extraction):
    return match_answer(reply, target, match, Extraction(**extraction)).value == 1


@pytest.mark.parametrize(
    ("target", "reply", "right"),
    [
        (5, "25", False),
        (-5, "5", False),
        ("−5", "5", False),
        (1200, "($1,200).", True),
        ("(1,037)", "1,037", False),
        ("(1,037)", "It is -1037.", True),
        ("($1,037.50)", "($1,037.50)", True),
        (-1037, "$(1,037)", True),
        ("(1,037)", "**(1,037)**", True),
        ("(37)", "Net income was $(37).", True),
        (1037, "$(1,037)", False),
        (1037, "(1,037)", False),
        (37, "(37)", True),
        (12, "Positive 30, negative 12", True),
        (3, "The test was negative 3 times", True),
        (1200, "It is minus 1200", False),
        (-1200, "A balance of negative $1,200", True),
        (3, "That makes 19, and I had 22 minus 3", True),
        (1200, "-USD 1200", False),
        (5, "5k", False),
        (5, "$5M", False),
        (5000, "About 5k.", True),
        (2_500_000_000, "£2.5bn", True),
        (5, "It is 5m long", True),
        (5, "5km", True),
        ("0.5%", "0.005", True),
        ("0.5%", "0.005%", False),
        ("0.5%", "0.05", False),
        (5, "-5", False),
        (-5, "It is −5.", True),
        (-5, "a loss: -$5", True),
        (-5, "$-5", True),
        (3, "16-3", True),
        (5, "- 5", True),
        (5, "0.5", False),
        (5, ".5", False),
        (5, "so...5", True),
        (5, "5 or maybe 6", False),
        ("007", "7.00", True),
        (0, "0", True),
        (0, "none", False),
        (200, "1,200", False),
        (3, "1,2,3", True),
        (5, "2,5", False),
        (2.5, "Es sind 2,5 kg.", True),
        ("2,5", "2.5", True),
        (-0.125, "-0,125", True),
        (125, "0,125", False),
        (1234.56, "1.234,56 €", True),
        (1234.5, "1 234,5", True),
        (3.14159, "$3{,}14159$", True),
        (2500, "2,500", True),
        (0.5, "It is 50%.", True),
        (0.5, "50", False),
        ("0.5%", "50%", False),
        ("1.500.000", "1500000", True),
        (120000, "1,20,000", True),
        (0.5, "1/2", True),
        (2, "1/2", False),
        (2026, "12/25/2026", True),
        (0.75, r"\boxed{\frac{3}{4}}", True),
        (1200, r"\$1{,}200", True),
        (1e-7, "0.0000001", True),
        (1500, "1.5e3", True),
        ("9007199254740993", "9007199254740992", False),
        (1, "1" * 10_000, False),
        ("3 + 4 = 7\n#### 7", "**7** eggs", True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_number(target, reply, right):
    assert matches(reply, target, "number") is right


@pytest.mark.parametrize(
    ("target", "reply", "right"),
    [
        ("APPROVE", " approve\n", True),
        ("APPROVE", "I approve", False),
        ("café", "CAFE\u0301", True),
        (0, "0", True),
        (False, "False", True),
        (False, "0", False),
        (5.0, "5", True),
        ("007", "7", False),
        (["NYC", "New York"], "new york", True),
        (["a", "b"], '["a","b"]', True),
        ({"a": 1}, '{"a":1}', True),
    ],
)
def test_exact(target, reply, right):
    assert matches(reply, target) is right


@pytest.mark.parametrize(
    ("target", "reply", "right"),
    [
        ("Paris", "It's PARIS.", True),
        ("approve", "I disapprove", False),
        ("no", "I know, so no", True),
        (5, "25", False),
        (5, "5.5", False),
        (5, "-5", False),
        (-5, "5", False),
        (5, "It weighs 5kg.", True),
        (5, "It is 5.", True),
        ("東京", "首都は東京です", True),
    ],
)
def test_contains(target, reply, right):
    assert matches(reply, target, "contains") is right


@pytest.mark.parametrize(
    ("target", "reply", "right"),
    [
        ({"a": 1, "b": [2]}, '{"b": [2.0], "a": 1}', True),
        ('{"a": 1}', 'Sure {really}:\n```json\n{"a": 1}\n```\nSee [1].', True),
        ({"a": 1}, '{"a": true}', False),
        ({"a": 1}, '{"a": 1, "b": 2}', False),
        ({"a": 1}, '{"outer": {"a": 1}', False),
        ({"a": "x\ny"}, '{"a": "x\ny"}', False),
        ({"a": 1}, '{"draft",, {"a": 1}}', False),
        ([1, 2], "It is [1, 2].", True),
        ([1, 2], "[2, 1]", False),
        ([1, 2], "1", False),
        ("null", "no idea", False),
        ([], "[" * 100_000, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_json(target, reply, right):
    assert matches(reply, target, "json") is right


def test_extract_takes_the_last_match():
    assert matches("Answer: A. No, wait. Answer: B. Done", "b", extract=r"Answer: (\w)")
    assert matches("pick C", "c", extract=r"\((\w)\)|pick (\w)")
    assert matches("yes", "yes", extract=".*")
    assert not matches("B", "b", extract=r"Answer: (\w)")


@pytest.mark.parametrize("path", ["a[1].b", "$.a[-1].b", "a.1.b", "$['a'][1][\"b\"]"])
def test_field(path):
    assert matches('Here: {"a": [0, {"b": "Yes"}]}', "yes", field=path)
    assert not matches('{"a": [0]}', "yes", field=path)


def test_field_follows_extract():
    assert matches('<r>{"n": 7}</r> {"n": 8}', 7, "number", extract="<r>(.*?)</r>", field="n")


@pytest.mark.parametrize(
    ("extraction", "message"),
    [
        ({"extract": "("}, "not a valid regular expression"),
        ({"extract": "a" * 1001}, "at most 1,000"),
        ({"extract": "a{999999999}"}, "repeats too much"),
        ({"extract": "((a{999}){999}){999}"}, "repeats too much"),
        ({"extract": "(" * 40 + "a" + ")+" * 40}, "repeats too much"),
        ({"extract": "(?x)a{9 999 999}"}, "verbose"),
        ({"field": "a[*].b"}, "not a path"),
        ({"field": "a..b"}, "not a path"),
    ],
)
def test_bad_extractions_are_refused(extraction, message):
    with pytest.raises(ValidationError, match=message):
        Extraction(**extraction)


def test_everyday_repeats_are_allowed():
    uuid = "123e4567-e89b-12d3-a456-426614174000"
    assert matches(f"id {uuid}.", uuid, extract=r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def test_a_runaway_expression_is_an_error_and_not_a_zero():
    with pytest.raises(EpisodeError, match="needs more than 1 s"):
        matches("a" * 80 + "!", "a", extract="^(a|aa)+$")


QUICK_MATCHES = [match for match in get_args(Match) if match != "math"]
TEXT = st.text() | st.text('0123456789-−+/.,eE$ {}[]":`\\a٣²')


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXT, TEXT, st.sampled_from(QUICK_MATCHES), st.sampled_from([None, "a", "[0]"]))
def test_any_reply_gets_a_score(reply, target, match, field):
    assert match_answer(reply, target, match, Extraction(field=field)).value in (0, 1)


@settings(derandomize=True, deadline=None)
@given(st.text(r"()[]{}?*+|\^$.,<>=!:#-aPVLx019", min_size=1, max_size=12))
def test_any_expression_works_or_gives_a_typed_error(pattern):
    with suppress(ValidationError, EpisodeError):
        assert not matches("a1", "b", extract=pattern)


def test_gsm8k_published_counts():
    def rows(name):
        return [json.loads(line) for line in public_data(name).read_text().splitlines()]

    pairs = list(zip(rows("gsm8k_test.jsonl"), rows("gsm8k_model_solutions.jsonl"), strict=True))
    published = {
        "6b_finetuning": 286,
        "6b_verification": 515,
        "175b_finetuning": 458,
        "175b_verification": 742,
    }
    for model, count in published.items():
        ours = [matches(solved[model]["solution"], problem["answer"], "number") for problem, solved in pairs]
        assert ours == [solved[model]["is_correct"] for _, solved in pairs]
        assert sum(ours) == count
