"""Adds the resources' routes to the application: all of them, or those that a request needs."""

from importlib import import_module

from fastapi import APIRouter, FastAPI
from starlette.routing import Match

from sluicegate_api.access.guard import BEARER_SCHEME

_RESOURCES = (
    "runs",
    "episodes",
    "gates",
    "reports",
    "reviews",
    "classes",
    "requests",
    "suites",
    "images",
    "deployments",
    "hooks",
    "environments",
    "operations",
)
"""The modules of `routes`, in the order of the OpenAPI document."""
_ELSEWHERE = {"reports": "sluicegate_api.reports"}
"""It uses the pages, which in turn use `routes`."""


class Routes:
    """Importing a resource's routes takes longer than a one-shot command's request."""

    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._added: dict[str, APIRouter] = {}

    def add_all(self) -> None:
        for name in _RESOURCES:
            self._add(name)

    def add_for(self, method: str, path: str) -> None:
        """Most routes are in the module that their path begins with."""
        scope = {"type": "http", "method": method, "path": path}
        for name in sorted(_RESOURCES, key=lambda name: not path.startswith(f"/{name}")):
            if any(route.matches(scope)[0] is Match.FULL for route in self._add(name).routes):
                return

    def _add(self, name: str) -> APIRouter:
        if name not in self._added:
            self._added[name] = import_module(_ELSEWHERE.get(name, f"sluicegate_api.routes.{name}")).router
            scheme = [] if name == "hooks" else [BEARER_SCHEME]  # A hook's key is in its body.
            self._app.include_router(self._added[name], dependencies=scheme)
        return self._added[name]
