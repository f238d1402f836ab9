"""The gate that a review or a rescoring starts from, and what the new one takes over from it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlmodel import col, select

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict
from sluicegate.core.values import JsonObject
from sluicegate.gates.parts.rows import fetch_parts
from sluicegate.gates.sides.protocol import GateSide
from sluicegate.lanes.lifecycle import fetch, refuse_part
from sluicegate.lanes.tries import add_second_look
from sluicegate.specs.requests import GateSpec, PartSpec
from sluicegate.specs.reviews import SecondLook
from sluicegate.store.database import Session
from sluicegate.store.idempotency import RequestKey
from sluicegate.store.ids import run_of
from sluicegate.store.suites import digest_of
from sluicegate.store.tables import ACTIVE, DeploymentChangeRow, EpisodeRow, GateRow, RunRow
from sluicegate_api.planning.gate_plan import GatePlan
from sluicegate_api.submitting.requests import submit_planned


@dataclass(frozen=True, slots=True)
class FirstPart:
    gate: GateRow
    baseline: RunRow
    candidate: RunRow
    plays: str
    """Equal for gates that compare the same plays of a candidate with the same agent."""

    @property
    def name(self) -> str | None:
        return self.gate.record.part_name


@dataclass(frozen=True, slots=True)
class FirstGate:
    gate: GateRow
    parts: Sequence[FirstPart]
    deployment: DeploymentChangeRow | None
    """As it was then, so that the new gate can't be applied if it has moved since."""

    def request(self, part: FirstPart, asked: SecondLook) -> JsonObject:
        """The fields of a `GateSpec` that neither the sides nor the scores decide."""
        limits = self.gate.record.with_limits(asked.limits).limits
        return {
            "limits": limits.model_copy(update={"max_turns": part.candidate.record.limits.max_turns}),
            "labels": self.gate.labels | asked.labels,
            "webhook": asked.webhook,
            "notices": self.gate.record.notices,
            "side_labels": self.gate.record.side_labels,
            "baseline_options": part.gate.record.baseline_options,
        }

    def with_deployment(self, sides: Sequence[GateSide]) -> list[GateSide]:
        return [replace(sides[0], deployment=self.deployment), sides[1]]


async def fetch_first(backend: Backend, gate_id: str, verb: str) -> FirstGate:
    async with backend.database.read() as session:
        gate = await fetch(session, GateRow, gate_id)
        refuse_part(gate, verb)
        if gate.status in ACTIVE:
            raise Conflict(f"gate {gate_id} hasn't ended; wait for it, or cancel it")
        parts = [await _with_runs(session, part, verb) for part in await fetch_parts(session, gate)]
        change = await session.get(
            DeploymentChangeRow, (gate.deployment or "", gate.deployment_revision or 0)
        )
    return FirstGate(gate, parts, change)


async def _with_runs(session: Session, gate: GateRow, verb: str) -> FirstPart:
    if not (gate.baseline_run_id and gate.candidate_run_id):
        raise Conflict(
            f"gate {gate.id} has no plays to {verb}: a side was given as results, or its run was deleted"
        )
    baseline = await fetch(session, RunRow, gate.baseline_run_id)
    candidate = await fetch(session, RunRow, gate.candidate_run_id)
    plays = gate.record.plays or digest_of([await _played_in(session, candidate), baseline.record.agent_json])
    return FirstPart(gate, baseline, candidate, plays)


async def _played_in(session: Session, run: RunRow) -> str:
    """The id of the run that made its plays, which it may have taken over by rescoring or by reuse."""
    taken = select(EpisodeRow).where(EpisodeRow.run_id == run.id, col(EpisodeRow.source_id).is_not(None))
    episode = (await session.exec(taken.order_by(col(EpisodeRow.position)).limit(1))).first()
    while episode and episode.source_id and (source := await session.get(EpisodeRow, episode.source_id)):
        episode = source
    return run_of(episode.source_id or episode.id) if episode else run.id


def amend(gate: GateRow, **fields: Any) -> None:
    gate.spec = gate.record.replacing(**fields).stored()


async def submit(
    backend: Backend,
    first: FirstGate,
    spec: GateSpec,
    plans: Sequence[GatePlan],
    finish: Callable[[Session, GateRow], Awaitable[None]],
    key: RequestKey | None,
    by: str | None,
) -> str:
    """`spec` is any part's. `finish` completes the new gate, in the transaction that stores it."""
    if names := first.gate.record.parts:
        whole = {"parts": dict.fromkeys(names, PartSpec()), "policy": first.gate.record.policy}
        spec = spec.model_copy(update=whole)

    async def complete(session: Session, gate_id: str) -> None:
        gate = await fetch(session, GateRow, gate_id)
        for part, old, plan in zip(await fetch_parts(session, gate), first.parts, plans, strict=True):
            amend(part, plays=old.plays)
            part.warnings = plan.warnings  # That the pair was gated before is the point here.
        if inherited := first.gate.record.needs_override:
            amend(gate, needs_override=inherited)
        await add_second_look(session, gate.id, first.gate)
        await finish(session, gate)

    return await submit_planned(backend, spec, plans, key, by, complete)
