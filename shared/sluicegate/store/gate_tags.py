"""How a gate's cases changed, tag by tag."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

import orjson
from sqlalchemy import Text, cast, func
from sqlmodel import col, select

from sluicegate.core.case import tag_key
from sluicegate.resources import Change, Page
from sluicegate.resources.tags import GateTag
from sluicegate.store.database import Session
from sluicegate.store.gate_cases import deciding_signals, gate_with_cases
from sluicegate.store.paging import CHUNK, cut_page, position_in
from sluicegate.store.tables import GateCaseRow


class Breakdown(NamedTuple):
    whole: GateTag
    """All the cases read, under the tag ""."""
    tags: list[GateTag]
    """Worst first."""

    def of(self, tag: str) -> GateTag:
        found = (each for each in self.tags if tag_key(each.tag) == tag_key(tag))
        return next(found, _Sums().under(tag))

    def page(self, cursor: str | None, limit: int) -> Page[GateTag]:
        start = position_in(cursor) + 1
        tags, next_cursor = cut_page(self.tags[start : start + limit + 1], limit, lambda _: start + limit - 1)
        return Page(items=tags, next_cursor=next_cursor)


@dataclass(slots=True)
class _Sums:
    changes: Counter[str | None] = field(default_factory=Counter)
    """Under None, the cases that no deciding signal covers."""
    delta: float = 0.0

    def under(self, tag: str) -> GateTag:
        changes = {change: self.changes[change] for change in get_args(Change)}
        compared = sum(changes.values()) - changes["errored"]
        delta = round(self.delta / compared, 9) + 0.0 if compared else None
        return GateTag(tag=tag, cases=self.changes.total(), changes=changes, delta=delta)


async def break_down(session: Session, gate_id: str) -> Breakdown:
    deciding = deciding_signals(await gate_with_cases(session, gate_id))
    alike: Sequence[Any] = (cast(col(GateCaseRow.tags), Text), col(GateCaseRow.change))
    query = select(alike[0], alike[1], func.count(), func.sum(GateCaseRow.delta)).group_by(*alike)
    query = query.where(GateCaseRow.gate_id == gate_id, col(GateCaseRow.delta).is_not(None))
    whole, by_key, spellings = _Sums(), defaultdict[str, _Sums](_Sums), dict[str, str]()
    async for groups in (await session.stream(query)).partitions(CHUNK):
        for listed, change, cases, delta in groups:
            tags = {tag_key(tag): tag for tag in orjson.loads(listed)}
            spellings |= {key: max(tag, spellings.get(key, tag)) for key, tag in tags.items()}
            is_compared = any(signal.covers(tags) for signal in deciding)
            for sums in (whole, *(by_key[key] for key in tags)):
                sums.changes[change if is_compared else None] += cases
                sums.delta += delta or 0.0
    found = [sums.under(spellings[key]) for key, sums in by_key.items()]
    return Breakdown(whole.under(""), sorted(found, key=_worst_first))


def _worst_first(tag: GateTag) -> tuple[bool, float, int, int, str]:
    is_compared = any(tag.changes.values())
    return not is_compared, tag.delta or 0.0, -tag.changes["worse"], -tag.changes["errored"], tag.tag
