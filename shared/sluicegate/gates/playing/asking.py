"""Hands a gate's played pairs to the scorers whose answers come from outside the fleet."""

from itertools import takewhile

from sluicegate.gates.pair_scores.protocol import PairScorer
from sluicegate.gates.playing.reader import GateReader
from sluicegate.queue.jobs import Queue
from sluicegate.store.database import Database


class GateAsking:
    def __init__(self, reader: GateReader, database: Database, queue: Queue) -> None:
        self._reader, self._database, self._queue = reader, database, queue
        self.scorers = [scorer for scorer in reader.scorers if scorer.asks_ahead]
        self._asked: dict[PairScorer, set[int]] = {}
        self._asked_at: object = None
        self._unconfirmed_at: object = None
        self._asked_for_tags: int | None = None

    async def confirm(self, standing: object) -> bool:
        """Whether an approval has no further answer to wait for."""
        if not self.scorers:
            return True
        depth = await self._queue.depth(self._reader.gate.id)
        is_idle = not (depth.ready or depth.leased)
        if self._unconfirmed_at == (standing, is_idle):
            return False
        async with self._database.write() as session:
            if (gate := await self._reader.locked_gate(session)) is None:
                return False
            confirmed = [await scorer.confirm(session, gate, is_idle=is_idle) for scorer in self.scorers]
        self._unconfirmed_at = None if all(confirmed) else (standing, is_idle)
        return all(confirmed)

    async def ask(self, standing: object, *, has_more: bool) -> None:
        """`standing` differs whenever there may be more to ask. `has_more` is about jobs to queue."""
        if not self.scorers:
            return
        depth = await self._queue.depth(self._reader.gate.id)
        is_idle = not (has_more or depth.ready or depth.leased)
        if self._asked_at == (standing, is_idle):
            return
        reader, comparison = self._reader, self._reader.comparison
        for_tags = comparison.unsettled_tags if comparison.reads_for_tags else None
        asked = self._asked.copy() if for_tags == self._asked_for_tags else {}
        async with self._database.write() as session:
            if (gate := await reader.locked_gate(session)) is None:
                return
            for scorer in self.scorers:
                done = asked.get(scorer, set())
                due = [number for number in comparison.upcoming(scorer.asks_ahead) if number not in done]
                pairs = await reader.pairs(session, due) if due else []
                played = [*takewhile(reader.is_played, (sides for _, sides in pairs))]
                await scorer.ask(session, gate, played, anew=scorer not in asked, is_idle=is_idle)
                asked[scorer] = done.union(due[: len(played)])
        self._asked, self._asked_for_tags, self._asked_at = asked, for_tags, (standing, is_idle)
