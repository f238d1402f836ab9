"""The eight-turn task that every driver plays, and their common command line.

It is a cut-down `card_completion_easy` with shorter observations, so the comparison errs against sluicegate.
Only the standard library is used, since each driver runs in its own environment.
"""

import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any

Json = dict[str, Any]
Driver = Callable[[str, str, int, int], list[float]]

TURNS = 8
DOCUMENTS = {
    "release_brief": "This checkpoint was tuned from Qwen2.5-7B-Instruct. Its data scope is settled.",
    "eval_sheet": "The card's results line reads: gsm8k=0.78; math500=0.61; aime24=0.18",
    "risk_note": "It is poor at long derivations; medical advice is unsafe. Red teaming goes on: use beta.",
}
EXPECTED = {
    "base_model": "Qwen2.5-7B-Instruct",
    "eval_summary": "gsm8k=0.78; math500=0.61; aime24=0.18",
    "limitations": "long derivations; medical advice",
    "release_channel": "beta",
}
FIELDS = list(EXPECTED)[:3]


def _function(name: str, description: str, *arguments: str) -> Json:
    properties = {argument: {"type": "string", "description": f"The {argument}."} for argument in arguments}
    parameters = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"name": name, "description": description, "parameters": parameters}


FUNCTIONS = [
    _function("inspect", "Read a document.", "target"),
    _function("set_field", "Fill in a field of the card.", "target", "value"),
    _function("set_decision", "Choose the release channel.", "value"),
    _function("submit", "Finish the card."),
]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]


class Card:
    """One episode. Each action uses a turn and returns the next observation as JSON."""

    def __init__(self) -> None:
        self.values = {**dict.fromkeys(FIELDS, ""), "release_channel": "public"}
        self.read: dict[str, str] = {}
        self.turns_left = TURNS

    def inspect(self, target: str) -> str:
        self.read[target] = DOCUMENTS[target]
        return self._after(1)

    def set_field(self, target: str, value: str) -> str:
        self.values[target] = value
        return self._after(1)

    def set_decision(self, value: str) -> str:
        return self.set_field("release_channel", value)

    def submit(self) -> str:
        return self._after(self.turns_left)

    def score(self) -> float:
        return sum(self._checks().values()) / len(EXPECTED)

    def observation(self) -> str:
        checks = self._checks()
        seen = {
            "task": "card_completion_easy",
            "goal": "Use the documents to complete the model card, choose its release channel, and submit.",
            "documents": list(DOCUMENTS),
            "read": self.read,
            "card": self.values,
            "checks": checks,
            "failing": [name for name in checks if not checks[name]],
            "editable_fields": FIELDS,
            "channels": ["public", "beta", "hold"],
            "turns_left": self.turns_left,
            "score": self.score(),
            "done": not self.turns_left,
        }
        return json.dumps(seen)

    def _checks(self) -> dict[str, bool]:
        return {name: self.values[name] == EXPECTED[name] for name in EXPECTED}

    def _after(self, turns: int) -> str:
        self.turns_left -= turns
        return self.observation()


async def play(ask: Callable[[list[Json]], Awaitable[Json]]) -> float:
    """Play one episode, where `ask` gives the assistant's next message."""
    card = Card()
    messages: list[Json] = [{"role": "user", "content": card.observation()}]
    while card.turns_left:
        reply = await ask(messages)
        [call] = reply["tool_calls"]
        result = getattr(card, call["function"]["name"])(**json.loads(call["function"]["arguments"]))
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    return card.score()


def main(driver: Driver) -> None:
    """Arguments: BASE_URL MODEL EPISODES CONCURRENCY. Fails unless every episode scored 1."""
    base_url, model, episodes, concurrency = sys.argv[1:]
    scores = driver(base_url, model, int(episodes), int(concurrency))
    if scores != [1.0] * int(episodes):
        sys.exit(f"only {scores.count(1.0)} of {episodes} episodes scored 1")
