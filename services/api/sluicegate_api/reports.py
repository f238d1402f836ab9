"""The route that gives gates as one report: Markdown, JUnit XML or a page that stands alone."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import Query, Response

from sluicegate.backend import Backend
from sluicegate.core.errors import NotFound
from sluicegate.gates.showing.cases import list_gate_cases
from sluicegate.resources import Change, Episode, Gate, GateCase
from sluicegate.runs.episodes import read_episode
from sluicegate.store.database import Session
from sluicegate.wording.cases import CaseStory, story_of
from sluicegate_api.dependencies import GateId, ReadyBackend, Wait, api_router
from sluicegate_api.exports import HTML, MARKDOWN, XML
from sluicegate_api.exports.junit import junit_report
from sluicegate_api.exports.markdown import markdown_report
from sluicegate_api.exports.reported import Reported
from sluicegate_api.routes.classes import regressions_of
from sluicegate_api.routes.gates import get_gate

router = api_router("gates")

_WORST_CASES = 20
_CASES_IN_A_PAGE = 500

ReportFormat = Annotated[Literal["html", "markdown", "junit"], Query(description="The kind of report.")]
OtherGates = Annotated[
    Sequence[str], Query(max_length=50, description="Further gates for the same report. Repeatable.")
]


@router.get(
    "/gates/{gate_id}/report",
    response_class=Response,
    responses={200: {"content": {MARKDOWN: {}, XML: {}, HTML: {}}}},
)
async def get_gate_report(
    gate_id: GateId,
    backend: ReadyBackend,
    format: ReportFormat = "markdown",
    wait: Wait = 0,
    also: OtherGates = (),
) -> Response:
    """Markdown for a pull request, JUnit XML that is green only for an approval, or one HTML file."""
    gates = []
    for each in dict.fromkeys([gate_id, *also]):
        gate = await get_gate(each, backend, wait if each == gate_id else 0)
        gates += [gate, *[await get_gate(part.gate_id, backend) for part in gate.parts]]
    if format == "html":
        from sluicegate_api.ui.report import html_report

        most = max(_WORST_CASES, _CASES_IN_A_PAGE // sum(not gate.parts for gate in gates))
        changed = [await _reported(backend, gate, ("worse", "errored", "better"), most) for gate in gates]
        return await html_report(backend, changed)
    worst = [await _reported(backend, gate, ("worse",), _WORST_CASES) for gate in gates]
    if format == "junit":
        return Response(junit_report(worst), media_type=XML)
    return Response(markdown_report(worst), media_type=MARKDOWN)


async def _reported(backend: Backend, gate: Gate, changes: Sequence[Change], most: int) -> Reported:
    cases: list[GateCase] = []
    async with backend.database.read() as session:
        for change in () if gate.parts else changes:
            if room := most - len(cases):
                page = await list_gate_cases(session, gate.id, change=change, cursor=None, limit=room)
                cases += page.items
        stories = [await _story(session, case) for case in cases]
    return Reported(gate, stories, await regressions_of(gate, backend))


async def _story(session: Session, case: GateCase) -> CaseStory:
    ids = case.baseline_episode_id, case.candidate_episode_id
    return story_of(case, *[await _episode(session, episode_id) for episode_id in ids])


async def _episode(session: Session, episode_id: str | None) -> Episode | None:
    with suppress(NotFound):  # A gate outlives its runs.
        return await read_episode(session, episode_id) if episode_id else None
    return None
