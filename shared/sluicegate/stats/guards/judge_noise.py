"""Says so when only the charge for a pairwise judge's noise keeps a gate from approval."""

from collections.abc import Sequence

from sluicegate.core.text.wording import percent
from sluicegate.stats.advice import errors_are_why
from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.policy import Signal
from sluicegate.stats.rules import JudgedRule
from sluicegate.stats.track import Finding, Track


class JudgeNoise(Guard):
    """The charge itself is part of `JudgedRule`, so that the test for a block goes on meanwhile."""

    name = "judge_noise"
    headline = "the judge was too inconsistent to rely on"

    def __init__(self, deciding: Sequence[Track]) -> None:
        self._deciding = deciding
        self._judged = [track for track in deciding if isinstance(track.rule, JudgedRule)]

    def _held_back(self) -> list[Track]:
        return [
            track
            for track in self._judged
            if isinstance(track.rule, JudgedRule)
            and track.rule.uncharged.rejected
            and track.finding() is Finding.RULE_OPEN
        ]

    def standing(self) -> Standing | None:
        if not self._judged:
            return None
        if held := self._held_back():
            others_pass = all(track in held or track.verdict() == "approve" for track in self._deciding)
            return Standing.FAILED if others_pass else None
        return Standing.HOLDS if all(track.rule.outcome == "approve" for track in self._judged) else None

    def detail(self) -> str:
        held = self._held_back()
        track = (held or self._judged)[0]
        measure, share = track.measure, round(sum(track.orders_differ) / max(track.counted, 1), 2)
        differed = f"swapping the two replies changed the judge's answer in {percent(share)} of the pairs"
        loss = f"{measure.tested_loss(measure.caught)} in {measure.name}"
        if held:
            return f"{differed}, which could hide {loss}"
        return f"{differed}, which is allowed for in ruling out {loss}"

    def remedy(self) -> str:
        more = "allow more rounds with `max_rounds`" if self._held_back()[0].plan.replays else "add cases"
        return f"use a stronger judge or a clearer rubric, or {more}"

    def blames_errors(self) -> bool:
        return any(map(errors_are_why, self._held_back()))

    def doubts(self, signal: Signal) -> bool:
        return any(track.signal is signal for track in self._held_back())
