"""What a reply finally says counts: not its working, its guesses, or a value that only looks equal."""

import json
from pathlib import Path

import pytest

from sluicegate.matching.chosen import chosen_option
from tests.core.scoring.test_field_answers import result

LINES = (Path(__file__).parents[2] / "data/field/settled_answers.jsonl").read_text().splitlines()


@pytest.mark.parametrize("line", [json.loads(line) for line in LINES], ids=lambda line: line["kind"])
def test_field_lines(line):
    assert result(line["match"], line["target"], line["reply"], line.get("choices")) == line["right"]


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        (r"\boxed{A = \pi r^2}, so I pick C.", "C"),
        (r"The answer is C, since \boxed{B = \mu_0 n I}.", "C"),
        (r"The field is \boxed{B = \mu_0 n I}.", None),
        (r"\boxed{A} Wait, no. The answer is B.", "B"),
        (r"Answer: A. Checking again gives \boxed{B}.", "B"),
        (r"\boxed{B} Option A is close.", "B"),
        (r"\boxed{A} or \boxed{B}", None),
        ("A rusts and B is dear.\n(C)", "C"),
        ("A rusts and B is dear.\n\nC. zinc", "C"),
        ("A\nB\nC\nD", None),
        ("iron\ncopper\nzinc\ntin", None),
        ("Answer: A. Actually, it's B.", "B"),
        ("The answer is A. On second thought, I change my answer to D.", "D"),
        ("Answer: A\nCorrection: C", "C"),
        ("Answer: A. Wait, that's wrong.", None),
        ("Answer: A. Wait, A is incorrect.", None),
        ("Answer: A. Wait, let me check B. It is dear. Yes.", "A"),
        ("Answer: A. Actually, B is a common mistake.", "A"),
        ("B. If it were cheaper, I would pick A.", "B"),
        ("The answer is B. If cost matters, the answer is A.", "B"),
        ("The answer is B. A would be correct if it didn't rust.", "B"),
        ("Suppose the answer is A. Then it would rust.", None),
        ("You might think the answer is A, but it is B.", "B"),
        ("If I had to guess, the answer would be A.", "A"),
        ("If we add them up, the answer is A.", "A"),
        ("A doesn't fit.", None),
        ("Option A can be ruled out, which leaves B.", "B"),
        ("I looked at A. None of the options is right.", None),
    ],
)
def test_the_option_that_is_settled_on(reply, letter):
    position = chosen_option(reply, ["iron", "copper", "zinc", "tin"], "ABCD")
    assert (None if position is None else "ABCD"[position]) == letter


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("The answer is 84. That is 7 boxes of 12.", 84),
        ("Final answer: $84, because 7 boxes cost 12", 84),
        ("Answer: 84 eggs\n\nCheck: 84 / 7 = 12", 84),
        ("Answer: 84 (7 × 12)", 84),
        ("<answer>84</answer> from 7 and 12", 84),
        ("Answer: 7 × 12 = 84", 84),
        ("Answer: 7 boxes hold 12 each. So there are 84.", 84),
        ("Answer:\n1. Take 7 boxes\n2. Times 12 is 84", 84),
        ("The answer is 12. Wait, I slipped: 84.", 84),
        (r"First \boxed{12}. Then \boxed{84}.", 84),
        (r"\boxed{84} or \boxed{84.0}", 84),
        (r"\boxed{12}, \boxed{84}", None),
        (r"x = \boxed{12} \text{ or } x = \boxed{84}", None),
        ("Answer: 12 or 84", None),
        ("It is 12, or maybe 84.", None),
    ],
)
def test_the_number_that_is_settled_on(reply, number):
    assert [each for each in (7, 12, 84) if result("number", each, reply)] == ([number] if number else [])


@pytest.mark.parametrize(
    ("target", "reply", "right"),
    [
        (r"6.6 \times 10^{-34}", r"\boxed{66 \times 10^{-35}}", 1),
        (r"6.6 \times 10^{-34}", r"\boxed{6.7 \times 10^{-34}}", 0),
        (r"10^{-30}", r"\boxed{0}", 0),
        ("0.0000001", r"\boxed{0.0000002}", 0),
        ("1", r"\boxed{1.0000001}", 0),
        (r"(1, 10^{-20})", r"\boxed{(1, 10^{-21})}", 0),
        (r"x = 2^{-80}", r"\boxed{x = 2^{-81}}", 0),
        (r"10^{-20} x", r"\boxed{10^{-21} x}", 0),
        (r"\frac{1}{2^{80}}", r"\boxed{2^{-80}}", 1),
        (r"\frac{1}{3}", r"\boxed{0.333333}", 1),
        (r"\frac{2}{3}", r"\boxed{0.666667}", 1),
        ("0", r"\boxed{\sin^2 x + \cos^2 x - 1}", 1),
        ("0", r"\boxed{\sqrt{2}\sqrt{3} - \sqrt{6}}", 1),
        (r"\infty", r"\boxed{\infty}", 1),
        (r"(0, \infty)", r"\boxed{(0, \infty)}", 1),
        (r"50\%", r"\boxed{0.5}", 1),
        ("2 million", r"\boxed{2000000}", 1),
        ("2 million", "It is 2 billion.", 0),
        ("2", r"\boxed{2 \text{ million dollars}}", 0),
        ("2500000", r"\boxed{2.5 \text{ million dollars}}", 1),
        ("101_2", r"\boxed{101_{2}}", 1),
        ("101_{2}", r"\boxed{101}", 0),
        ("x_1 + x_2", r"\boxed{x_2 + x_1}", 1),
        ("east", r"\boxed{east}", 1),
        (r"\text{east}", r"\boxed{seat}", 0),
        ("abc", r"\boxed{cba}", 1),
        ("2, 5", r"$x = \boxed{5}$ or $x = \boxed{2}$", 1),
        ("1, 2, 5", r"$\boxed{1}$, $\boxed{2}$, and $\boxed{5}$", 1),
        ("5", r"We had \boxed{2}. And so \boxed{5}.", 1),
        ("84", "Answer: 84 (that is 7 boxes of 12)", 1),
        ("2, 5", "Answer: 2, 5", 1),
    ],
)
def test_maths(target, reply, right):
    assert result("math", target, reply) == right
