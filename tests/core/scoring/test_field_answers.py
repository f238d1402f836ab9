"""Answers as models write them: the field's lines, other spellings of each kind, and wrapped answers."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.matching import maths
from sluicegate.matching.matches import Extraction, match_answer
from sluicegate.matching.targets import check_targets

LINES = (Path(__file__).parents[2] / "data/field/answers.jsonl").read_text().splitlines()
METALS = ["Iron", "Mercury", "Copper", "Zinc"]


def result(match, target, reply, choices=None):
    case = Case(target=target, metadata={"choices": choices} if choices else {})
    try:
        check_targets([case], match, Extraction())
    except InvalidInput:
        return "refuse"
    return match_answer(reply, target, match, Extraction(), case.metadata).value


@pytest.mark.parametrize("line", [json.loads(line) for line in LINES], ids=lambda line: line["kind"])
def test_field_lines(line):
    assert result(line["match"], line["target"], line["reply"], line.get("choices")) == line["right"]


@pytest.mark.parametrize(
    ("target", "reply", "right"),
    [
        (36, "36 m²", 1),
        (36, r"$36 \text{ m}^{2}$", 1),
        (9.8, "9.8 m s^-2", 1),
        (3, "3 moles of H2O", 1),
        (3, "3 moles of CO_2", 1),
        (102, "10²", 0),
        (100, "10²", 1),
        (1500, r"1.5 \times 10^{3}", 1),
        (500, "Rs500", 1),
        (5, r"x\approx5", 1),
        (5, "答案是5", 1),
        (-2.5, "-2 1/2", 1),
        (-0.5, r"-\frac12", 1),
        (100000, "1,00,000", 1),
        (2500000, "$2.5 Million", 1),
        (2, r"\boxed{3\sqrt{2}}", 0),
        (3, r"3\pi", 0),
        (18, "#### 18\nThat took 3 steps.", 1),
        (18, "#### Step 1\nAdd 9.\n#### 2. Double it\nWe get 18.", 1),
        (18, r"I will use \boxed{}. It is 18.", 1),
        (81, "◁think▷81◁/think▷No idea.", 0),
        (81, "analysisIt may be 81assistantfinalNo idea.", 0),
        (81, "<|channel|>analysis<|message|>It is 81", 0),
        ("x = 5", "5", 1),
        ("She has 3 pens and buys 4 more, so she has 7.", "7", 1),
        *((target, "2", "refuse") for target in ("2x", "x + 2", "1 + 2", "3:2", "√2", r"2\pi", "[1, 2)")),
    ],
)
def test_number(target, reply, right):
    assert result("number", target, reply) == right


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        ("b", "B"),
        ("(b) mercury", "B"),
        ("The answer is b.", "B"),
        ("Mercury", "B"),
        ("It is mercury, not iron.", "B"),
        ("B. Mercury is liquid, while iron and zinc are solid.", "B"),
        (r"A and C are solid, so $\boxed{\text{B}}$", "B"),
        ("A is wrong. B is correct.", "B"),
        ("The answer is B, and C is wrong.", "B"),
        ("The answer is B. Iron, copper and zinc are solid.", "B"),
        ("A. Iron\nB. Mercury\nC. Copper\nD. Zinc\n\nAnswer: C", "C"),
        ("<answer>D</answer>", "D"),
        ('{"answer": "D", "why": "A and B are solid"}', "D"),
        ("答案是B。", "B"),
        ("I think A fits.", "A"),
        ("A. Iron\nB. Mercury\nC. Copper\nD. Zinc", None),
        ("Answer:\nA. Iron\nB. Mercury", None),
        ("The answer is A or B.", None),
        ("A, B, C", None),
        ("B. Iron", None),
        ("It is not B.", None),
        ("A metal that melts at 30 °C.", None),
        ("", None),
    ],
)
def test_the_option_that_a_reply_settles_on(reply, chosen):
    assert [letter for letter in "ABCD" if result("choice", letter, reply, METALS)] == list(chosen or "")


@pytest.mark.parametrize(
    ("target", "choices", "right"),
    [
        *((target, METALS, 1) for target in ("b", "(B)", 1, "1", "mercury", "B. Mercury", ["A", "B"])),
        ("B", str(METALS), 1),
        ("Mercury", "['Iron' 'Mercury']", 1),
        ("2", {"text": METALS, "label": ["1", "2", "3", "4"]}, 1),
        (27, ["21", "27"], 1),
        ("B. 2", ["1", "2", "3"], 1),
        (2, ["1", "2", "3"], "refuse"),
        (4, METALS, "refuse"),
        (1, None, "refuse"),
        ("B", "Iron or mercury", "refuse"),
    ],
)
def test_a_choice_target(target, choices, right):
    assert result("choice", target, "B", choices) == right


def test_one_plain_index_shows_that_numeric_targets_are_indexes():
    cases = [Case(target=2, metadata={"choices": options}) for options in (["1", "2", "3"], METALS)]
    check_targets(cases, "choice", Extraction())
    assert match_answer("C", 2, "choice", Extraction(), cases[0].metadata).value == 1


@pytest.mark.parametrize(
    ("target", "reply", "right"),
    [
        ("2", "x^2", 0),
        ("x^2 - 1", "(x-1)(x+1)", 1),
        ("x^2 - 1", "The answer is x² − 1.", 1),
        ("$2\\sqrt{2}$", "**2*sqrt(2)**", 1),
        ("2\\pi", "2π", 1),
        ("2x", "Simplify x + x: x + x is a simple addition problem.", 0),
        ("5", "2 + 3 is a simple addition problem.", 0),
        ("x^2+2x+1", "Expanding (x+1)^2, we get (x+1)^2 = x^2 + 2x + 1.", 1),
        ("2", "Squaring it gives x^2, as expected.", 0),
        ("1200", "She earns 1,200 a month (roughly).", 1),
        ("(5, 2)", "They meet at (5, 2), I think.", 1),
        ("-3", "That leaves -3 degrees, which isn't much.", 1),
        (0.5, r"First \boxed{3}, but really \boxed{\frac12}", 1),
        (r"Halve it to get $\boxed{4}$.", "We are left with 4 apples.", 1),
    ],
)
def test_math(target, reply, right):
    assert result("math", target, reply) == right


def test_a_runaway_comparison_is_ended_and_the_next_one_works(monkeypatch):
    maths._end_idle()
    monkeypatch.setattr(maths, "CPU_SECONDS", 0.5)
    score = match_answer(r"\boxed{9^{9^{9^{9}}}}", "3", "math", Extraction())
    assert score.value == 0
    assert "couldn't be compared" in score.reason
    monkeypatch.undo()
    assert result("math", "3", "1 + 2") == 1


def test_without_the_extra_math_is_refused(monkeypatch):
    monkeypatch.setattr(maths, "find_spec", lambda name: None)
    with pytest.raises(InvalidInput, match=r"pip install 'sluicegate\[math\]'"):
        check_targets([Case(target="x")], "math", Extraction())


ANSWERS = {
    "text": ["Paris", "Not Paris", "C", "C++", "New York", "Côte d'Ivoire", "-5", "5", "snake_case", "北京"],
    "choice": ["A", "B", "C", "D"],
    "number": ["5", "-5", "0.5", "15", "1,200", "2 1/2", "12 000", "1.2 million", "3/4"],
}
DECORATIONS = ["**{}**", "*{}*", "_{}_", "__{}__", "`{}`", '"{}"', "'{}'", "“{}”", "‘{}’"]
LABELS = ["{}", "{}.", "Answer: {}", "**Answer:** {}.", "Final answer:\n{}", "The answer is {}."]
SPACES = ["", " ", "\n\n", "\t", "\u00a0", "\u3000", "\r\n"]
REASONING = [
    "{1}",
    "<think>{0}</think>{1}",
    "{0}</think>{1}",
    "[THINK]{0}[/THINK]{1}",
    "◁think▷{0}◁/think▷{1}",
    "<|channel|>analysis<|message|>{0}<|end|><|start|>assistant<|channel|>final<|message|>{1}<|return|>",
]


@pytest.mark.parametrize("match", ANSWERS)
@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.data())
def test_wrapping_changes_no_score(match, data):
    def pick(items):
        return data.draw(st.sampled_from(items))

    reply = answer = pick(ANSWERS[match])
    for decoration in data.draw(st.lists(st.sampled_from(DECORATIONS), max_size=2, unique=True)):
        reply = decoration.format(reply)
    reply = pick(SPACES) + pick(LABELS).format(reply) + pick(SPACES)
    reply = pick(REASONING).format(rf"The answer is \boxed{{{pick(ANSWERS[match])}}}.", reply)
    choices = pick([None, METALS]) if match == "choice" else None
    assert [target for target in ANSWERS[match] if result(match, target, reply, choices) == 1] == [answer]
