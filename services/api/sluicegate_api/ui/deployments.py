"""A deployment's page: what is in service, its drift, its scores over time and its history."""

from fastapi import Request, Response

from sluicegate.wording import deployments as deployment_wording
from sluicegate_api.dependencies import ReadyBackend
from sluicegate_api.routes import deployments
from sluicegate_api.ui.history import checks_of, scores_of
from sluicegate_api.ui.rendering import page_router, render
from sluicegate_api.ui.steps import differences

router = page_router()


@router.get("/ui/deployments/{name}")
async def deployment_page(name: str, request: Request, backend: ReadyBackend) -> Response:
    deployment = await deployments.get_deployment(name, backend)
    agents = [{}, *(change.agent for change in deployment.history)]
    history = [
        (change, list(differences(before, change.agent)))
        for change, before in zip(deployment.history, agents, strict=False)
    ]
    async with backend.database.read() as session:
        scores, checks = await scores_of(session, deployment), await checks_of(session, deployment)
    return render(
        request,
        "deployment",
        deployment=deployment,
        history=history[::-1],
        scores=scores,
        checks=checks,
        deployment_wording=deployment_wording,
    )
