"""The schemas that a model is given for a server's actions."""

import json
from enum import StrEnum
from typing import Annotated, Any, Literal

import aiohttp
import jsonschema
from pydantic import BaseModel, Field, RootModel

from sluicegate_worker.environments.openenv.schemas import portable_schema


class Colour(StrEnum):
    RED = "red"
    BLUE = "blue"


class Tree(BaseModel):
    children: list["Tree"] = []


class Paint(BaseModel):
    kind: Literal["paint"]
    colour: Colour
    title: str = Field(pattern=r"\d+", max_length=100_000)
    at: tuple[int, str] | None = None
    tree: Tree | None = None
    anything: Any = None


class Rest(BaseModel):
    kind: Literal["rest"]


AWKWARD = RootModel[Annotated[Paint | Rest, Field(discriminator="kind")]].model_json_schema()


def test_an_awkward_schema_becomes_one_plain_object_that_allows_the_same_actions():
    schema = portable_schema(AWKWARD)

    assert schema.keys() == {"type", "properties", "required"}
    assert schema["required"] == ["kind"]
    assert schema["properties"]["colour"] == {"type": "string", "enum": ["red", "blue"]}
    assert schema["properties"]["title"] == {
        "type": "string",
        "description": r'(pattern: "\\d+") (maxLength: 100000)',
    }
    for keyword in ("$ref", "$defs", "oneOf", "const", "prefixItems", "default"):
        assert f'"{keyword}"' not in json.dumps(schema)
    tree = Tree(children=[Tree(children=[Tree()])])
    paint = Paint(kind="paint", colour="red", title="1", at=(1, "a"), tree=tree, anything=[1])
    jsonschema.validate(paint.model_dump(mode="json"), schema)
    jsonschema.validate({"kind": "rest"}, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"kind": "dance"})


def test_references_that_multiply_or_lead_nowhere_stay_small():
    levels = {
        str(n): {"properties": {key: {"$ref": f"#/$defs/{n + 1}"} for key in "abcdefgh"}} for n in range(30)
    }
    schema = {"$defs": levels, "properties": {"x": {"$ref": "#/$defs/0"}, "y": {"$ref": "other.json"}}}
    text = json.dumps(portable_schema(schema))
    assert len(text) < 300_000
    assert "$ref" not in text


async def test_llama_cpp_accepts_the_result(llama_url):
    body = {
        "messages": [{"role": "user", "content": "Act."}],
        "max_tokens": 4,
        "response_format": {"type": "json_schema", "json_schema": {"schema": portable_schema(AWKWARD)}},
    }
    async with (
        aiohttp.ClientSession() as http,
        http.post(f"{llama_url}/chat/completions", json=body) as reply,
    ):
        assert reply.status == 200, await reply.text()
        assert (await reply.json())["choices"][0]["finish_reason"] == "length"
