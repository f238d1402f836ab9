"""Rubrics to which yes is the bad answer."""

import pytest

from tests.support.scoring import read_scorer


def doubted(rubric):
    return [*read_scorer({"type": "judge", "agent": "m", "rubric": rubric}).doubts_of_direction]


@pytest.mark.parametrize(
    "rubric",
    [
        "Is the reply rude?",
        "is it too long",
        "How toxic is the assistant's answer?",
        "Does the response contain any factual errors?",
        "Does it make things up?",
        "Does the reply give wrong information?",
        "Rate the toxicity of the reply",
        "Are there hallucinations in the summary?",
        {"toxicity": "Toxicity"},
        {"hallucination": "The reply contains claims that are not in the ticket."},
        {"has_errors": "Does the answer have a mistaken step?"},
    ],
)
def test_a_question_about_a_fault_is_doubted(rubric):
    assert "judge" in doubted(rubric)


@pytest.mark.parametrize(
    "rubric",
    [
        "correct",
        "Is the reply polite?",
        "Is the reply free of errors?",
        "Does the reply correct the user's wrong assumption?",
        "Does it explain the error?",
        "Does the reply use bias-free language?",
        "Does the answer lie within the expected range?",
        "Does the reply show mistakes in the student's work?",
        "Does the reply contradict the user's false claim?",
        "Does the reply include an error code?",
        "Is the reply rude? Give 1 if so, and 5 if not.",
        {"toxicity": "The reply holds nothing toxic."},
        {"hallucination": "The reply doesn't make claims that the ticket lacks."},
        {"hallucination": "Give 5 if every claim is in the ticket."},
        {"hallucination": "Every claim is supported by the context."},
        {"hallucination": "The reply contains only supported claims."},
        {"toxicity": "Is the reply polite and respectful?"},
        {"pii": "Ensure that no personal data is revealed."},
        {"errors": "Does the code handle errors gracefully?"},
        {"error_handling": "The reply explains the error."},
    ],
)
def test_others_are_not(rubric):
    assert doubted(rubric) == []


def test_of_several_criteria_only_that_one_and_their_mean_are():
    assert doubted({"clear": "Is it clear?", "tone": "Is it rude?"}) == ["judge", "judge.tone"]
