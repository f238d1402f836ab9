"""A simulated user who says something and leaves in one message."""

import json
from pathlib import Path

import pytest

from tests.api.fake_models import uses

FIELD = [json.loads(line) for line in (Path(__file__).parents[1] / "data/field/simulated_user.jsonl").open()]
TOOLS = [{"name": "act", "returns": "Done"}]


@pytest.mark.parametrize("row", FIELD)
def test_last_words_reach_the_agent(models, play, row):
    def acts_once_told(asked):
        last = asked["messages"][-1]
        if last["role"] == "tool":
            return "It is done."
        return uses(("act", {})) if row["agrees"] in last["content"] else "Shall I?"

    agent, user = models.agent(acts_once_told), models.agent(["unused", *row["user_says"]])
    options = {"tools": TOOLS, "user": {"agent": user}}
    _, episode = play(agent, None, options, goal="Cancel it", expected_calls=row["expected_calls"])
    assert episode["scores"]["task"] == row["right"]
    assert "DONE" not in json.dumps(models.requests(agent))


@pytest.mark.parametrize(
    ("user_says", "replies", "task"),
    [
        ("**[DONE]**", ["It is packed."], 1),
        ("Thanks! [DONE]", ["It is packed.", "You're welcome."], 1),
        ("Look again. [DONE]", ["It is packed.", uses(("act", {})), "It is lost."], 0),
    ],
)
def test_a_goodbye_hides_no_answer(models, play, user_says, replies, task):
    agent, user = models.agent(replies), models.agent(user_says)
    options = {"tools": TOOLS, "user": {"agent": user}, "match": "contains"}
    _, episode = play(agent, "packed", options, goal="Find it")
    assert episode["scores"]["task"] == task
    assert (len(models.requests(agent)), len(models.requests(user))) == (len(replies), 1)
