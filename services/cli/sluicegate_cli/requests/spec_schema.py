"""The JSON Schema of a spec file: a request, in which files and code may stand for what they hold."""

from pydantic.json_schema import models_json_schema

from sluicegate.core.values import JsonObject
from sluicegate.files.options import ImportOptions
from sluicegate.specs.app import CodeApp
from sluicegate.specs.requests import GateSpec, RunSpec

_TEXT: JsonObject = {"type": "string"}
_FILLED_IN = {"Agent": ("app_identity",), "CodeApp": ("active_python", "checkout")}


def spec_schema() -> JsonObject:
    """It serves `run` and `gate` alike. Nothing is required, as a flag can supply it."""
    _, schema = models_json_schema(
        [(each, "validation") for each in (GateSpec, RunSpec, CodeApp, ImportOptions)]
    )
    models = schema["$defs"]
    fields = models.pop("RunSpec")["properties"] | models.pop("GateSpec")["properties"]
    for model, names in _FILLED_IN.items():
        for name in names:
            del models[model]["properties"][name]

    options = models["ImportOptions"]
    with_options = options | {"properties": {"file": _TEXT, **options["properties"]}, "required": ["file"]}
    models["CaseFile"] = {"anyOf": [_TEXT, with_options]}
    for holder in (fields, models["PartSpec"]["properties"]):
        _also(holder, "cases", _named("CaseFile"), {"type": "array", "items": _named("CaseFile")})
    _also(models["Agent"]["properties"], "app", _TEXT, _named("CodeApp"))
    _also(models["Agent"]["properties"], "logged", _TEXT)
    _also(models["ResultsSide"]["properties"], "results", _TEXT)
    for side in (fields["baseline"], fields["candidate"]):
        side["anyOf"] = side.pop("oneOf")
    fields["candidates"] = {
        "description": "Several candidates, in place of `candidate`. Each gets a gate.",
        "type": "array",
        "items": {"$ref": "#/properties/candidate"},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "sluicegate spec",
        "type": "object",
        "properties": fields,
        "additionalProperties": False,
        "$defs": models,
    }


def _also(fields: JsonObject, name: str, *forms: JsonObject) -> None:
    fields[name] = {"description": fields[name].pop("description", ""), "anyOf": [fields[name], *forms]}


def _named(model: str) -> JsonObject:
    return {"$ref": f"#/$defs/{model}"}
