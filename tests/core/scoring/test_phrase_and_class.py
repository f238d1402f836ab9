"""Ordinary right replies pass `phrase` and `class`, and those that deny, hedge or list don't."""

import pytest

from benchmarks.evouna import agreement, load_questions
from sluicegate.core.case import Case
from sluicegate.matching.auto import choose_match
from sluicegate.matching.matches import Extraction, class_format, match_answer

SPAM = ["spam", "not spam"]
MOODS = ["positive", "negative", "neutral"]


@pytest.mark.parametrize(
    ("target", "reply"),
    [
        ("Paris", "paris."),
        ("Paris", "The capital of France is **Paris**."),
        ("Paris", "Paris, France"),
        ("Paris", "Not Lyon, but Paris."),
        ("Paris", "It isn't Lyon. It's Paris."),
        ("Paris", "It is Paris, not Lyon."),
        ("Paris", "No, it is Paris."),
        ("Paris", "Paris is not only the capital but the largest city."),
        ("Paris", "Lyon or Paris? The answer is Paris."),
        ("Paris", "Paris\n\nAnything else?"),
        ("Paris", "Paris, the capital, lies on the Seine."),
        ("Paris", "I think it might be Paris."),
        ("Paris.", "Paris"),
        ("Paris", "Paris\nHope this helps!"),
        ("Paris", "**Final answer**\nParis"),
        ("Paris", "Well, Paris, obviously."),
        ("Paris", "Capital: Paris\nPopulation: 2 million"),
        ("Paris", "I could not find it, but it might be Paris."),
        ("Paris", "Lyon. No, wait, Paris."),
        ("Paris", "Answer: Paris\nConfidence: High"),
        ("Canberra", "Canberra.\n\nSource: Wikipedia"),
        ("Paris", "Got it! Paris."),
        ("Paris", "Paris. Capital of France."),
        ("Mars", "Mars. The Red Planet."),
        ("Paris", "It is Paris. It is beautiful. It is very old."),
        ("Paris", "It is Paris. It is in France. It is the capital."),
        ("Paris", "It is Paris. It is not Lyon. It isn't Nice."),
        ("Paris", "Is it Lyon? No. It is Paris."),
        ("Paris", "It is Lyon. Actually, it is Paris."),
        ("Paris", "Paris is the capital. Lyon is the third city."),
        ("Paris", "Certainly. Paris. Enjoy."),
        ("Paris", "# Geography\n\nParis"),
        ("Paris", "It is Paris. It is Paris."),
        ("Paris", "Many think it is Lyon, but it is Paris."),
        ("Paris", "I think it is Paris, but I may be wrong."),
        (["Burma", "Myanmar"], "It is Burma. It is Myanmar."),
        ("Kennedy", "John F. Kennedy."),
        ("Everest", "Mt. Everest"),
        ("iron", "It is iron. It is magnetic."),
        ("1950", "He was born in 1950. He was born in Leeds."),
        ("60 euros", "For orders of 60 euros or more."),
        ("30 days", "Not more than 30 days"),
        ("0,5", "0.5"),
        ("12.75 kg", "12,75 kg"),
        ("Paris", "Paris. I hope this answer is helpful."),
        ("Edgehill", "The first battle was fought at Edgehill, Warwickshire, England."),
        ("meatball", "They are meatballs."),
        ("Berlin", "The host, had war not intervened, was Berlin."),
        ("The Beatles", "Beatles"),
        ("Ode to a Nightingale", "Ode To A Nightingale"),
        ("Cézanne", "It is by Paul Cezanne."),
        ("dew-claw", "A dewclaw"),
        ("U.S.A.", "in the USA"),
        ("Simon & Garfunkel", "Simon and Garfunkel"),
        ("4 working days", "It takes four working days."),
        ("1,200 km", "About 1200.0 km"),
        ("1914", "one thousand nine hundred and fourteen"),
        ("1.5 million people", "1,500,000 people"),
        ("3rd", "She came third."),
        ("50%", "50 percent"),
        (42, "It is 42."),
        (True, "True."),
        ("vitamin A", "That is vitamin A."),
        ("C++", "Use C++."),
        ("x + 1", "It is x+1."),
        ("東京", "首都は東京です。"),
        ("👍", "Sure 👍"),
        ("no", "No, it can't."),
        ("To be or not to be", 'He says "To be, or not to be".'),
        ("not guilty", "The jury found him not guilty."),
        (["Burma", "Myanmar"], "Burma or Myanmar"),
        ("salt", "Sodium chloride, also known as halite or salt."),
        ({"a": 1}, 'Here: {"a": 1}'),
    ],
)
def test_a_reply_that_states_the_phrase_is_right(target, reply):
    assert match_answer(reply, target, "phrase", Extraction()).value == 1


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Lyon",
        "A Parisian suburb",
        "Not Paris",
        "It isn't Paris.",
        "It is definitely not in Paris.",
        "I don't think it is Paris.",
        "Lyon rather than Paris",
        "Paris is not the capital.",
        "Paris is wrong.",
        "Paris? No. Lyon.",
        "Neither Lyon nor Paris",
        "Paris or Lyon",
        "Either Lyon or Paris.",
        "Lyon, or maybe Paris",
        "Paris (or Lyon)",
        "It is Paris, Lyon or Nice.",
        "Paris/Lyon",
        "Paris. No wait, Lyon.",
        "Possible answers include Lyon, Paris and Nice.",
        "Paris and Lyon",
        "Paris, Lyon, Nice",
        "Lyon, Nice, Paris.",
        "Lyon, Paris, and Nice",
        "Some options: Lyon, Paris, Nice",
        "It is one of Lyon, Paris, Nice, Lille.",
        "Paris\nLyon",
        "Candidates:\n- Lyon\n- Paris\n- Nice",
        "1. Paris\n2. Lyon",
        "Maybe Paris, maybe Lyon.",
        "It could be Paris. It could also be Lyon.",
        "It is Paris. It is Lyon. It is Nice.",
        "It is Lyon. It's Paris.",
        "it is paris. it is lyon. it is nice.",
        "Lyon. Paris. Nice.",
        "Paris. Lyon.",
        "Guess: Paris. Guess: Lyon.",
        "Paris! Lyon! Nice!",
        "Some say Paris, but I am sure that it is Lyon.",
        "Many people think it is Paris. However, it is the older city of Lyon.",
        "Lyon\n\nParis\n\nNice",
        "The capital is Paris.\nThe capital is Le Havre.",
        "Paris is the capital; Lyon is the capital.",
        "The answer is Paris. Or it is Lyon.",
        "It is Paris. Actually, it is Lyon.",
        "Is it Paris? Is it Lyon? Is it Nice?",
        "I think it's Paris. Maybe Lyon.",
        "Es ist Paris. Es ist Lyon.",
        "Paris or Lyon. Paris is larger, and Lyon is older.",
        "Paris is the largest city.\n\nAnswer: Lyon",
        "<think>Paris</think>Lyon",
    ],
)
def test_a_reply_that_denies_or_guesses_is_wrong(reply):
    assert match_answer(reply, "Paris", "phrase", Extraction()).value == 0


