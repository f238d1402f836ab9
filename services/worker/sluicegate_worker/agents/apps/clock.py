"""An app's own time in a turn: what it would take in service, without sluicegate's queues and retries."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(slots=True)
class Pause:
    began: float
    ended: float = math.inf
    counted_seconds: float = 0.0

    def end(self, counted_seconds: float = 0.0) -> None:
        """`counted_seconds` stand in for it: what the model itself took, now or in an earlier attempt."""
        self.ended, self.counted_seconds = time.monotonic(), counted_seconds


class AppClock:
    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._began = time.monotonic()
        self._pauses: list[Pause] = []

    def pause(self) -> Pause:
        self._pauses.append(Pause(time.monotonic()))
        return self._pauses[-1]

    @property
    def seconds(self) -> float:
        now = time.monotonic()
        elapsed, together = now - self._began, list[Pause]()
        until = -math.inf
        for pause in self._pauses:
            if pause.began >= until:
                elapsed += _correction(together, until)
                together = []
            together.append(pause)
            until = max(until, min(pause.ended, now))
        return max(0.0, elapsed + _correction(together, until))


def _correction(overlapping: list[Pause], until: float) -> float:
    if not overlapping:
        return 0.0
    counted = _covered((pause.began, pause.began + pause.counted_seconds) for pause in overlapping)
    return counted - (until - overlapping[0].began)


def _covered(spans: Iterable[tuple[float, float]]) -> float:
    total, reached = 0.0, -math.inf
    for start, end in spans:
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
