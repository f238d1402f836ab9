from fastapi import Request

from sluicegate.resources import EnvironmentInfo, Page
from sluicegate_api.dependencies import api_router

router = api_router("environments")


@router.get("/environments")
async def list_environments(request: Request) -> Page[EnvironmentInfo]:
    """What is installed, with the schemas of each one's options and actions."""
    installed = request.app.state.backend.registry.environments
    items = [
        EnvironmentInfo(
            name=name,
            version=environment.version,
            description=(environment.__doc__ or "").strip().partition("\n")[0],
            options=environment.Options.model_json_schema(),
            actions=[
                {"name": action.name, "description": action.description, "parameters": action.parameters}
                for action in environment.actions
            ],
        )
        for name, environment in installed.items()
    ]
    return Page(items=items, next_cursor=None)