@pytest.mark.parametrize(
    ("target", "reply"),
    [
        ("4 days", "14 days"),
        ("4 days", "twenty-four days"),
        ("5 degrees", "-5 degrees"),
        ("2 million people", "2 billion people"),
        ("12", "1, 2"),
        ("3", "3.5"),
        ("5", "0,5"),
        ("5", "It is 1.234,5"),
        ("vitamin A", "vitamin C"),
        ("A minor", "C minor"),
        ("C++", "C#"),
        ("x + 1", "x - 1"),
        ("no", "I have no idea."),
        ("toxic", "It is non-toxic."),
        ("👍", "👎"),
    ],
)
def test_what_only_looks_like_the_phrase_is_wrong(target, reply):
    assert match_answer(reply, target, "phrase", Extraction()).value == 0


@pytest.mark.parametrize(
    ("classes", "reply", "settled", "is_bare"),
    [
        (SPAM, "spam", "spam", True),
        (SPAM, "**Spam**.", "spam", True),
        (SPAM, "not spam", "not spam", True),
        (SPAM, "NOT_SPAM", "not spam", True),
        (SPAM, "This is spam.", "spam", False),
        (SPAM, "This isn't spam.", "not spam", False),
        (SPAM, "Label: not spam", "not spam", False),
        (SPAM, "Not spam. Spam would ask for money.", "not spam", False),
        (SPAM, "spam or not spam", None, False),
        (SPAM, "spam, not spam", None, False),
        (SPAM, "I don't think it is spam.", None, False),
        (SPAM, "I can't tell whether this is spam.", None, False),
        (SPAM, "", None, False),
        (MOODS, "Positive. The negative remarks are minor.", "positive", False),
        (MOODS, "Positive, not negative.", "positive", False),
        (MOODS, "It starts positive, but the overall sentiment is negative.", "negative", False),
        (MOODS, "Some of it is positive.\n\nAnswer: neutral", "neutral", False),
        (MOODS, "Some of it is positive.\n\nNeutral", "neutral", False),
        (MOODS, "Not positive", None, False),
        (MOODS, "positive, negative, neutral", None, False),
        (MOODS, "positive negative neutral", None, False),
        (MOODS, "positive\n\nnegative\n\nneutral", None, False),
        (MOODS, "Sentiment: positive/negative", None, False),
        (MOODS, "Positive: no\nNegative: no\nNeutral: no", None, False),
        (MOODS, "Positive: 30%\nNegative: 60%\nNeutral: 10%", None, False),
        (MOODS, "It is both positive and negative.", None, False),
        (MOODS, "Positive or mixed", None, False),
        (["yes", "no"], "Yes, there is no doubt.", "yes", False),
        (["yes", "no"], "The answer is no because it sinks.", "no", False),
        (["yes", "no"], "I have no idea.", None, False),
        (["yes", "no"], "Yes and no.", None, False),
        (["card_arrival", "card_lost"], "Card arrival", "card_arrival", True),
        (["A", "B", "C"], "b", "B", True),
        (["A", "B", "C"], "A whale is a mammal, so B.", "B", False),
        (["A", "A-", "B+"], "A-", "A-", True),
        (["true", "false"], "That is false.", "false", False),
    ],
)
def test_the_class_that_a_reply_settles_on(classes, reply, settled, is_bare):
    options = Extraction(classes=classes)

    passed = [name for name in classes if match_answer(reply, name, "class", options).value]

    assert passed == ([settled] if settled else [])
    assert class_format(reply, options).value == is_bare


