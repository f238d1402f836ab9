"""Why a gate approved."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sluicegate.core.text.wording import listed, sentences
from sluicegate.stats.explaining.account import (
    MEANS_ALONE,
    Account,
    Extent,
    allowance,
    cases_worse,
    error_rate,
    movement,
)
from sluicegate.stats.track import Track


def approved(tracks: Sequence[Track], after: Extent) -> Account:
    policy = tracks[0].policy
    by_minimum = [track for track in tracks if track.lacks_baseline]
    by_rule = [track for track in tracks if not (track.lacks_baseline or track.signal.counts)]
    did = "meets the policy's minimum" if len(by_minimum) == len(tracks) else "held up against the baseline"
    grounds = [
        f"Approved after {after}: the candidate {did}",
        *(_ruled_out(by_rule) if policy.is_test else map(_within_tolerance, by_rule)),
        *(cases_worse(track) for track in tracks if track.signal.counts),
        *map(_meets_minimum, by_minimum),
    ]
    sure = MEANS_ALONE
    if policy.is_test:
        sure = (
            "a candidate that is really worse by the amount ruled out is approved "
            f"at most {error_rate(policy.alpha)} of the time"
        )
    return Account(sentences(grounds), after.statistics([sure] if by_rule else []))


def _ruled_out(tracks: Sequence[Track]) -> Iterator[str]:
    """Signals with the same limit share a sentence."""
    by_loss = defaultdict(list)
    for track in tracks:
        by_loss[track.measure.tested_loss(track.measure.caught)].append(track)
    for loss, alike in by_loss.items():
        yield listed([movement(track) for track in alike])
        yield f"the evidence rules out {loss} or more{' in each' if alike[1:] else ''}"


def _within_tolerance(track: Track) -> str:
    if not track.measure.accepted or track.measure.between(*(mean or 0.0 for mean in track.sides.means)) >= 0:
        return movement(track)
    return f"{movement(track)}, and the policy allows {allowance(track, track.measure.accepted)}"


def _meets_minimum(track: Track) -> str:
    mean, _ = track.measure.figures(track.sides.candidate.value or 0.0, track.signal.minimum or 0.0)
    return (
        f"{track.baseline_answers.describe('baseline')}, so the minimum of {track.signal.minimum:g} decides: "
        f"{track.measure.name} is {mean} for the candidate"
    )
