"""The page of one of a gate's cases, with the two sides beside each other."""

from collections.abc import Awaitable
from typing import Literal, TypeVar
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from sluicegate.backend import Backend
from sluicegate.core.errors import NotFound
from sluicegate.resources import Change, Episode, Gate, GateCase
from sluicegate.runs.rows import score_order
from sluicegate_api.dependencies import ReadyBackend
from sluicegate_api.routes.episodes import get_episode
from sluicegate_api.routes.gates import GateCaseFilter, get_gate, list_gate_cases
from sluicegate_api.ui.rendering import ROWS, page_router, query_of, render
from sluicegate_api.ui.steps import folded_count, shown_steps, side_by_side

router = page_router()

Found = TypeVar("Found")


class _PairQuery(BaseModel):
    case_id: str
    """Not in the path, since it may hold slashes and dots."""
    tag: str | None = None
    change: Change | Literal["all"] | None = None
    """With `tag`, the list that the reader came from, and that "next" keeps to."""
    cursor: int = Field(default=0, ge=0)


@router.get("/ui/gates/{gate_id}/pair")
async def pair_page(gate_id: str, request: Request, backend: ReadyBackend) -> Response:
    query = query_of(request, _PairQuery)
    gate = await get_gate(gate_id, backend)
    if gate.parts:
        return await _to_its_part(gate, query, request, backend)
    case = await _first_case(gate_id, GateCaseFilter(case_id=query.case_id), backend)
    if case is None:
        raise _not_read(gate, query)
    listed = "all" if query.change == "all" else case.change
    after = GateCaseFilter(
        change=None if listed == "all" else case.change, tag=query.tag, cursor=str(case.position)
    )
    episodes = await episodes_of(case, backend)
    shared, rest = side_by_side(*(shown_steps(episode) if episode else [] for episode in episodes.values()))
    folded = max(folded_count(shared), len(shared) - ROWS) if rest else len(shared)
    judged = await get_episode(case.judge_episode_id, backend) if case.judge_episode_id else None
    end = query.cursor + ROWS
    return render(
        request,
        "pair",
        gate=gate,
        case=case,
        listed=listed,
        score_names=sorted(case.baseline | case.candidate, key=score_order),
        following=await _first_case(gate_id, after, backend),
        episodes=episodes,
        compared=judged.compared if judged else None,
        folded_count=folded,
        folded=[] if query.cursor else shared[:folded][-ROWS:],
        lead_in=[] if query.cursor else shared[folded:],
        parting_step=len(shared) + 1,
        rows=rest[query.cursor : end],
        next_cursor=end if end < len(rest) else None,
    )


async def episodes_of(case: GateCase, backend: Backend) -> dict[str, Episode | None]:
    ids = {"baseline": case.baseline_episode_id, "candidate": case.candidate_episode_id}
    return {
        role: await unless_deleted(get_episode(episode_id, backend)) if episode_id else None
        for role, episode_id in ids.items()
    }


async def unless_deleted(reading: Awaitable[Found]) -> Found | None:
    """A gate outlives its runs."""
    try:
        return await reading
    except NotFound:
        return None


async def _to_its_part(gate: Gate, query: _PairQuery, request: Request, backend: Backend) -> Response:
    """Parts hold the cases, and two may each have one of this id."""
    wanted = GateCaseFilter(case_id=query.case_id)
    found = [
        (part, case) for part in gate.parts if (case := await _first_case(part.gate_id, wanted, backend))
    ]
    if not found:
        raise _not_read(gate, query)
    if len(found) > 1:
        return render(request, "pair_parts", gate=gate, case_id=query.case_id, found=found)
    kept = urlencode(query.model_dump(exclude_defaults=True))
    return RedirectResponse(f"/ui/gates/{found[0][0].gate_id}/pair?{kept}")


async def _first_case(gate_id: str, wanted: GateCaseFilter, backend: Backend) -> GateCase | None:
    page = await list_gate_cases(gate_id, wanted.model_copy(update={"limit": 1}), backend)
    return next(iter(page.items), None)


def _not_read(gate: Gate, query: _PairQuery) -> NotFound:
    return NotFound(f"gate {gate.id} has read no case {query.case_id!r}")
