"""The API reference at /docs, from the OpenAPI document. Swagger's page would load from a CDN."""

import json
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from fastapi import Request, Response

from sluicegate.core.values import JsonObject
from sluicegate.resources import Problem
from sluicegate_api.access import has_keys
from sluicegate_api.ui.rendering import page_router, render

router = page_router()

_LIMITS = {
    "minimum": "≥ {}",
    "exclusiveMinimum": "> {}",
    "maximum": "≤ {}",
    "exclusiveMaximum": "< {}",
    "maxLength": "up to {} characters",
    "maxItems": "up to {} items",
    "maxProperties": "up to {} entries",
}


@dataclass(frozen=True, slots=True)
class _Field:
    name: str
    schema: JsonObject
    required: bool
    description: str

    @property
    def notes(self) -> list[str]:
        variants = [self.schema, *self.schema.get("anyOf", ())]
        limits = [
            wording.format(f"{variant[keyword]:,.16g}")
            for variant in variants
            for keyword, wording in _LIMITS.items()
            if keyword in variant
        ]
        default = self.schema.get("default")
        return limits if default in (None, "") else [f"default {json.dumps(default)}", *limits]


@dataclass(frozen=True, slots=True)
class _Route:
    method: str
    path: str
    operation: JsonObject

    def parameters(self, place: str) -> list[_Field]:
        return [
            _Field(each["name"], each["schema"], each.get("required", False), each.get("description", ""))
            for each in self.operation.get("parameters", ())
            if each["in"] == place
        ]


@router.get("/docs")
async def reference_page(request: Request) -> Response:
    document = request.app.openapi()
    groups: dict[str, list[_Route]] = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            groups[operation.get("tags", ["other"])[0]].append(_Route(method.upper(), path, operation))
    schemas = {"Problem": Problem.model_json_schema(), **document["components"]["schemas"]}
    return render(
        request,
        "reference",
        curl=partial(_curl, request),
        info=document["info"],
        groups=dict(sorted(groups.items(), key=lambda group: group[0] == "operations")),
        schemas={name: (schemas[name], _fields(schemas[name])) for name in sorted(schemas)},
    )


def _curl(request: Request, route: _Route, body: object) -> str:
    key = ' -H "Authorization: Bearer $SLUICEGATE_API_KEY"' if has_keys(request) else ""
    path = re.sub(r"\{(\w+)\}", lambda name: name[1].upper(), route.path)
    url = str(request.base_url).rstrip("/") + path
    return f"curl -X {route.method} {url}{key} -d {shlex.quote(json.dumps(body, indent=2))}"


def _fields(schema: JsonObject) -> list[_Field]:
    required = schema.get("required", ())
    fields = [
        _Field(name, field, name in required, field.get("description", ""))
        for name, field in schema.get("properties", {}).items()
    ]
    return sorted(fields, key=lambda field: not field.required)
