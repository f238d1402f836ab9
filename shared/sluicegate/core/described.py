"""Describes a model's fields by their docstrings, which are read only when a description is needed.

pydantic's `use_attribute_docstrings` reads them at import, which every command would pay for.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise

from pydantic import BaseModel, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema


class Described(BaseModel):
    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler, /
    ) -> JsonSchemaValue:
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for name, field in cls.model_fields.items():
            shown = properties.get(field.alias or name)
            if shown is not None and (text := field_docstring(cls, name)):
                shown.setdefault("description", text)
        return schema


def field_docstring(model: type, name: str) -> str | None:
    owner = next((each for each in model.__mro__ if name in inspect.get_annotations(each)), model)
    return _docstrings_in(owner.__module__).get((owner.__name__, name))


@cache
def _docstrings_in(module: str) -> dict[tuple[str, str], str]:
    """By the names of the class and the field."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except (KeyError, OSError, SyntaxError, TypeError):  # No file defines it, or the file has changed.
        return {}
    found = {}
    for model in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for statements in pairwise(model.body):
            match statements:
                case (
                    ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]),
                    ast.Expr(value=ast.Constant(value=str(text))),
                ):
                    found[model.name, name] = inspect.cleandoc(text)
    return found
