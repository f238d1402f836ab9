"""The guard against a tag that has collapsed while the mean held up."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from heapq import merge
from itertools import groupby

from sluicegate.core.case import tag_key
from sluicegate.core.text.wording import count, shortened
from sluicegate.stats.betting import FixedBetTest
from sluicegate.stats.guards.protocol import Guard, Standing
from sluicegate.stats.means import ROUNDING, SideMeans
from sluicegate.stats.measures import Gain, Measure, measure_of
from sluicegate.stats.pairs import Pair
from sluicegate.stats.policy import Policy, Signal
from sluicegate.stats.reading import ReadingPlan
from sluicegate.stats.signals import TRAJECTORY, main_score, signals_of

SHARE_OF_BLOCK_ALPHA = 0.2
_FEWEST_CASES = 5
"""A smaller tag isn't tested, and a loss worth fewer cases holds nothing back."""
_BLOCKS_BEYOND, _RULED_OUT_BEYOND = 0.1, 0.5
"""Drops beyond the tolerance."""
_APPROVE_STAKE, _BLOCK_STAKE = 0.6, 0.77
"""At a tolerance of 0, these are bets of 1.2 and 0.7. A tag has too few cases to learn a bet from."""
_NAMED_TAGS = 3
_CLASS = "class:"
_RARE_CASES_FOR_DECOYS = 10


class _State(Enum):
    OPEN = auto()
    CLEAR = auto()
    COLLAPSED = auto()
    REGRESSED = auto()


class _Tag:
    """One tag's two tests."""

    def __init__(
        self,
        name: str,
        positions: list[int],
        measure: Measure,
        policy: Policy,
        rounds: int,
        block_alpha: float,
    ) -> None:
        self.name = repr(shortened(name, 60))
        self.positions = positions
        self.measure = measure
        self.allowed = measure.beyond_tolerance(_BLOCKS_BEYOND)
        self._compares_means = not policy.is_test
        self.caught = self.allowed if self._compares_means else measure.beyond_tolerance(_RULED_OUT_BEYOND)
        self.state = _State.OPEN
        self.sides = SideMeans()
        self._planned = self._unread = len(positions) * rounds
        self._most_lost = self._least_lost = 0.0
        step = len(positions) if policy.replays else 1
        self._approve = FixedBetTest(-self.caught, policy.alpha, _APPROVE_STAKE, step)
        self._block = FixedBetTest(self.allowed, block_alpha, _BLOCK_STAKE, step)

    def add(self, gain: Gain | None) -> None:
        """`None` for a skipped pair. A clear tag can still block, as under half may be too much."""
        self._unread -= 1
        if gain is None:
            self._planned -= 1
            ruled_out, regressed = self._approve.skip(), self._block.skip()
        else:
            self.sides.add(gain.baseline, gain.candidate)
            self._most_lost -= gain.worst
            self._least_lost -= gain.best
            ruled_out, regressed = self._approve.add(gain.worst), self._block.add(-gain.best)
        if self._compares_means:
            regressed = not self._unread and self._least_lost >= self._collapse
        if regressed:
            self.state = _State.REGRESSED
        elif self._most_lost + self._unread < self._collapse:  # Even if it lost every pair that is left.
            self.state = _State.CLEAR
        elif not self._unread:
            self.state = _State.COLLAPSED
        elif ruled_out:
            self.state = _State.CLEAR

    @property
    def _collapse(self) -> float:
        """The loss in all, from which a tag that has run out holds back approval."""
        if self._compares_means:
            return self.allowed * self._planned + ROUNDING
        return max(_FEWEST_CASES, self.caught * self._planned) - ROUNDING

    @property
    def errors_are_why(self) -> bool:
        return self._least_lost < self._collapse

    def describe(self) -> str:
        measure, cases = self.measure, count(len(self.positions), "case")
        if self.state is _State.REGRESSED:
            allowed = f"a {measure.loss} of {measure.amount(self.allowed)}"
            return f"{measure.movement(self.sides)}, and one tag is allowed only {allowed}"
        if self.errors_are_why:
            hidden = f"{measure.tested_loss(self.caught)} in {measure.name}"
            return f"errors among {cases} could hide {hidden}"
        return f"{measure.movement(self.sides)}, but its {cases} are too few to be sure"


class _RareClasses(_Tag):
    """The cases outside the commonest class. It tests nothing, and is open until `decoy` has enough."""

    _answered = 0

    def add(self, gain: Gain | None) -> None:
        self._unread -= 1
        self._answered += gain is not None and not gain.candidate.errored
        if not self._unread or self._answered >= _RARE_CASES_FOR_DECOYS:
            self.state = _State.CLEAR


