"""Running totals of runs and gates, so that reading one takes the same time at any size.

A tally maps names to amounts: episodes by status, `stop:REASON`, `sum:SCORE`, `count:SCORE`, and usage.
The part of the usage that isn't the agent's stands once more under its role, as `judge:calls`.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import delete, insert
from sqlmodel import col, select

from sluicegate.store.database import Session, among
from sluicegate.store.served import drop_rare_names
from sluicegate.store.tables import TallyRow


class Tally(dict[str, float]):
    rows = 0
    """How many rows it was read from."""

    def __missing__(self, name: str) -> float:
        return 0

    def add(self, amounts: Mapping[str, float]) -> None:
        for name, amount in amounts.items():
            self[name] += amount

    def add_result(self, stop_reason: str | None, scores: Mapping[str, float] | None, sign: int = 1) -> None:
        if stop_reason:
            self[f"stop:{stop_reason}"] += sign
        for name, value in (scores or {}).items():
            self[f"sum:{name}"] += sign * value
            self[f"count:{name}"] += sign

    def under(self, prefix: str) -> dict[str, float]:
        return {name[len(prefix) :]: amount for name, amount in self.items() if name.startswith(prefix)}

    @property
    def unfinished(self) -> int:
        return int(self["pending"] + self["running"])


async def read_tallies(session: Session, owner_ids: Collection[str]) -> dict[str, Tally]:
    tallies: dict[str, Tally] = defaultdict(Tally)
    query = select(TallyRow.owner_id, TallyRow.amounts).where(among(session, TallyRow.owner_id, owner_ids))
    for owner_id, amounts in await session.exec(query):
        tallies[owner_id].add(amounts)
        tallies[owner_id].rows += 1
    return tallies


async def read_tally(session: Session, owner_id: str) -> Tally:
    return (await read_tallies(session, [owner_id]))[owner_id]


async def add_to_tally(session: Session, owner_id: str, amounts: Mapping[str, float]) -> None:
    await session.exec(insert(TallyRow).values(owner_id=owner_id, amounts=dict(amounts)))


async def fold_tally(session: Session, owner_id: str) -> None:
    """Replace an owner's rows with their sum."""
    removal = delete(TallyRow).where(col(TallyRow.owner_id) == owner_id).returning(col(TallyRow.amounts))
    total = Tally()
    for (amounts,) in await session.exec(removal):
        total.add(amounts)
    drop_rare_names(total)
    if total:
        await add_to_tally(session, owner_id, total)
