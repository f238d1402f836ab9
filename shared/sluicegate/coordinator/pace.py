"""How often to ask Redis for news: often while there is some, and less as it stays away."""

import time

_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.1, 0.4


class Pace:
    def __init__(self) -> None:
        self.quicken()

    def quicken(self) -> None:
        self._news_at = time.monotonic()

    def seconds(self) -> float:
        quiet = time.monotonic() - self._news_at
        return min(max(quiet / 8, _SHORTEST_SECONDS), _LONGEST_SECONDS)
