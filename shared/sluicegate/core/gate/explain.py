"""Puts a verdict into words: its reason, and what would settle an inconclusive one."""

from collections.abc import Iterable, Sequence

from sluicegate.core.gate.decision import AbnormalStops
from sluicegate.core.gate.policy import Verdict
from sluicegate.core.gate.reach import (
    BEYOND_REACH,
    cases_to_approve_equals,
    cases_to_reject,
    round_up,
    supported_margin,
)
from sluicegate.core.gate.rules import SequentialRule
from sluicegate.core.gate.stops import describe_stops, list_stops, remedies
from sluicegate.core.gate.tally import ROUNDING
from sluicegate.core.gate.track import Finding, Track
from sluicegate.core.text.wording import count, percent

_RETRY = "retry the errored episodes"


def explain(
    verdict: Verdict | None, deciding: Sequence[Track], read: int, total: int, stops: AbnormalStops | None
) -> tuple[str, str | None]:
    """The reason and the advice. Each is one sentence, but the reason goes on to tell of abnormal stops."""
    reason, advice = _explain_scores(verdict, deciding, read, total)
    return f"{reason} {describe_stops(stops)}" if verdict and stops else reason, advice


def _explain_scores(
    verdict: Verdict | None, deciding: Sequence[Track], read: int, total: int
) -> tuple[str, str | None]:
    cases = count(total, "case") if read == total else f"{read:,} of {count(total, 'case')}"
    if verdict is None:
        return f"No verdict yet, after {cases}.", None
    if verdict == "approve":
        return f"Approved after {cases}: {_approval(deciding)}.", None
    if verdict == "block":
        return f"Blocked after {cases}: {_block(deciding)}.", None

    policy = deciding[0].policy
    still_open = [track for track in deciding if track.verdict() is None]
    if unanswered := [track for track in still_open if track.finding() is Finding.UNANSWERED]:
        return _nothing_measured(unanswered[0], cases)
    if total < policy.min_cases:
        needed = max((_cases_needed(track) for track in still_open if track.signal.tag is None), default=0)
        causes = [f"a verdict needs at least {policy.min_cases:,} (min_cases)"]
        fixes = [_add_cases(needed if policy.min_cases < needed < BEYOND_REACH else policy.min_cases, total)]
    else:
        doubts = [_doubt(track) for track in still_open]
        causes, fixes = [cause for cause, _ in doubts], [remedy for _, remedy in doubts]
    rate = f" at an error rate of {percent(policy.alpha)}" if policy.rule == "sequential" else ""
    advice = _join(fixes)
    return f"Inconclusive{rate} after {cases}: {_join(causes)}.", f"{advice[0].upper()}{advice[1:]}."


def _nothing_measured(track: Track, cases: str) -> tuple[str, str]:
    advice = remedies(track.unanswered)
    return (
        f"Inconclusive after {cases}: {_unanswered(track)}, so doing as well in {track.signal.label} "
        "shows nothing.",
        f"{advice[0].upper()}{advice[1:]}; or give {track.signal.label} a minimum, which then decides.",
    )


def _unanswered(track: Track) -> str:
    return (
        f"the baseline gave no answer in {track.unanswered.total():,} of {track.baseline_episodes:,} "
        f"episodes ({list_stops(track.unanswered)})"
    )


def _approval(tracks: Sequence[Track]) -> str:
    by_minimum = [
        f"{_unanswered(track)}, and the candidate meets the minimum of {track.signal.minimum:g} "
        f"in {track.signal.label} ({_change(track)})"
        for track in tracks
        if track.lacks_baseline
    ]
    by_rule = [track for track in tracks if not track.lacks_baseline]
    return _join([*by_minimum, _rule_approval(by_rule)] if by_rule else by_minimum)


def _rule_approval(tracks: Sequence[Track]) -> str:
    policy = tracks[0].policy
    if policy.rule == "threshold":
        return _join(
            f"{track.signal.label} is within its tolerance of {track.signal.tolerance:g} ({_change(track)})"
            for track in tracks
        )
    drops = " and ".join(f"{_gap(track):g} in {track.signal.label} ({_change(track)})" for track in tracks)
    return (
        f"the evidence rules out a drop of {drops}; "
        f"a candidate that much worse gets through at most {percent(policy.alpha)} of the time"
    )


def _block(tracks: Sequence[Track]) -> str:
    policy = tracks[0].policy
    regressed = [
        f"{track.signal.label} regressed past its tolerance of {track.signal.tolerance:g} ({_change(track)})"
        for track in tracks
        if track.finding() is Finding.REGRESSED
    ]
    too_low = [_under_minimum(track) for track in tracks if track.finding() is Finding.UNDER_MINIMUM]
    causes = " and ".join(regressed + too_low)
    if regressed and policy.rule == "sequential":
        causes += f"; a candidate within tolerance is blocked at most {percent(policy.alpha)} of the time"
    return causes


