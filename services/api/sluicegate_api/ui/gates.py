"""A gate's page."""

from collections.abc import Mapping
from typing import Any, Literal

from fastapi import Request, Response

from sluicegate.backend import Backend
from sluicegate.envs.catalog import has_one_reply
from sluicegate.gates.showing.tags import break_down
from sluicegate.resources import Change, Gate
from sluicegate.store.clock import time_at
from sluicegate_api.dependencies import Paging, ReadyBackend
from sluicegate_api.routes.classes import classes_of_gate
from sluicegate_api.routes.gates import GateCaseFilter, get_gate, list_gate_cases
from sluicegate_api.routes.runs import get_run
from sluicegate_api.ui import pairs
from sluicegate_api.ui.rendering import page_router, query_of, render
from sluicegate_api.ui.steps import differences
from sluicegate_api.ui.tags import TagsQuery

router = page_router()
router.include_router(pairs.router)


_CASES = 25


class CasesQuery(Paging):
    change: Change | Literal["all"] | None = None
    case_id: str | None = None
    tag: str | None = None


@router.get("/ui/gates/{gate_id}")
async def gate_page(gate_id: str, request: Request, backend: ReadyBackend) -> Response:
    queries = query_of(request, CasesQuery), query_of(request, TagsQuery)
    template, values = await gate_view(await get_gate(gate_id, backend), backend, *queries)
    return render(request, template, **values)


async def gate_view(
    gate: Gate, backend: Backend, query: CasesQuery, paging: TagsQuery
) -> tuple[str, dict[str, Any]]:
    """The template of its page, and what that is filled with."""
    if gate.parts:
        parts = {part.name: await get_gate(part.gate_id, backend) for part in gate.parts}
        return "gate_parts", {"gate": gate, "parts": parts, "now": await time_at(backend.database)}
    async with backend.database.read() as session:
        breakdown = await break_down(session, gate.id)
    counted = breakdown.of(query.tag) if query.tag else breakdown.whole
    shown = "all" if query.case_id else query.change or _most_telling(counted.changes)
    wanted = GateCaseFilter(
        change=None if shown == "all" else shown,
        limit=_CASES,
        **query.model_dump(exclude={"change", "limit"}),
    )
    old, new = runs = [
        await pairs.unless_deleted(get_run(run_id, backend)) if run_id else None
        for run_id in (gate.baseline_run_id, gate.candidate_run_id)
    ]
    page = await list_gate_cases(gate.id, wanted, backend)
    # A live page is asked for every two seconds, so it goes without the episodes.
    episodes = {case.case_id: await pairs.episodes_of(case, backend) for case in page.items if gate.ended}
    return "gate", {
        "gate": gate,
        "runs": dict(zip(("baseline", "candidate"), runs, strict=True)),
        "agent_differences": list(differences(old.record.agent_json, new.record.agent_json))
        if old and new
        else None,
        "now": await time_at(backend.database),
        "shown": shown,
        "page": page,
        "counted": counted,
        "classes": await classes_of_gate(gate, backend),
        "tags": breakdown.page(paging.tags_after, paging.limit),
        "tag_count": len(breakdown.tags),
        "episodes": episodes,
        "has_answers": gate.ended and any(run and has_one_reply(run.environment) for run in runs),
    }


def _most_telling(changes: Mapping[str, int]) -> Change | Literal["all"]:
    if changes["worse"]:
        return "worse"
    return "errored" if changes["errored"] else "all"