class TagGuard(Guard):
    """Tests `task`, or the score in its place, on each tag. `block_alpha` is for all of the tags together."""

    name = "tags"
    headline = "the candidate may be much worse on some kinds of case"

    def __init__(
        self,
        policy: Policy,
        tags: Sequence[Collection[str]],
        plan: ReadingPlan,
        block_alpha: float,
        pairwise: str | None,
    ) -> None:
        self._replays, self.score = plan.replays, _guarded_score(policy, pairwise)
        signals = [] if self.name in policy.waive else _signals_on(self.score, policy)
        groups = _groups(tags, signals)
        self._tags: list[_Tag] = []
        self._of_case: dict[int, list[_Tag]] = defaultdict(list)
        for name, positions in groups.items():
            measure = measure_of(_signal_for(name, signals))
            tag = _Tag(name, positions, measure, policy, plan.pairs // plan.cases, block_alpha / len(groups))
            self._tags.append(tag)
            for position in positions:
                self._of_case[position].append(tag)
        self._in_state: dict[_State, set[_Tag]] = {state: set() for state in _State}
        self._open = self._in_state[_State.OPEN] = set(self._tags)
        needs_decoys = "decoy" not in policy.waive and not policy.replays
        if self._tags and needs_decoys and (rare := _outside_commonest_class(tags, signals)):
            self._open.add(sample := _RareClasses("", rare, self._tags[0].measure, policy, 1, block_alpha))
            for position in rare:
                self._of_case[position].append(sample)

    @property
    def applies(self) -> bool:
        return bool(self._tags)

    @property
    def unsettled(self) -> int:
        return len(self._open)

    def add(self, position: int, pair: Pair) -> None:
        if tags := self._of_case.get(position):
            self._feed(tags, pair)

    def add_to_unsettled(self, position: int, pair: Pair) -> bool:
        """For a pair that was played for their sake alone. Returns whether it is errored.

        Other tags would see only those of their cases that share a tag with these, which is no fair sample.
        """
        tags = [tag for tag in self._of_case[position] if tag in self._open]
        tags[0].measure.check_pair(pair)
        gain = self._feed(tags, pair)
        return gain is not None and (gain.baseline.errored or gain.candidate.errored)

    def _feed(self, tags: Sequence[_Tag], pair: Pair) -> Gain | None:
        gain = None if pair.is_skipped else tags[0].measure.gain(pair)
        for tag in tags:
            before = tag.state
            tag.add(gain)
            if tag.state is not before:
                self._in_state[before].remove(tag)
                self._in_state[tag.state].add(tag)
        return gain

    def needs(self, position: int) -> bool:
        return not self._open.isdisjoint(self._of_case.get(position, ()))

    def needed_from(self, start: int) -> Iterator[int]:
        """The positions of the unsettled tags' cases, in order."""
        tails = (
            map(tag.positions.__getitem__, range(bisect_left(tag.positions, start), len(tag.positions)))
            for tag in self._open
        )
        return (position for position, _ in groupby(merge(*tails)))

    def standing(self) -> Standing | None:
        if not self._tags:
            return None
        if self._in_state[_State.REGRESSED]:
            return Standing.BLOCKS
        if self._in_state[_State.COLLAPSED]:
            return Standing.FAILED
        return Standing.PENDING if self._open else Standing.HOLDS

    def _at_fault(self) -> list[_Tag]:
        found = self._in_state[_State.REGRESSED] or self._in_state[_State.COLLAPSED]
        return [tag for tag in self._tags if tag in found]

    def detail(self) -> str:
        if not (tags := self._at_fault()):
            return f"{self.score} has collapsed on none of {count(len(self._tags), 'tag')}"
        clauses = [tag.describe() for tag in tags[:_NAMED_TAGS]]
        if len(tags) > _NAMED_TAGS:
            clauses.append(f"the same goes for {count(len(tags) - _NAMED_TAGS, 'more tag')}")
        return "; ".join(clauses)

    def blames_errors(self) -> bool:
        return len(self._fallen()) < len(self._at_fault())

    def _fallen(self) -> list[_Tag]:
        return [tag for tag in self._at_fault() if tag.state is _State.REGRESSED or not tag.errors_are_why]

    def remedy(self) -> str:
        fell, steps = self._fallen(), []
        if fell:
            named = " or ".join(tag.name for tag in fell[:_NAMED_TAGS])
            steps.append(f"read the cases with the tag {named}, and mend the candidate")
        if fell and fell[0].state is _State.COLLAPSED:
            more = "allow more rounds with `max_rounds`" if self._replays else "add cases with that tag"
            steps.append(f"If the loss looks like chance, {more}")
        return ". ".join(steps)


def _guarded_score(policy: Policy, pairwise: str | None) -> str:
    """Where `task` doesn't decide, as in a gate on SQL, the first score that does on all cases."""
    main = main_score(policy)
    if _signals_on(main, policy):
        return main
    on_all = (s for s in signals_of(policy) if not s.advisory and s.tag is None and s.scale != "ratio")
    return next((signal.score for signal in on_all if signal.score not in (pairwise, TRAJECTORY)), main)


def _signals_on(score: str, policy: Policy) -> list[Signal]:
    """Those that decide. One that tests all cases comes first."""
    signals = [signal for signal in signals_of(policy) if signal.score == score and not signal.advisory]
    return sorted(signals, key=lambda signal: (signal.tag is not None, signal.counts))


def _signal_for(tag: str, signals: Sequence[Signal]) -> Signal:
    """A wider tolerance that the policy gives this very tag is meant."""
    own = [s for s in signals if s.tag is not None and s.covers([tag]) and s.scale == signals[0].scale]
    return signals[0].model_copy(
        update={"tag": tag, "tolerance": max(s.tolerance for s in (signals[0], *own))}
    )


def _groups(tags: Sequence[Collection[str]], signals: Sequence[Signal]) -> dict[str, list[int]]:
    """The positions of the cases of each tag that is large enough, under its first spelling."""
    positions: dict[str, list[int]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for position, of_case in enumerate(tags if signals else ()):
        if of_case and any(signal.covers(of_case) for signal in signals):
            for key, tag in {tag_key(tag): tag for tag in sorted(of_case)}.items():
                positions[key].append(position)
                spellings.setdefault(key, tag)
    return {spellings[key]: found for key, found in sorted(positions.items()) if len(found) >= _FEWEST_CASES}


def _outside_commonest_class(tags: Sequence[Collection[str]], signals: Sequence[Signal]) -> list[int]:
    classes = {
        position: tag
        for position, of_case in enumerate(tags)
        for tag in of_case
        if tag.startswith(_CLASS) and any(signal.covers(of_case) for signal in signals)
    }
    commonest = [name for name, _ in Counter(classes.values()).most_common(1)]
    return [position for position, name in classes.items() if name not in commonest]
