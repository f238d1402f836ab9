"""Why a gate blocked."""

from collections.abc import Sequence

from sluicegate.core.scoring.usage import COST, LATENCY, TOKENS
from sluicegate.core.text.wording import sentences
from sluicegate.stats.explaining.account import (
    MEANS_ALONE,
    Account,
    Extent,
    allowance,
    cases_worse,
    error_rate,
    movement,
    under_minimum,
)
from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.means import ROUNDING
from sluicegate.stats.track import Finding, Track

_USES_MORE = {COST: "costs more", TOKENS: "uses more tokens", LATENCY: "is slower"}


def blocked(tracks: Sequence[Track], objecting: Sequence[Guard], after: Extent) -> Account:
    def found(finding: Finding) -> list[Track]:
        return [track for track in tracks if track.finding() is finding]

    policy = tracks[0].policy
    regressed = [track for track in found(Finding.REGRESSED) if not track.signal.counts]
    counted = [track for track in found(Finding.REGRESSED) if track.signal.counts]
    over_total, too_low = found(Finding.OVER_TOTAL), found(Finding.UNDER_MINIMUM)
    guards = [guard for guard in objecting if guard.standing() is Standing.BLOCKS]

    if worse := regressed or over_total:
        headline = _is_worse(worse, is_tested=policy.is_test and bool(regressed))
    elif guards:
        headline = "the candidate did much worse on some kinds of case"
    else:
        headline = "too many cases got worse" if counted else "the candidate falls short of the minimum"
    grounds = [
        f"Blocked after {after}: {headline}",
        *map(_regression, regressed),
        *(f"{movement(t)}, and the policy allows {allowance(t, t.allowed_total)} in all" for t in over_total),
        *(guard.detail() for guard in guards),
        *map(cases_worse, counted),
        *map(under_minimum, too_low),
    ]

    if not policy.is_test:
        sure = MEANS_ALONE if regressed or guards or over_total or too_low else ""
    elif regressed or guards:
        where = ", overall and on every tag," if after.tests_tags else ""
        sure = (
            f"a candidate that is really no worse than the policy allows{where} is blocked like this "
            f"at most {error_rate(policy.alpha)} of the time"
        )
    else:
        sure = "this block comes from a fixed limit in the policy, so it has no error rate"
    return Account(sentences(grounds), after.statistics([sure]))


def _is_worse(tracks: Sequence[Track], *, is_tested: bool) -> str:
    """Without a test, it speaks only of what was seen."""
    tracks = [track for track in tracks if track.signal.tag is None] or tracks
    where = "" if tracks[0].signal.tag is None else " on some kinds of case"
    if all(track.signal.is_usage for track in tracks):
        return f"the candidate {_USES_MORE[tracks[0].signal.score]} than the baseline{where}"
    return f"the candidate {'is' if is_tested else 'did'} worse than the baseline{where}"


def _regression(track: Track) -> str:
    measure, (baseline, candidate) = track.measure, track.sides.means
    if measure.between(baseline or 0.0, candidate or 0.0) >= -measure.accepted - ROUNDING:
        # The rule reads case by case, and may have settled before the last one.
        return f"{movement(track)} on average, but case by case it was worse than the policy allows"
    if not measure.accepted:
        return movement(track)
    return f"{movement(track)}, and the policy allows only {allowance(track, measure.accepted)}"
