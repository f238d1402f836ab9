"""Environments of four steps that go wrong as their cases' `params` ask."""

import secrets
import time
from pathlib import Path

from sluicegate import ActionSpec, Environment, Transition

STEPS = 4


class Walk(Environment):
    name = "walk"
    actions = (ActionSpec("advance", "Take a step.", {"type": "object", "properties": {}}),)

    def reset(self, case):
        self.params, self.position = case.params, 0
        return {"position": 0}

    def step(self, action):
        self.position += 1
        if self.params.get("hangs"):
            time.sleep(3600)
        if self.position == 3 and "needs" in self.params and not Path(self.params["needs"]).exists():
            raise FileNotFoundError("the bridge is out")
        seen = {"position": self.position}
        if self.params.get("wanders"):
            seen["weather"] = secrets.token_hex(8)
        return Transition(seen, done=self.position == STEPS)

    def scores(self):
        return {"task": float(self.position == STEPS)}


class OneWayWalk(Walk):
    name = "one_way_walk"
    replayable = False
