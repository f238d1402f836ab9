"""Puts a verdict into words: its reason, and what would settle an inconclusive one."""

from collections.abc import Iterable, Sequence

from sluicegate.core.gate.advice import PairCost, errors_are_why, more_evidence, still_possible, these_cases
from sluicegate.core.gate.policy import Verdict
from sluicegate.core.gate.reading import ReadingPlan
from sluicegate.core.gate.stops import list_stops, remedies
from sluicegate.core.gate.tally import ROUNDING
from sluicegate.core.gate.track import Finding, Track
from sluicegate.core.text.wording import count, percent, shortened

_RETRY = "retry the errored episodes"
_NAMED_CASES = 5


def explain(
    verdict: Verdict | None, deciding: Sequence[Track], plan: ReadingPlan, read: int, cost: PairCost | None
) -> tuple[str, str | None]:
    """The reason and the advice, after `read` pairs."""
    after = count(read, "case") if read == plan.cases else f"{read:,} of {count(plan.cases, 'case')}"
    if (rounds := plan.rounds(read)) is not None:
        after = f"{count(rounds, 'round')} on {these_cases(plan.cases)}"
    if verdict is None:
        return f"No verdict yet, after {after}.", None
    if verdict == "approve":
        return f"Approved after {after}: {_approval(deciding)}.", None
    if verdict == "block":
        return f"Blocked after {after}: {_block(deciding)}.", None

    policy = deciding[0].policy
    still_open = [track for track in deciding if track.verdict() is None]
    for track in still_open:
        if track.finding() in (Finding.UNANSWERED, Finding.CANDIDATE_SILENT):
            cause, remedy = _nothing_measured(track)
            return f"Inconclusive after {after}: {cause}.", _sentence(remedy)
    tested = [track for track in deciding if not track.signal.counts]
    if tested and plan.pairs < policy.min_cases:
        causes = [f"a verdict needs at least {policy.min_cases:,}{' pairs' * plan.replays} (min_cases)"]
        fixes = [more_evidence(tested, plan, cost)]
    else:
        causes, fixes = _doubts(still_open, plan, read, cost)
    rate = f" at an error rate of {percent(policy.alpha)}" if tested and policy.rule != "threshold" else ""
    return f"Inconclusive{rate} after {after}: {_join(causes)}.", _sentence(_join(fixes))


def _doubts(
    tracks: Sequence[Track], plan: ReadingPlan, read: int, cost: PairCost | None
) -> tuple[list[str], list[str]]:
    if read < plan.pairs:  # The others were only cut short by these.
        tracks = [track for track in tracks if track.is_futile]
    doubts = [_doubt(track) for track in tracks]
    fixes = [remedy for _, remedy in doubts if remedy]
    if lacking := [track for track, (_, remedy) in zip(tracks, doubts, strict=True) if remedy is None]:
        unsure = [track for track in lacking if track.rule.outcome is None and track.least_gain() < 0]
        fixes += [_RETRY] * any(track.errored for track in lacking)
        fixes += [f"{still_possible(unsure)}. To settle it, " if unsure else ""]
        fixes[-1] += more_evidence(lacking, plan, cost)
        if any(track.rule.outcome for track in lacking):
            fixes.append("or lower min_cases")
        fixes += [
            f"approval is unlikely while {_under_minimum(track)}"
            for track in lacking
            if (track.tally.candidate.value or 0.0) < (track.signal.minimum or 0.0) - ROUNDING
        ]
    return [cause for cause, _ in doubts], fixes


def _nothing_measured(track: Track) -> tuple[str, str]:
    label = track.signal.label
    if track.finding() is Finding.CANDIDATE_SILENT:
        silent = track.candidate_unanswered
        return (
            f"the candidate gave no answer in {silent.total():,} of {track.candidate_episodes:,} episodes "
            f"({list_stops(silent)}), which flatters its {label}, and no signal checks its answers",
            f"{remedies(silent)}; or add a signal for the answers, such as --signal task",
        )
    otherwise = f"; or give {label} a minimum, which then decides" if track.signal.takes_minimum else ""
    return (
        f"{_unanswered(track)}, so doing as well in {label} shows nothing",
        remedies(track.unanswered) + otherwise,
    )


def _unanswered(track: Track) -> str:
    return (
        f"the baseline gave no answer in {track.unanswered.total():,} of {track.baseline_episodes:,} "
        f"episodes ({list_stops(track.unanswered)})"
    )


