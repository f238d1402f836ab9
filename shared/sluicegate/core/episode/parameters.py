"""Whether the parameters of an action are a schema that a model can be offered."""

import json
from functools import lru_cache


def parameters_problem(parameters: object) -> str | None:
    """It goes on from "the parameters"."""
    if not isinstance(parameters, dict) or parameters.get("type") != "object":
        return 'must be a JSON Schema with "type": "object"'
    return _schema_problem(json.dumps(parameters, default=repr))


@lru_cache(maxsize=256)  # Cases often repeat their tools, and a check takes milliseconds.
def _schema_problem(text: str) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError  # Slow to import, and seldom needed.
    from jsonschema.validators import validator_for

    schema = json.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        return "are no JSON Schema: $schema must be text"
    try:
        validator_for(schema, default=Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return f"are no JSON Schema: {error.json_path}: {error.message}"
    except RecursionError:
        return "are nested too deeply"
    return None
