"""What is said of a verdict, and the phrases that every kind of verdict uses."""

from collections.abc import Iterable
from math import ceil, floor, log10
from typing import NamedTuple

from sluicegate.core.text.wording import count, percent, sentences, shortened
from sluicegate.stats.advice import Advice, these_cases
from sluicegate.stats.reading import ReadingPlan
from sluicegate.stats.signals import HUMAN
from sluicegate.stats.track import Track
from sluicegate.stats.units import share_as_change

_NAMED_CASES = 5

MEANS_ALONE = "the threshold rule only compares means, so it doesn't allow for chance"


class Account(NamedTuple):
    reason: str
    statistics: str | None = None
    advice: Advice | None = None


class Extent(NamedTuple):
    """How far a gate has read."""

    plan: ReadingPlan
    pairs: int
    """By the signals."""
    for_tags: int
    """The further pairs that were read for unsettled tags alone."""
    tests_tags: bool

    def __str__(self) -> str:
        plan, read = self.plan, self.pairs + self.for_tags
        if (rounds := plan.rounds(self.pairs)) is not None:
            return f"{count(rounds, 'round')} on {these_cases(plan.cases)}"
        return count(read, "case") if read == plan.cases else f"{read:,} of {count(plan.cases, 'case')}"

    def statistics(self, clauses: Iterable[str]) -> str | None:
        """The clauses, and then what the figures do and don't cover."""
        told = [*clauses]
        if self.plan.replays:
            told.append("the verdict holds on these cases, and shows nothing about others")
        if self.for_tags:
            read = count(self.for_tags, "more pair" if self.plan.replays else "case")
            told.append(f"the means leave out {read} that the gate read only to check tags")
        return sentences(told) or None


def error_rate(alpha: float) -> str:
    """Rounded up, since it is a limit."""
    step = 10.0 ** (floor(log10(alpha)) - 2)
    return percent(ceil(round(alpha / step, 6)) * step)


def movement(track: Track) -> str:
    """Such as "the task score fell from 0.793 to 0.690"."""
    baseline, candidate = track.sides.means
    if track.signal.score == HUMAN and track.signal.takes_minimum and track.sides.delta is not None:
        return _by_people(track, track.sides.delta)
    if not track.is_preference or baseline is None or candidate is None:
        return track.measure.movement(track.sides)
    old, new = track.measure.figures(baseline, candidate)
    return f"judged side by side ({track.signal.label}), the candidate scored {new} to the baseline's {old}"


def _by_people(track: Track, lead: float) -> str:
    """Equal replies are ties that nobody marks, so each side's own mean says nothing."""
    gap = share_as_change(lead)[1:]
    standing = "level with" if not float(gap) else f"{gap} {'ahead of' if lead > 0 else 'behind'}"
    return f"by people's marks ({track.signal.label}), the candidate came out {standing} the baseline"


def allowance(track: Track, loss: float) -> str:
    """Such as "a drop of 0.05", or "no drop"."""
    return f"a {track.measure.loss} of {track.measure.amount(loss)}" if loss else f"no {track.measure.loss}"


def under_minimum(track: Track) -> str:
    mean, _ = track.measure.figures(track.sides.candidate.value or 0.0, track.signal.minimum or 0.0)
    return f"{track.measure.name} is {mean} for the candidate, under the minimum of {track.signal.minimum:g}"


def cases_worse(track: Track) -> str:
    """For a signal that counts them."""
    regressed = track.regressed_cases
    named = ", ".join(repr(shortened(case_id, 60)) for case_id in regressed[:_NAMED_CASES])
    if len(regressed) > _NAMED_CASES:
        named += ", …"
    worse = f"{len(regressed):,} of {count(track.plan.cases, 'case')}" + (f" ({named})" if named else "")
    return (
        f"{track.measure.name} got worse in {worse}, and the policy allows {track.signal.max_regressions:,}"
    )
