"""A plugin that holds a conversation."""

from sluicegate import ActionSpec, Environment, Transition


class Haggle(Environment):
    name = "haggle"
    takes_replies = True
    actions = (ActionSpec("answer", "Look up the price."),)

    def reset(self, case):
        self.said = []
        return [{"role": "system", "content": "Sell."}, {"role": "user", "content": "How much?"}]

    def step(self, action):
        if not action.is_reply:
            return Transition("ten")
        self.said.append(action.arguments["text"])
        return Transition('Too "much".', done=len(self.said) == 2)

    def scores(self):
        return {"task": 0.5}

    def score_reasons(self):
        return {"task": " then ".join(self.said), "unknown": "dropped"}
