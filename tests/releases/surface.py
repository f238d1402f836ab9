"""What programs can rely on, as flat sets of facts. A later release must keep each of them."""

import inspect

import typer.main

import sluicegate
from sluicegate.config import Config
from sluicegate.settings import Settings
from sluicegate_cli.parsing.app import COMMANDS, load_command

_SCHEMA_PREFIX = "#/components/schemas/"


def program_facts():
    settings = {f"SLUICEGATE_{name.upper()}" for name in Settings.model_fields}
    config = {f"config {name}" for name in Config.model_fields}
    commands = {f"sluicegate {name}": typer.main.get_command(load_command(name)) for name in COMMANDS}
    flags = {fact for path, command in commands.items() for fact in _command_facts(command, path)}
    return settings | config | flags | set(_python_facts())


def _python_facts():
    for name in sluicegate.__all__:
        exported = getattr(sluicegate, name)
        yield from _arguments(name, exported)
        ours = [base for base in getattr(exported, "__mro__", ()) if base.__module__.startswith("sluicegate")]
        for member in {
            member for base in ours for member in vars(base) if not member.startswith(("_", "model_"))
        }:
            yield from _arguments(f"{name}.{member}", getattr(exported, member, None))


def _arguments(name, value):
    yield name
    if inspect.isroutine(value) or (inspect.isclass(value) and not issubclass(value, Exception | str)):
        for position, parameter in enumerate(inspect.signature(value).parameters.values()):
            place = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{position}:"
            yield f"{name}({place}{parameter.name})"


def _command_facts(command, path):
    yield path
    for parameter in command.params:
        yield from (f"{path} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
    for name, below in getattr(command, "commands", {}).items():
        yield from _command_facts(below, f"{path} {name}")


def http_facts(document):
    """What an OpenAPI document offers, and what it demands of callers."""
    offered, demanded = set(), set()

    def walk(schema, path, sent, within=()):
        if reference := schema.get("$ref"):
            if reference not in within and reference.startswith(_SCHEMA_PREFIX):
                named = document["components"]["schemas"][reference.removeprefix(_SCHEMA_PREFIX)]
                walk(named, path, sent, (*within, reference))
            return
        offered.add(path)
        offered.add(path := path + _kind_of(schema))
        if "type" in schema:
            offered.add(f"{path}: {schema['type']}")
            if not sent:  # a reply of a new type breaks a reader, just as a new demand breaks a sender
                demanded.add(f"{path}: {schema['type']}")
        offered.update(f"{path} = {value}" for value in schema.get("enum", ()))
        (demanded if sent else offered).update(
            f"{path}.{name} is required" for name in schema.get("required", ())
        )
        for name, inner in schema.get("properties", {}).items():
            walk(inner, f"{path}.{name}", sent, within)
        for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
            walk(inner, path, sent, within)
        for inner in (schema.get("items"), schema.get("additionalProperties")):
            if isinstance(inner, dict):
                walk(inner, f"{path}.*", sent, within)

    for name, operation in _operations(document).items():
        for schema, path, sent in _schemas_of(operation, name):
            walk(schema, path, sent)
    return offered, demanded


def _kind_of(schema):
    """What a new kind of scorer demands is nothing to the old kinds."""
    kind = schema.get("properties", {}).get("type", {}).get("const")
    return f"<{kind}>" if kind else ""


def _operations(document):
    return {
        f"{method.upper()} {path}": each
        for path in document["paths"]
        for method, each in document["paths"][path].items()
    }


def _schemas_of(operation, name):
    parameters = operation.get("parameters", ())
    properties = {each["name"]: each["schema"] for each in parameters}
    required = [each["name"] for each in parameters if each.get("required")]
    yield {"properties": properties, "required": required}, f"{name} parameters", True
    for content in operation.get("requestBody", {}).get("content", {}).values():
        yield content.get("schema", {}), f"{name} body", True
    for status, response in operation["responses"].items():
        for media_type, content in response.get("content", {}).items():
            yield content.get("schema", {}), f"{name} {status} {media_type}", False


def broken_by(new_document, old_document):
    (offered, demanded), (still_offered, now_demanded) = http_facts(old_document), http_facts(new_document)
    # A new demand is harmless inside something that old programs never send or read.
    added = {fact for fact in now_demanded - demanded if _holder(fact) in offered}
    return sorted((offered - still_offered) | added)


def _holder(fact):
    return fact.rpartition(".")[0] if fact.endswith(" is required") else fact.rpartition(": ")[0]
