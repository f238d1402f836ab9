"""Why a gate could neither approve nor block, and what would settle it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sluicegate.core.text.wording import count, listed, sentences
from sluicegate.stats.advice import Advice, ErrorOutlook, PairCost, errors_are_why, joined, more_evidence
from sluicegate.stats.explaining.account import Account, Extent, error_rate, movement, under_minimum
from sluicegate.stats.guards.protocol import Guard
from sluicegate.stats.means import ROUNDING
from sluicegate.stats.reading import ReadingPlan
from sluicegate.stats.track import Finding, Track

_TOO_LITTLE = "there is not enough evidence to approve or to block"
_ERRORS = "the verdict depends on cases that errored"


def inconclusive(
    tracks: Sequence[Track],
    objecting: Sequence[Guard],
    after: Extent,
    cost: PairCost | None,
    errors: ErrorOutlook,
) -> Account:
    policy, plan = tracks[0].policy, after.plan
    still_open = [  # Only `min_cases` can have held back one that would block.
        track
        for track in tracks
        if track.verdict() != "approve" and not any(guard.doubts(track.signal) for guard in objecting)
    ]
    tested = [track for track in tracks if not track.signal.counts]
    headlines = [_ERRORS if guard.blames_errors() else guard.headline for guard in objecting]
    causes = [guard.detail() for guard in objecting]
    fixes = [errors.advice()] if any(guard.blames_errors() for guard in objecting) else []
    fixes += [Advice(guard.remedy()) for guard in objecting]
    sure = []

    if still_open and tested and plan.pairs < policy.min_cases:
        needed = count(policy.min_cases, "pair" if plan.replays else "case")
        headlines.append("that is too few for a verdict")
        causes.append(f"it takes at least {needed}, as set by `min_cases`")
        causes += [f"so far, {movement(track)}" for track in tested if track.sides.delta]
        fixes.append(more_evidence(tested, plan, cost))
    elif still_open:
        if after.pairs < plan.pairs:  # The others were only cut short by these.
            still_open = [track for track in still_open if track.is_futile]
        errored = [track for track in still_open if _blames_errors(track)]
        lacking = [track for track in still_open if track not in errored]
        with_errors = [track for track in still_open if track in errored or track.errored]
        if errored or any(2 * track.errored > track.plan.cases for track in lacking):
            headlines.append(_ERRORS)
        causes += [*_errors(with_errors), *map(_lack, lacking)]
        fixes += _fixes(errored, lacking, plan, cost, errors)
        if lacking and policy.is_test:
            sure.append(f"the tests allow an error rate of {error_rate(policy.alpha)}, as set by `alpha`")

    words, remedies = joined(fixes)
    reason = sentences([f"Inconclusive after {after}: {next(iter(headlines), _TOO_LITTLE)}", *causes])
    return Account(reason, sentences(sure) or None, Advice(words, remedies))


def _has_too_few(track: Track) -> bool:
    return track.finding() is Finding.TOO_FEW_CASES or track.verdict() == "block"


def _blames_errors(track: Track) -> bool:
    finding = track.finding()
    if _has_too_few(track):
        return False
    return finding in (Finding.NO_SCORES, Finding.MINIMUM_OPEN) or errors_are_why(track)


def _errors(tracks: Sequence[Track]) -> Iterator[str]:
    """Signals that the same errors hold up share a sentence."""
    names = defaultdict(list)
    for track in tracks:
        errored = f"{track.errored:,} of {count(min(track.pairs, track.plan.cases), 'case')} errored"
        names[f"{errored}, {_effect_of_errors(track)}"].append(track.measure.name)
    return (f"{words} {listed(alike)}" for words, alike in names.items())


def _effect_of_errors(track: Track) -> str:
    """To be followed by the signal's name."""
    finding, sides = track.finding(), track.sides
    if finding is Finding.NO_SCORES:
        if not (sides.baseline.count or sides.candidate.count):
            return "so neither side has a figure for"
        return f"so the {'candidate' if sides.baseline.count else 'baseline'} has no figure for"
    if finding is Finding.MINIMUM_OPEN:
        return f"which could put the candidate under the minimum of {track.signal.minimum:g} for"
    return "which could change the verdict on" if _blames_errors(track) else "which adds to the doubt about"


def _lack(track: Track) -> str:
    measure = track.measure
    if _has_too_few(track):
        has = count(track.counted, "pair" if track.plan.replays else "case")
        return f"{measure.name} rests on only {has}, and `min_cases` asks for {track.policy.min_cases:,}"
    if (possible := round(-track.least_gain(), 3)) <= measure.caught:
        return (
            f"{movement(track)}, but the evidence doesn't yet rule out {measure.tested_loss(measure.caught)}"
        )
    most = "" if possible >= 1 and track.signal.scale == "ratio" else "up to "
    return (
        f"{movement(track)}. {measure.tested_loss(possible, most).capitalize()} is still possible, "
        f"and approval has to rule out {measure.amount(measure.caught)}"
    )


def _fixes(
    errored: Sequence[Track],
    lacking: Sequence[Track],
    plan: ReadingPlan,
    cost: PairCost | None,
    errors: ErrorOutlook,
) -> Iterator[Advice]:
    if errored or any(track.errored for track in lacking):
        yield errors.advice()
    if any(track.signal.is_usage for track in errored):
        yield Advice("check that both sides report their usage")
    if lacking:
        more = more_evidence(lacking, plan, cost)
        if any(track.errored for track in lacking):
            more = more._replace(words=f"that alone is unlikely to settle it. {more.words}")
        yield more
    if any(track.rule.outcome for track in lacking):
        yield Advice("or lower `min_cases`")
    for track in lacking:
        if (track.sides.candidate.value or 0.0) < (track.signal.minimum or 0.0) - ROUNDING:
            yield Advice(f"approval is unlikely while {under_minimum(track)}")
