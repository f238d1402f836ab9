"""An environment: find a number with few guesses."""

from sluicegate import Action, ActionSpec, Case, Environment, Options, Transition

NUMBER = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}


class GuessOptions(Options):
    tries: int = 7


class Guess(Environment):
    name = "guess"
    Options = GuessOptions
    instructions = "Find the secret number. After each guess you learn whether it is higher or lower."
    actions = (ActionSpec("guess", "Guess the secret number.", NUMBER),)

    @classmethod
    def cases(cls, options: GuessOptions) -> list[Case]:
        return [Case(id=f"secret-{secret}", target=secret) for secret in range(1, 101, 3)]

    def reset(self, case: Case) -> dict[str, int]:
        self.secret, self.left, self.found = int(case.target), self.options.tries, False
        return {"lowest": 1, "highest": 100, "tries": self.left}

    def step(self, action: Action) -> Transition:
        number = action.arguments["number"]
        self.left -= 1
        self.found = number == self.secret
        hint = "correct" if self.found else "higher" if number < self.secret else "lower"
        return Transition({"hint": hint}, reward=float(self.found), done=self.found or self.left <= 0)

    def scores(self) -> dict[str, float]:
        return {"task": float(self.found)}
