"""Keeps a gate from paying ahead for what it lacks, as it may well decide on what is stored."""

from collections.abc import Mapping, Sequence
from typing import Self

from sqlalchemy.orm import aliased
from sqlmodel import col, select

from sluicegate.core.scoring.pairwise import CONTROL_POOL
from sluicegate.gates.playing.reader import GateReader
from sluicegate.gates.side_guards.protocol import Sides
from sluicegate.lanes.state import EpisodeState, PlannedCase
from sluicegate.store.database import Session
from sluicegate.store.tables import EpisodeRow


class HoldBack:
    """A gap is a pair that a reusing run must pay for.

    One is played when the gate has come to it. The more of them it has read, the more are played ahead, so
    that a gate with many gaps is soon up to speed.
    """

    @classmethod
    async def open(cls, session: Session, reader: GateReader) -> Self:
        stored = {}
        record = reader.gate.record
        for run_id in reader.paired_run_ids if record.reuse or record.earlier_checks else ():
            source = aliased(EpisodeRow)
            whole = select(EpisodeRow.case_id, EpisodeRow.repeat).join(
                source, col(source.id) == EpisodeRow.source_id
            )
            rows = await session.exec(whole.where(EpisodeRow.run_id == run_id, source.status == "scored"))
            if places := {(case_id, repeat) for case_id, repeat in rows}:
                stored[run_id] = places
        return cls(reader, stored)

    def __init__(self, reader: GateReader, stored: Mapping[str, set[tuple[str, int]]]) -> None:
        self._reader, self._stored = reader, stored
        self._gaps: set[int] = set()
        """Those that were let through."""

    def let_through(
        self, pairs: Mapping[int, tuple[PlannedCase, Sides]], needed: int
    ) -> tuple[int, list[tuple[int, EpisodeState]]]:
        """How many of these pairs may be played now, and the episodes that may, with their pairs' numbers.

        `needed` is the pair that is read next.
        """
        through = self._count([(number, case) for number, (case, _) in pairs.items()], needed)
        judge, episodes = self._reader.gate.record.pairwise, []
        for place, (number, (_, (baseline, candidate))) in enumerate(pairs.items()):
            if place < through:
                episodes += [(number, episode) for episode in (*baseline, *candidate)]
            elif judge and judge.controls_run_id and number < CONTROL_POOL:
                # No pair is read before the judge's controls, which are made of these.
                episodes += [(number, episode) for episode in baseline]
        return through, episodes

    def _count(self, pairs: Sequence[tuple[int, PlannedCase]], needed: int) -> int:
        if not self._stored:
            return len(pairs)
        ahead = sum(gap >= needed for gap in self._gaps)
        room = len(self._gaps) - 2 * ahead - 1
        for place, (number, case) in enumerate(pairs):
            if number not in self._gaps and self._is_gap(number, case):
                if room <= 0 and number != needed:
                    return place
                self._gaps.add(number)
                room -= 1
        return len(pairs)

    def _is_gap(self, number: int, case: PlannedCase) -> bool:
        return any(
            (case_id, repeat) not in stored
            for run_id, stored in self._stored.items()
            for case_id in case.with_copies
            for repeat in self._reader.repeats(number, run_id)
        )
