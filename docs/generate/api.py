"""The table of the API's routes."""

from functools import cache

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from docs.generate.table import Table, code, described, picked
from sluicegate import Client
from sluicegate_api.routes.operations import probes
from sluicegate_api.routing import Routes

_PAGING = ("limit", "cursor")


def routes(*, only: str = "") -> Table:
    """`only` lists tags of the OpenAPI document, such as `runs,episodes`."""
    operations = [
        (f"{method.upper()} {path}", operation)
        for path, methods in _application().openapi()["paths"].items()
        for method, operation in methods.items()
    ]
    tags = [operation["tags"][0] for _, operation in operations]
    rows = []
    for tag in picked(only, tags) or dict.fromkeys(tags):
        for route, operation in operations:
            if operation["tags"][0] == tag:
                text = described(route, operation.get("description"))
                query = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
                if query := [name for name in query if name not in _PAGING]:
                    text += f" Query: {code(query)}."
                method = operation["operationId"]
                rows.append((f"`{route}`", f"`{method}`" if hasattr(Client, method) else "", text))
    return Table(("Route", "In Python", "What it does"), rows)


def body_types() -> list[object]:
    bodies = (getattr(route, "body_field", None) for route in iter_route_contexts(_application().routes))
    return [body.field_info.annotation for body in bodies if body is not None]


@cache
def _application() -> FastAPI:
    app = FastAPI(generate_unique_id_function=lambda route: route.name)
    Routes(app).add_all()
    app.include_router(probes)
    return app
