"""A suite's page: what this version changed, the runs that used it, and its cases."""

from fastapi import Request, Response

from sluicegate.wording import suites as suite_wording
from sluicegate_api.dependencies import Paging, ReadyBackend
from sluicegate_api.routes import suites
from sluicegate_api.ui.rendering import ROWS, page_router, query_of, render
from sluicegate_api.ui.steps import differences

router = page_router()

_RUNS = 10


@router.get("/ui/suites/{reference}")
async def suite_page(reference: str, request: Request, backend: ReadyBackend) -> Response:
    suite = await suites.get_suite(reference, backend)
    exact = f"{suite.name}@{suite.version}"
    paging = query_of(request, Paging, limit=ROWS)
    runs_after = request.query_params.get("runs_after") or None
    return render(
        request,
        "suite",
        suite=suite,
        reference=exact,
        latest=(await suites.get_suite(suite.name, backend)).version,
        page=await suites.list_suite_cases(exact, paging, backend),
        changes=None if paging.cursor else await suites.get_suite_changes(exact, backend),
        runs=await suites.list_suite_runs(
            exact, query_of(request, Paging, cursor=runs_after, limit=_RUNS), backend
        ),
        suite_wording=suite_wording,
        differences=differences,
    )
