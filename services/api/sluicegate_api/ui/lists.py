"""The lists of gates, runs, suites and deployments."""

from fastapi import Request, Response

from sluicegate_api.dependencies import Paging, ReadyBackend, SubmittedFilter
from sluicegate_api.routes import deployments, gates, runs, suites
from sluicegate_api.ui.rendering import ROWS, page_router, query_of, render

router = page_router()


@router.get("/ui")
@router.get("/ui/gates")
async def gates_page(request: Request, backend: ReadyBackend) -> Response:
    page = await gates.list_gates(query_of(request, gates.GateFilter, limit=ROWS), backend)
    return render(request, "gates", page=page)


@router.get("/ui/runs")
async def runs_page(request: Request, backend: ReadyBackend) -> Response:
    page = await runs.list_runs(query_of(request, SubmittedFilter, limit=ROWS), backend)
    return render(request, "runs", page=page)


@router.get("/ui/suites")
async def suites_page(request: Request, backend: ReadyBackend) -> Response:
    page = await suites.list_suites(query_of(request, suites.SuiteFilter, limit=ROWS), backend)
    return render(request, "suites", page=page)


@router.get("/ui/deployments")
async def deployments_page(request: Request, backend: ReadyBackend) -> Response:
    page = await deployments.list_deployments(query_of(request, Paging, limit=ROWS), backend)
    return render(request, "deployments", page=page)
