"""A gate's pairwise judge: what it needs of the request, and the runs that will hold its calls."""

from collections.abc import Iterator, Sequence
from functools import partial

from sluicegate.core.errors import InvalidInput
from sluicegate.core.scoring.pairwise import CONTROL_POOL, ORDERS, PAIRWISE_VERSION
from sluicegate.core.scoring.rubrics import MOST_CALLS_PER_JUDGE
from sluicegate.core.values import JsonObject
from sluicegate.gates.own_runs import add_own_run
from sluicegate.gates.pair_scores.protocol import PairPlan
from sluicegate.lanes.lifecycle import fetch
from sluicegate.specs.records import PairwiseRecord
from sluicegate.specs.scorers import PairwiseSpec, ScorerSpec
from sluicegate.stats.policy import Policy
from sluicegate.stats.signals import signals_of
from sluicegate.store.database import Session
from sluicegate.store.tables import GateRow, RunRow

_SOURCE: JsonObject = {"scorer": "pairwise", "version": PAIRWISE_VERSION, "settings": {}, "gateable": True}


def pairwise_among(scorers: Sequence[ScorerSpec]) -> PairwiseSpec | None:
    found = _positions(scorers)
    if len(found) > 1:
        raise InvalidInput("a gate takes one pairwise judge", field=f"scorers.{[*found][1]}")
    return next(iter(found.values()), None)


def refuse_pairwise(scorers: Sequence[ScorerSpec], why: str) -> None:
    if found := _positions(scorers):
        raise InvalidInput(f"a pairwise judge {why}", field=f"scorers.{min(found)}")


def _positions(scorers: Sequence[ScorerSpec]) -> dict[int, PairwiseSpec]:
    return {n: scorer for n, scorer in enumerate(scorers) if isinstance(scorer, PairwiseSpec)}


class PairwisePlan(PairPlan):
    def __init__(self, judge: PairwiseSpec, repeats: int) -> None:
        """Each of a side's `repeats` is judged against the same repeat of the other."""
        self.judge, self._repeats = judge, repeats
        self.scores, self.preference = {judge.name: _SOURCE}, judge.name

    def warnings(self, policy: Policy) -> Iterator[str]:
        if not any(s.score == self.judge.name and not s.advisory for s in signals_of(policy)):
            yield (
                f"The pairwise judge is paid, but decides nothing: {self.judge.name!r} isn't among the "
                f"deciding signals. Add a signal with `score: {self.judge.name}`."
            )
        if not self.judge.controls:
            yield "The judge gets no controls. One that always says 'first' or 'tie' approves anything."

    def most_calls(self, pairs: int) -> int:
        return (pairs + self.judge.controls) * len(ORDERS) * MOST_CALLS_PER_JUDGE

    async def store(self, session: Session, gate: GateRow, order: Sequence[str]) -> None:
        judge, baseline = self.judge, await fetch(session, RunRow, gate.baseline_run_id or "")
        add_run = partial(
            add_own_run,
            session,
            gate,
            name=judge.agent.name,
            agent=judge.agent,
            suite_id=baseline.suite_id,
            scorers=[judge],
            score_sources=dict(self.scores),
        )
        repeats = self._repeats
        pairs = await add_run("pairs", case_ids=order, episode_count=repeats * len(order), repeats=repeats)
        controls = None
        if judge.controls:
            pool = order[: min(judge.controls, CONTROL_POOL)]
            controls = await add_run("controls", case_ids=pool, episode_count=judge.controls)
        kept = PairwiseRecord(name=judge.name, judge=judge.agent.name, pairs=pairs, controls=controls)
        gate.spec = gate.record.replacing(judging=kept).stored()
