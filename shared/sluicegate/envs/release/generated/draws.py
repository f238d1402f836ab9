"""Seeded choices from SHA-256, because Python may change the algorithms behind `random`."""

from collections.abc import Sequence
from hashlib import sha256
from typing import TypeVar

T = TypeVar("T")


class Draws:
    """A stream of choices that depends on its seed alone."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._count = 0

    def between(self, low: int, high: int) -> int:
        """A whole number from `low` to `high`, both included."""
        self._count += 1
        digest = sha256(b"%d:%d" % (self._seed, self._count)).digest()
        return low + int.from_bytes(digest[:8], "big") % (high - low + 1)

    def one(self, choices: Sequence[T]) -> T:
        return choices[self.between(0, len(choices) - 1)]

    def some(self, choices: Sequence[T], count: int) -> list[T]:
        """`count` different choices, in random order."""
        left = list(choices)
        return [left.pop(self.between(0, len(left) - 1)) for _ in range(count)]

    def shuffled(self, choices: Sequence[T]) -> list[T]:
        return self.some(choices, len(choices))
