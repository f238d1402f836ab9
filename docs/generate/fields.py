"""Tables of a model's fields, and of the settings."""

from collections.abc import Iterator
from functools import cache
from pkgutil import resolve_name

from docs.generate.kinds import kind_of, literal
from docs.generate.models import Field, Model, fields_of, written_models
from docs.generate.table import BadBlock, Table, described, picked
from sluicegate.core.described import field_docstring
from sluicegate.core.errors import unknown_name
from sluicegate.core.values import JsonObject
from sluicegate.settings import Settings


def fields(*models: str, only: str = "", without: str = "", expand: str = "", prefix: str = "") -> Table:
    """The fields of these models, each once. A model that users only read is named as `module:Class`.

    `only` lists the fields to show, in order. `without` lists those to leave out, or a base class for all of
    its fields. The fields in `expand` are followed by their own, as `limits.concurrency`.
    """
    chosen = _chosen([field for name in models for field in fields_of(_model(name))], only, without)
    rows = list(_with_inner(chosen, picked(expand, [field.spelling for field in chosen]), prefix))
    if all(":" in name for name in models):
        return Table(("Field", "Meaning"), [(f"`{name}`", _description(field)) for name, field in rows])
    return Table(
        ("Field", "Takes", "Default", "Meaning"),
        [(f"`{name}`", _kind(field), _default(field), _description(field)) for name, field in rows],
        covers=frozenset(field.key for _, field in rows),
    )


def settings(*, only: str = "", without: str = "") -> Table:
    """The `SLUICEGATE_*` variables. `only` and `without` take the names of their fields."""
    chosen = _chosen(fields_of(Settings), only, without)
    prefix = Settings.model_config["env_prefix"]
    return Table(
        ("Variable", "Default", "Meaning"),
        [(f"`{prefix}{field.name.upper()}`", _default(field), _description(field)) for field in chosen],
        covers=frozenset(field.key for field in chosen),
    )


def _model(name: str) -> Model:
    if ":" in name:
        model: Model = resolve_name(name)
        return model
    if name not in written_models():
        raise BadBlock(unknown_name("model", name, written_models()))
    return written_models()[name]


def _chosen(every: list[Field], only: str, without: str) -> list[Field]:
    every = list({field.key: field for field in every}.values())
    names = [field.spelling for field in every]
    if only:
        return [field for name in picked(only, names) for field in every if field.spelling == name]
    left_out = picked(without, names + [field.owner.__name__ for field in every])
    kept = [field for field in every if not {field.spelling, field.owner.__name__} & set(left_out)]
    return sorted(kept, key=lambda field: not field.model.model_fields[field.name].is_required())


def _with_inner(chosen: list[Field], expanded: list[str], prefix: str) -> Iterator[tuple[str, Field]]:
    for field in chosen:
        yield prefix + field.spelling, field
        if field.spelling in expanded:
            for inner in (inner for model in field.models for inner in fields_of(model)):
                yield f"{prefix}{field.spelling}.{inner.spelling}", inner


@cache
def _schema(model: Model) -> JsonObject:
    return model.model_json_schema()


def _property(field: Field) -> JsonObject:
    return dict(_schema(field.model)["properties"][field.spelling])


def _kind(field: Field) -> str:
    return kind_of(_property(field), _schema(field.model).get("$defs", {}))


def _default(field: Field) -> str:
    if field.model.model_fields[field.name].is_required():
        return "required"
    default = _property(field).get("default")
    return "" if default in (None, "", [], {}) else literal(default)


def _description(field: Field) -> str:
    given = field.model.model_fields[field.name].description
    return described(field.key, given or field_docstring(field.model, field.name))