def _approval(tracks: Sequence[Track]) -> str:
    clauses = [
        f"{_unanswered(track)}, and the candidate meets the minimum of {track.signal.minimum:g} "
        f"in {track.signal.label} ({_change(track)})"
        for track in tracks
        if track.lacks_baseline
    ]
    clauses += [_regressions(track) for track in tracks if track.signal.counts]
    by_rule = [track for track in tracks if not (track.lacks_baseline or track.signal.counts)]
    return _join([*clauses, _rule_approval(by_rule)] if by_rule else clauses)


def _rule_approval(tracks: Sequence[Track]) -> str:
    policy = tracks[0].policy
    if policy.rule == "threshold":
        return _join(
            f"{track.signal.label} is within its tolerance of {_tolerance(track)} ({_change(track)})"
            for track in tracks
        )
    losses, last = [], None
    for track in tracks:
        kind = "" if track.measure.loss == last else f"a {track.measure.loss} of "
        losses.append(f"{kind}{_gap(track)} in {track.signal.label} ({_change(track)})")
        last = track.measure.loss
    return (
        f"the evidence rules out {' and '.join(losses)}; a candidate that much worse"
        f"{' on them' * tracks[0].plan.replays} gets through at most {percent(policy.alpha)} of the time"
    )


def _block(tracks: Sequence[Track]) -> str:
    policy, causes, by_test = tracks[0].policy, [], False
    for track in tracks:
        label, finding = track.signal.label, track.finding()
        if finding is Finding.REGRESSED and track.signal.counts:
            causes.append(_regressions(track))
        elif finding is Finding.REGRESSED:
            causes.append(f"{label} regressed past its tolerance of {_tolerance(track)} ({_change(track)})")
            by_test = policy.rule != "threshold"
        elif finding is Finding.OVER_TOTAL:
            allowed = f"{track.measure.loss} of {track.measure.amount(track.allowed_total)}"
            causes.append(f"the total of {label} is past the allowed {allowed} ({_change(track)})")
    causes += [_under_minimum(track) for track in tracks if track.finding() is Finding.UNDER_MINIMUM]
    promise = f"; a candidate within tolerance is blocked at most {percent(policy.alpha)} of the time"
    return " and ".join(causes) + promise * by_test


def _regressions(track: Track) -> str:
    regressed = track.regressed_cases
    named = ", ".join(repr(shortened(case_id, 60)) for case_id in regressed[:_NAMED_CASES])
    listed = f" ({named}{', …' * (len(regressed) > _NAMED_CASES)})" if regressed else ""
    return (
        f"{len(regressed):,} of {count(track.plan.cases, 'case')} got worse in {track.signal.label}{listed}, "
        f"where max_regressions is {track.signal.max_regressions:,}"
    )


def _doubt(track: Track) -> tuple[str, str | None]:
    """Why the signal is open, and what to do about it. `None` stands for more evidence."""
    label, finding = track.signal.label, track.finding()
    errored = f"{label} has {count(track.errored, 'errored case')}"
    retry = f"{_RETRY}, and check that both sides report their usage" if track.signal.is_usage else _RETRY
    if finding is Finding.NO_SCORES:
        if track.tally.baseline.count or track.tally.candidate.count:
            side = "the candidate" if track.tally.baseline.count else "the baseline"
            return f"{errored}, and {side} has no score at all", retry
        return f"{errored}, and neither side has a score", retry
    if finding is Finding.ALL_WORST:
        check = "check the targets and the scorer, or add cases that the baseline can solve"
        cause = f"both sides score {track.measure.worst_score:g} in {label} on every case"
        return (f"{cause} that didn't error", f"{retry}; {check}") if track.errored else (cause, check)
    if finding is Finding.TOO_FEW_CASES:
        has = count(track.pairs, "pair" if track.plan.replays else "case")
        return f"{label} has {has} and min_cases is {track.policy.min_cases:,}", None
    if finding is Finding.MINIMUM_OPEN:
        return (
            f"{errored}, which could put the candidate under the minimum of {track.signal.minimum:g}",
            retry,
        )
    if errors_are_why(track):
        return f"{errored}, which could change the verdict", retry
    loss = f"a {track.measure.loss} of {_gap(track)}"
    return f"{label} ({_change(track)}) neither shows a regression nor rules out {loss}", None


def _under_minimum(track: Track) -> str:
    mean, _ = track.measure.figures(track.tally.candidate.value or 0.0, track.signal.minimum or 0.0)
    return (
        f"the candidate's mean of {mean} in {track.signal.label} "
        f"is under the minimum of {track.signal.minimum:g}"
    )


def _change(track: Track) -> str:
    return track.measure.change(track.tally)


def _tolerance(track: Track) -> str:
    return track.measure.amount(track.measure.accepted)


def _gap(track: Track) -> str:
    return track.measure.amount(track.measure.caught)


def _join(clauses: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(clauses))


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
