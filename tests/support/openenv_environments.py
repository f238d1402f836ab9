"""The process behind `openenv_servers.py`, which describes these environments."""

import sys
from itertools import count

import uvicorn
from fastapi import FastAPI
from fastmcp import FastMCP
from openenv.core.env_server.http_server import HTTPEnvServer
from openenv.core.env_server.interfaces import Environment
from openenv.core.env_server.mcp_environment import MCPEnvironment
from openenv.core.env_server.mcp_types import CallToolAction, CallToolObservation
from openenv.core.env_server.types import Action, Observation, State
from pydantic import Field, field_validator


class GuessAction(Action):
    """Guess the secret number."""

    number: int = Field(ge=1, le=100)

    @field_validator("number")
    @classmethod
    def _not_66(cls, number):
        if number == 66:
            raise ValueError("66 is not allowed")
        return number


class GuessObservation(Observation):
    hint: str
    guesses: int


class Guess(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True
    state = State()

    def reset(self, secret=7):
        self.secret, self.guesses = int(secret), 0
        return self._observe("Guess my number, from 1 to 100.")

    def step(self, action):
        if action.number == 13:
            raise ValueError("13 is not allowed")
        self.guesses += 1
        if action.number == self.secret:
            return self._observe("right", reward=1, done=True)
        hint = "higher" if action.number < self.secret else "lower"
        return self._observe(hint, reward=0, done=self.guesses == 3)

    def _observe(self, hint, **result):
        return GuessObservation(hint=hint, guesses=self.guesses, metadata={"secret": self.secret}, **result)


class Rotating(Guess):
    resets = count()

    def reset(self, **ignored):
        super().reset()
        return self._observe(f"This is problem {next(self.resets)}.")


class Counter(MCPEnvironment):
    SUPPORTS_CONCURRENT_SESSIONS = True
    state = State()

    def __init__(self):
        tools = FastMCP("counter")

        @tools.tool
        async def add(amount: int) -> int:
            """Add to the count."""
            self.count += amount
            return self.count

        @tools.tool(name="hand.in")
        async def hand_in() -> str:
            """End the episode."""
            self.handed_in = True
            return "handed in"

        super().__init__(tools)

    def reset(self, goal=5):
        self.goal, self.count, self.handed_in = goal, 0, False
        return Observation(metadata={"task": f"Count to {goal}, then hand in."})

    async def step_async(self, action):
        observation = await super().step_async(action)
        if self.handed_in:
            observation.done, observation.reward = True, self.count == self.goal
        return observation

    def _step_impl(self, action, **_):
        raise TypeError("only tools can be called")


class OwnToolAction(CallToolAction):
    pass


ENVIRONMENTS = {
    "guess": (Guess, GuessAction, GuessObservation),
    "rotating": (Rotating, GuessAction, GuessObservation),
    "counter": (Counter, CallToolAction, CallToolObservation),
    "counter_subclassed": (Counter, OwnToolAction, CallToolObservation),
}
root = FastAPI()


@root.post("/serve")
async def serve(name: str, capacity: int, path: str):
    app = FastAPI()
    server = HTTPEnvServer(*ENVIRONMENTS[name], max_concurrent_envs=capacity)
    app.get("/sessions")(lambda: server.get_capacity_status().active_sessions)
    server.register_routes(app)
    root.mount(f"/{path}", app)


if __name__ == "__main__":
    uvicorn.run(root, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