def _doubt(track: Track) -> tuple[str, str]:
    """Why the signal is open, and what to do about it."""
    label, finding = track.signal.label, track.finding()
    errored = f"{label} has {count(track.errored, 'errored case')}"
    if finding is Finding.NO_SCORES:
        if track.tally.baseline.count or track.tally.candidate.count:
            side = "the candidate" if track.tally.baseline.count else "the baseline"
            return f"{errored}, and {side} has no score at all", _RETRY
        return f"{errored}, and neither side has a score", _RETRY
    if finding is Finding.ALL_ZERO:
        check = "check the targets and the scorer, or add cases that the baseline can solve"
        cause = f"both sides score 0 in {label} on every case"
        return (f"{cause} that didn't error", f"{_RETRY}; {check}") if track.errored else (cause, check)
    if finding is Finding.TOO_FEW_CASES:
        cause = f"{label} has {count(track.cases, 'case')} and min_cases is {track.policy.min_cases:,}"
        if track.rule.outcome:
            return (
                cause,
                f"for {label}, {_add_cases(track.policy.min_cases, track.cases)}, or lower min_cases",
            )
        return cause, _more_evidence(track)
    if finding is Finding.MINIMUM_OPEN:
        return (
            f"{errored}, which could put the candidate under the minimum of {track.signal.minimum:g}",
            _RETRY,
        )
    if _errors_are_why(track):
        return f"{errored}, which could change the verdict", _RETRY
    cause = f"{label} ({_change(track)}) neither shows a regression nor rules out a drop of {_gap(track):g}"
    return cause, _more_evidence(track)


def _errors_are_why(track: Track) -> bool:
    """Whether there would be a verdict had the errored pairs come out like the others."""
    if not track.errored:
        return False
    if track.policy.rule == "threshold" or track.tally.delta is None:
        return True
    replay = SequentialRule(track.measure, track.policy.alpha, track.deciding_signals, track.planned)
    for gain in _likely_gains(track):
        replay.add(gain, gain)
    return replay.outcome is not None


def _likely_gains(track: Track) -> list[float]:
    """Each case's delta; for an errored one, the possible value that is nearest the mean."""
    usual = track.tally.delta or 0.0
    return [
        min(max(usual, worst), -drop)
        for worst, drop in zip(track.worst_gains, track.worst_drops, strict=True)
    ]


def _cases_needed(track: Track) -> int:
    """About how many cases like those read would bring the nearer of the two verdicts."""
    if track.rule.outcome or not isinstance(track.rule, SequentialRule):
        return track.policy.min_cases
    gains = _likely_gains(track)
    if not any(gains):
        return max(cases_to_approve_equals(_gap(track), track.policy.alpha), track.policy.min_cases)
    steady = min(
        cases_to_reject(track.rule.approve, gains),
        cases_to_reject(track.rule.block, [-gain for gain in gains]),
    )
    # The steady bet is known only in hindsight, and the cases at hand weren't enough.
    return max(round_up(1.25 * max(steady, track.cases)), track.policy.min_cases)


def _more_evidence(track: Track) -> str:
    signal, policy = track.signal, track.policy
    needed = max(_cases_needed(track), track.cases + 1)
    options = [_add_cases(needed, track.cases)] if needed < BEYOND_REACH else []
    if policy.rule == "sequential" and track.cases >= policy.min_cases:
        # Repeats only remove noise, so they can't help a suite that is too small without any.
        if track.cases >= cases_to_approve_equals(_gap(track), policy.alpha):
            options.append("raise repeats if scores vary between tries")
        if margin := supported_margin(signal, track.least_gain()):
            options.append(f"accept a margin of {margin:g}, which these cases support")
    remedy = f"for {signal.label}, {', or '.join(options) or 'choose a wider margin'}"
    if track.errored:
        remedy = f"{_RETRY}; {remedy}"
    if signal.minimum and (track.tally.candidate.value or 0.0) < signal.minimum - ROUNDING:
        remedy += f", though approval is unlikely while {_under_minimum(track)}"
    return remedy


def _add_cases(needed: int, present: int) -> str:
    return f"add about {count(needed - present, 'more case')} ({needed:,} in all)"


def _under_minimum(track: Track) -> str:
    mean, _ = _figures(track.tally.candidate.value or 0.0, track.signal.minimum or 0.0)
    return (
        f"the candidate's mean of {mean} in {track.signal.label} "
        f"is under the minimum of {track.signal.minimum:g}"
    )


def _change(track: Track) -> str:
    baseline, candidate = track.tally.means
    return "baseline {}, candidate {}".format(*_figures(baseline or 0.0, candidate or 0.0))


def _figures(first: float, second: float) -> tuple[str, str]:
    """Both to three decimals, or as many as tell them apart."""
    digits = next((n for n in range(3, 9) if round(first, n) != round(second, n)), 3)
    return f"{first:.{digits}f}", f"{second:.{digits}f}"


def _gap(track: Track) -> float:
    return track.signal.tolerance + track.signal.margin


def _join(clauses: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(clauses))
