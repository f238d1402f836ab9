"""What an agent is shown of an MCP tool's result."""

from contextlib import suppress
from typing import Any

import orjson
from mcp import types

from sluicegate.core.text.json_text import as_text, same_json
from sluicegate.core.values import clean_json


def observation_of(result: types.CallToolResult) -> Any:
    texts = [_text_of(block) for block in result.content]
    text, structured = "\n".join(texts), clean_json(result.structured_content)
    if structured is None or (text and _is_told(structured, texts)):
        return clean_json(text)
    return clean_json(f"{text}\n{as_text(structured)}") if text else structured


def _text_of(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return str(block.uri) if isinstance(block, types.ResourceLink) else f"[{block.type} left out]"


def _is_told(structured: Any, texts: list[str]) -> bool:
    """Servers should repeat it as text. The Python ones wrap what is no object as `{"result": …}`."""
    values = [_as_json(text) for text in texts]
    told = [*texts, *values, texts, values]
    return any(same_json(structured, each) or same_json(structured, {"result": each}) for each in told)


def _as_json(text: str) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    return text
