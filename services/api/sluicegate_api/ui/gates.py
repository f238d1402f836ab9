"""A gate's page, and the page of one of its cases."""

from collections.abc import Awaitable, Mapping
from typing import Literal, TypeVar

from fastapi import Request, Response
from pydantic import BaseModel, Field

from sluicegate.backend import Backend
from sluicegate.core.errors import NotFound
from sluicegate.envs.catalog import has_one_reply
from sluicegate.resources import Change, Episode, GateCase
from sluicegate.store.clock import time_at
from sluicegate.store.gate_tags import break_down
from sluicegate.store.runs import score_order
from sluicegate_api.dependencies import Paging, ReadyBackend
from sluicegate_api.routes.episodes import get_episode
from sluicegate_api.routes.gates import GateCaseFilter, get_gate, list_gate_cases
from sluicegate_api.routes.runs import get_run
from sluicegate_api.ui.rendering import ROWS, page_router, query_of, render
from sluicegate_api.ui.steps import differences, shown_steps, side_by_side
from sluicegate_api.ui.tags import TagsQuery

router = page_router()

Found = TypeVar("Found")

_CASES = 25
_GATED_BEFORE = "This pair was gated before"


class _CasesQuery(Paging):
    change: Change | Literal["all"] | None = None
    case_id: str | None = None
    tag: str | None = None


class _PairQuery(BaseModel):
    case_id: str
    """Not in the path, since it may hold slashes and dots."""
    cursor: int = Field(default=0, ge=0)


@router.get("/ui/gates/{gate_id}")
async def gate_page(gate_id: str, request: Request, backend: ReadyBackend) -> Response:
    query = query_of(request, _CasesQuery)
    gate = await get_gate(gate_id, backend)
    if gate.parts:
        parts = {part.name: await get_gate(part.gate_id, backend) for part in gate.parts}
        return render(request, "gate_parts", gate=gate, parts=parts, now=await time_at(backend.database))
    async with backend.database.read() as session:
        breakdown = await break_down(session, gate_id)
    counted, paging = breakdown.of(query.tag) if query.tag else breakdown.whole, query_of(request, TagsQuery)
    shown = "all" if query.case_id else query.change or _most_telling(counted.changes)
    wanted = GateCaseFilter(
        change=None if shown == "all" else shown,
        limit=_CASES,
        **query.model_dump(exclude={"change", "limit"}),
    )
    if gate.earlier_gates:  # The page has a notice of its own, with links.
        gate.warnings = [warning for warning in gate.warnings if not warning.startswith(_GATED_BEFORE)]
    old, new = runs = [
        await _unless_deleted(get_run(run_id, backend)) if run_id else None
        for run_id in (gate.baseline_run_id, gate.candidate_run_id)
    ]
    page = await list_gate_cases(gate_id, wanted, backend)
    # A live page is asked for every two seconds, so it goes without the answers.
    has_answers = gate.ended and any(run and has_one_reply(run.environment) for run in runs)
    return render(
        request,
        "gate",
        gate=gate,
        runs=dict(zip(("baseline", "candidate"), runs, strict=True)),
        agent_differences=list(differences(old.spec["agent"], new.spec["agent"])) if old and new else None,
        now=await time_at(backend.database),
        shown=shown,
        page=page,
        counted=counted,
        tags=breakdown.page(paging.tags_after, paging.limit),
        tag_count=len(breakdown.tags),
        answers={case.case_id: await _episodes_of(case, backend) for case in page.items if has_answers},
    )


@router.get("/ui/gates/{gate_id}/pair")
async def pair_page(gate_id: str, request: Request, backend: ReadyBackend) -> Response:
    query = query_of(request, _PairQuery)
    gate = await get_gate(gate_id, backend)
    found = await list_gate_cases(gate_id, GateCaseFilter(case_id=query.case_id, limit=1), backend)
    if not found.items:
        raise NotFound(f"gate {gate_id} has read no case {query.case_id!r}")
    case = found.items[0]
    after = GateCaseFilter(change=case.change, cursor=str(case.position), limit=1)
    episodes = await _episodes_of(case, backend)
    shared, rest = side_by_side(*(shown_steps(episode) if episode else [] for episode in episodes))
    end = query.cursor + ROWS
    return render(
        request,
        "pair",
        gate=gate,
        case=case,
        score_names=sorted(case.baseline | case.candidate, key=score_order),
        following=next(iter((await list_gate_cases(gate_id, after, backend)).items), None),
        episodes=dict(zip(("baseline", "candidate"), episodes, strict=True)),
        shared_count=len(shared),
        shared=[] if query.cursor else shared[-ROWS:],
        rows=rest[query.cursor : end],
        next_cursor=end if end < len(rest) else None,
    )


async def _episodes_of(case: GateCase, backend: Backend) -> list[Episode | None]:
    return [
        await _unless_deleted(get_episode(episode_id, backend)) if episode_id else None
        for episode_id in (case.baseline_episode_id, case.candidate_episode_id)
    ]


def _most_telling(changes: Mapping[str, int]) -> Change | Literal["all"]:
    if changes["worse"]:
        return "worse"
    return "errored" if changes["errored"] else "all"


async def _unless_deleted(reading: Awaitable[Found]) -> Found | None:
    """A gate outlives its runs."""
    try:
        return await reading
    except NotFound:
        return None
