"""A gate's pairwise judge: what it needs of the request, and the runs that will hold its calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.gate.policy import Policy
from sluicegate.core.gate.signals import signals_of
from sluicegate.core.scoring.pairwise import CONTROL_POOL, ORDERS, PAIRWISE_VERSION
from sluicegate.core.scoring.rubrics import MOST_CALLS_PER_JUDGE
from sluicegate.core.values import JsonObject
from sluicegate.envs.catalog import UNPLAYED
from sluicegate.specs.requests import Limits, agent_json
from sluicegate.specs.scorers import PairwiseSpec, ScorerSpec
from sluicegate.store.database import Session
from sluicegate.store.runs import add_run
from sluicegate.store.tables import RunRow

_SOURCE: JsonObject = {"scorer": "pairwise", "version": PAIRWISE_VERSION, "settings": {}, "gateable": True}


def pairwise_among(scorers: Sequence[ScorerSpec], *, refusal: str | None = None) -> PairwiseSpec | None:
    """With a `refusal`, there may be none."""
    found = [(n, scorer) for n, scorer in enumerate(scorers) if isinstance(scorer, PairwiseSpec)]
    if found and refusal:
        raise InvalidInput(f"a pairwise judge {refusal}", field=f"scorers.{found[0][0]}")
    if len(found) > 1:
        raise InvalidInput("a gate takes one pairwise judge", field=f"scorers.{found[1][0]}")
    return found[0][1] if found else None


@dataclass(frozen=True, slots=True)
class JudgingPlan:
    judge: PairwiseSpec
    repeats: int
    """Those that both sides have. Each repeat of one is judged against the same repeat of the other."""

    def with_score(self, sources: JsonObject) -> JsonObject:
        if self.judge.name in sources:
            raise InvalidInput(
                f"two scorers produce {self.judge.name!r}; give each its own name", field="scorers"
            )
        return {**sources, self.judge.name: _SOURCE}

    def warnings(self, policy: Policy) -> Iterator[str]:
        if not any(s.score == self.judge.name and not s.advisory for s in signals_of(policy)):
            yield (
                f"The pairwise judge is paid, but decides nothing: {self.judge.name!r} isn't among the "
                f"deciding signals. Add it (--signal {self.judge.name})."
            )
        if not self.judge.controls:
            yield "The judge gets no controls. One that always says 'first' or 'tie' approves anything."

    def most_calls(self, pairs: int) -> int:
        return (pairs + self.judge.controls) * len(ORDERS) * MOST_CALLS_PER_JUDGE

    async def store(
        self, session: Session, order: Sequence[str], run_ids: Sequence[str], **origin: Any
    ) -> JsonObject:
        """Returns what the gate keeps under `judging`."""
        judge, (pairs, controls) = self.judge, run_ids
        for run_id, kind, repeats, count, cases in (
            (pairs, "pairs", self.repeats, self.repeats * len(order), order),
            (controls, "controls", 1, judge.controls, order[: min(judge.controls, CONTROL_POOL)]),
        ):
            spec = {
                "environment": UNPLAYED,
                "agent": agent_json(judge.agent),
                "scorers": [judge.model_dump(mode="json")],
                "repeats": repeats,
                "limits": Limits().model_dump(mode="json"),
            }
            run = RunRow(
                **origin,
                id=run_id,
                model=judge.agent.name,
                environment=UNPLAYED["name"],
                spec=spec,
                labels={},
                warnings=[],
                episode_count=count,
                score_sources={judge.name: _SOURCE},
                judging=kind,
            )
            if count:
                await add_run(session, run, cases)
        kept = {"name": judge.name, "judge": judge.agent.name}
        return kept | {"pairs": pairs, "controls": controls if judge.controls else None}
