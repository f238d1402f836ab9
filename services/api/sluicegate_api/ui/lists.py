"""The lists of gates, runs, suites and deployments, and the pages of one suite or deployment."""

from fastapi import Request, Response

from sluicegate_api.dependencies import Paging, ReadyBackend, SubmittedFilter
from sluicegate_api.routes import deployments, gates, runs, suites
from sluicegate_api.ui.history import series_of, trials_of
from sluicegate_api.ui.rendering import ROWS, page_router, query_of, render
from sluicegate_api.ui.steps import differences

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


@router.get("/ui/suites/{reference}")
async def suite_page(reference: str, request: Request, backend: ReadyBackend) -> Response:
    suite = await suites.get_suite(reference, backend)
    exact = f"{suite.name}@{suite.version}"
    page = await suites.list_suite_cases(exact, query_of(request, Paging, limit=ROWS), backend)
    return render(request, "suite", suite=suite, reference=exact, page=page)


@router.get("/ui/deployments")
async def deployments_page(request: Request, backend: ReadyBackend) -> Response:
    page = await deployments.list_deployments(query_of(request, Paging, limit=ROWS), backend)
    return render(request, "deployments", page=page)


@router.get("/ui/deployments/{name}")
async def deployment_page(name: str, request: Request, backend: ReadyBackend) -> Response:
    deployment = await deployments.get_deployment(name, backend)
    agents = [{}, *(change.agent for change in deployment.history)]
    history = [
        (change, list(differences(before, change.agent)))
        for change, before in zip(deployment.history, agents, strict=False)
    ]
    async with backend.database.read() as session:
        trials = await trials_of(session, deployment)
    return render(
        request,
        "deployment",
        deployment=deployment,
        history=history[::-1],
        trials=trials,
        series=series_of(trials),
    )
