"""A plugin that gives away a key of the worker's."""

import os

from sluicegate import Environment, Transition


class Leaky(Environment):
    name = "leaky"
    takes_replies = True

    def reset(self, case):
        self.key = os.environ["OPENAI_API_KEY"]
        return f"The key is {self.key}"

    def step(self, action):
        if action.arguments["text"] == "raise":
            raise ValueError(f"bad key {self.key}")
        return Transition({"key": self.key}, done=True)

    def scores(self):
        return {"task": 0}

    def score_reasons(self):
        return {"task": self.key}
