"""How a gate's cases changed, tag by tag."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import orjson
from sqlalchemy import Text, cast, func
from sqlmodel import col, select

from sluicegate.core.case import tag_key
from sluicegate.gates.showing.cases import deciding_signals, gate_with_cases
from sluicegate.resources import Change, Page
from sluicegate.resources.tags import GateTag
from sluicegate.stats.means import read_score, tidy
from sluicegate.stats.measures import Measure, measure_of
from sluicegate.store.database import Session
from sluicegate.store.paging import CHUNK, cut_page, position_in
from sluicegate.store.tables import GateCaseRow


class Breakdown(NamedTuple):
    whole: GateTag
    """All the cases read, under the tag ""."""
    tags: list[GateTag]
    """Those whose cases all errored, and then the worst first."""

    def of(self, tag: str) -> GateTag:
        found = (each for each in self.tags if tag_key(each.tag) == tag_key(tag))
        return next(found, _Sums().under(tag).tag)

    def page(self, cursor: str | None, limit: int) -> Page[GateTag]:
        start = position_in(cursor) + 1
        tags, next_cursor = cut_page(self.tags[start : start + limit + 1], limit, lambda _: start + limit - 1)
        return Page(items=tags, next_cursor=next_cursor)


class _Means(NamedTuple):
    """One signal's, over some cases."""

    measure: Measure
    baseline: float
    candidate: float

    @property
    def gain(self) -> float:
        return round(self.measure.between(self.baseline, self.candidate), 9)

    @property
    def noticed_gain(self) -> float:
        return self.gain if abs(self.gain) > self.measure.unnoticed else 0.0


class _Ranked(NamedTuple):
    rank: tuple[bool, bool, float, float, int, int, str]
    tag: GateTag


class _Sums:
    def __init__(self) -> None:
        self._changes = Counter[str | None]()
        """Under None, the cases that no deciding signal covers."""
        self._delta = 0.0
        self._totals: dict[Measure, tuple[int, float, float]] = {}

    def add(self, change: str | None, cases: int, delta: float, means: Sequence[_Means]) -> None:
        self._changes[change] += cases
        self._delta += delta
        for measure, baseline, candidate in means:
            before, old, new = self._totals.get(measure, (0, 0.0, 0.0))
            self._totals[measure] = before + cases, old + cases * baseline, new + cases * candidate

    def under(self, name: str) -> _Ranked:
        changes = {change: self._changes[change] for change in get_args(Change)}
        compared = sum(changes.values()) - changes["errored"]
        delta = round(self._delta / compared, 9) + 0.0 if compared else None
        tag = GateTag(tag=name, cases=self._changes.total(), changes=changes, delta=delta)
        gain = 0.0
        if telling := self._most_changed():
            tag.score, gain = telling.measure.signal.score, telling.noticed_gain
            tag.baseline, tag.candidate = tidy(telling.baseline), tidy(telling.candidate)
            tag.regressed = gain < 0
        first = not tag.all_errored, not any(changes.values())
        return _Ranked((*first, gain, delta or 0.0, -changes["worse"], -changes["errored"], name), tag)

    def _most_changed(self) -> _Means | None:
        """The signal with the largest loss, or else the largest gain, or else the largest change."""
        means = [_Means(each, old / cases, new / cases) for each, (cases, old, new) in self._totals.items()]
        if any(each.noticed_gain < 0 for each in means):
            return min(means, key=lambda each: each.noticed_gain)
        return max(means, key=lambda each: (each.noticed_gain, abs(each.gain)), default=None)


async def break_down(session: Session, gate_id: str) -> Breakdown:
    gate = await gate_with_cases(session, gate_id)
    deciding = [measure_of(signal) for signal in deciding_signals(gate)]
    rounds = gate.decided.rounds_used or None  # Results may hold more than were read.
    as_text = (GateCaseRow.tags, GateCaseRow.baseline_scores, GateCaseRow.candidate_scores)
    alike: Sequence[Any] = (col(GateCaseRow.change), *(cast(col(column), Text) for column in as_text))
    query = select(*alike, func.count(), func.sum(GateCaseRow.delta)).group_by(*alike)  # type: ignore[call-overload]
    query = query.where(GateCaseRow.gate_id == gate_id, col(GateCaseRow.delta).is_not(None))
    whole, by_key, spellings = _Sums(), defaultdict[str, _Sums](_Sums), dict[str, str]()
    async for groups in (await session.stream(query)).partitions(CHUNK):
        for change, listed, old, new, cases, delta in groups:
            tags = {tag_key(tag): tag for tag in orjson.loads(listed)}
            spellings |= {key: max(tag, spellings.get(key, tag)) for key, tag in tags.items()}
            covering = [measure for measure in deciding if measure.signal.covers(tags)]
            means = _means_of(covering, old, new, rounds) if tags and change != "errored" else []
            whole.add(change if covering else None, cases, delta or 0.0, ())
            for key in tags:
                by_key[key].add(change if covering else None, cases, delta or 0.0, means)
    ranked = sorted((sums.under(spellings[key]) for key, sums in by_key.items()), key=lambda each: each.rank)
    return Breakdown(whole.under("").tag, [each.tag for each in ranked])


def _means_of(measures: Sequence[Measure], old: str, new: str, rounds: int | None) -> list[_Means]:
    """Over a case's repeats, from each side's stored scores."""
    sides = [(orjson.loads(scores or "[]") or [])[:rounds] for scores in (old, new)]
    found = []
    for measure in measures:
        baseline, candidate = (read_score(repeats, measure.signal.score).mean for repeats in sides)
        if baseline is not None and candidate is not None:
            found.append(_Means(measure, baseline, candidate))
    return found