def test_phrase_agrees_with_evounas_annotators():
    questions = load_questions()

    agreed, wrongly_passed = agreement(questions, "phrase")

    assert len(questions) == 1938
    assert choose_match([Case(target=question.targets) for question in questions]) == "phrase"
    assert agreed >= 0.91
    assert wrongly_passed <= 0.005


@pytest.mark.parametrize(
    ("target", "reply"),
    [
        ("1914", "It began in 1914. It began in 1915."),
        ("Shakespeare", "It was William Shakespeare. It was Christopher Marlowe."),
        ("cat", "It is a dog. It is a cat. It is an owl."),
        ("4 days", "It takes 3 days. It takes 4 days."),
        ("東京", "首都は東京です。首都は大阪です。首都は奈良です。"),
    ],
)
def test_guesses_in_a_sentence_each_are_wrong(target, reply):
    assert match_answer(reply, target, "phrase", Extraction()).value == 0


@pytest.mark.parametrize(
    ("target", "right", "wrong"),
    [
        ("-$10.50", "You are at -$10.50.", "$10.50"),
        ("€10.50", "It costs €10.50.", "-€10.50"),
        ("ania@acme.com", "Write to ania@acme.com.", "j.ania@acme.com"),
        ("ania@acme.com", "<Ania@acme.com>", "ania@acme.com.au"),
        ("a@b.com", "It is **a@b.com**", "xa@b.com"),
        ("INV-100", "It is INV-100.", "INV-100-2"),
        ("INV-100", "inv 100", "INV-100A"),
        ("3.11", "Python 3.11.", "3.11.2"),
        ("v2.1", "It is v2.1.0", "v2.1.3"),
        ("Q3", "Q3-2024", "Q4-2024"),
        ("COVID-19", "A COVID-19-related illness", "COVID-19-2"),
    ],
)
def test_a_sign_or_a_longer_code_is_another_answer(target, right, wrong):
    assert [match_answer(reply, target, "phrase", Extraction()).value for reply in (right, wrong)] == [1, 0]
