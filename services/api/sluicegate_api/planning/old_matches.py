"""Stored runs whose replies an earlier version of the matchers scored."""

from dataclasses import dataclass

from sluicegate.backend import Backend
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.score_versions import is_free_match, outdated_scores
from sluicegate.specs.requests import RunSpec
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session
from sluicegate.store.ids import id_at
from sluicegate.store.runs import add_run, case_order_of
from sluicegate.store.tables import RunRow, SuiteRow
from sluicegate_api.planning.workload import plan_workload, stored_cases


@dataclass(frozen=True, slots=True)
class Rematch:
    """How a run's free matches are scored again. Its other scores are kept."""

    run: RunRow
    score_sources: dict[str, JsonObject]
    warning: str

    async def store_copy(self, session: Session, gate_id: str, traceparent: str, by: str | None) -> str:
        """The stored run stays as it is, and the gate drives a copy. Returns the copy's id."""
        run, copy_id = self.run, id_at("run", await time_in(session))
        copy = RunRow(
            **run.model_dump(include={"model", "environment", "labels", "suite_id", "episode_count"}),
            id=copy_id,
            spec={**run.spec, "webhook": None},
            score_sources=self.score_sources,
            warnings=[*run.warnings, self.warning],
            source_run_id=run.id,
            gate_id=gate_id,
            lane_id=gate_id,
            traceparent=traceparent,
            created_by=by,
        )
        await add_run(session, copy, await case_order_of(session, run.id))
        return copy_id


async def plan_rematch(backend: Backend, run: RunRow, field: str | None = None) -> Rematch | None:
    outdated = outdated_scores(run.score_sources, backend.registry)
    names = [name for name in outdated if is_free_match(name, run.score_sources[name])]
    if not names:
        return None
    async with backend.database.read() as session:
        case_set = await stored_cases(session, await session.get_one(SuiteRow, run.suite_id))
    spec = RunSpec.model_validate(run.spec)
    spec.scorers = [scorer for scorer in spec.scorers if scorer.type == "match"]
    try:
        planned = (await plan_workload(backend, spec, case_set)).score_sources
    except InvalidInput as error:
        raise InvalidInput(f"run {run.id} can't be scored again: {error.message}", field=field) from None
    warning = (
        f"Run {run.id} was scored by an earlier version of the matchers, so its stored replies are scored "
        f"again for {', '.join(names)}. That calls no model and no judge."
    )
    return Rematch(run, {**run.score_sources, **{name: planned[name] for name in names}}, warning)
