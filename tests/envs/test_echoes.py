"""A model that gives its prompt back hasn't answered, even where the prompt holds the answer."""

import pytest

from sluicegate.core.case import Case
from sluicegate.envs.echoes import match_reply
from sluicegate.matching.matches import Extraction

QUESTION = "Where does the government sit?"
FACT = "The government has sat in Paris since the war."
PASSAGE = f"{'The land is old, and lies between two rivers. ' * 4}\n{FACT}"


def score(reply, asked=QUESTION, **metadata):
    return match_reply(reply, Case(input=asked, target="Paris", metadata=metadata), "phrase", Extraction())


@pytest.mark.parametrize(
    ("reply", "given"),
    [
        (PASSAGE, {"context": PASSAGE}),
        (f"{FACT}\n\n{QUESTION}", {"context": FACT}),
        (f"You said: {FACT} {QUESTION}", {"asked": f"{FACT}\n{QUESTION}"}),
        (PASSAGE, {"asked": [{"role": "system", "content": PASSAGE}, {"role": "user", "content": QUESTION}]}),
    ],
)
def test_an_echo_is_wrong(reply, given):
    assert score(reply, **given).reason.endswith("only repeated what the model was given")


@pytest.mark.parametrize(
    ("reply", "context"), [(FACT, PASSAGE), (FACT, FACT), (f"{PASSAGE}\n{QUESTION}\nIn Paris.", PASSAGE)]
)
def test_a_quoted_sentence_and_an_answer_after_an_echo_are_right(reply, context):
    assert score(reply, context=context).value == 1
