"""Fills in the `${NAME}`s of an MCP server's `headers` and `env`."""

import os
import re

from sluicegate.core.causes import key_missing
from sluicegate.specs.mcp import McpServer
from sluicegate.specs.variables import VARIABLE
from sluicegate_worker.models.redaction import declare_secret


def with_variables(server: McpServer, label: str) -> McpServer:
    def value_of(found: re.Match[str]) -> str:
        value = os.environ.get(found[1], "").strip()
        if not value:
            raise key_missing(f"{label}: the variable {found[1]} is not set on the worker", found[1])
        if server.headers and not (value.isascii() and value.isprintable()):
            raise key_missing(f"{label}: the variable {found[1]} holds characters that no key has", found[1])
        return value

    def filled(texts: dict[str, str] | None) -> dict[str, str]:
        return {name: VARIABLE.sub(value_of, text) for name, text in (texts or {}).items()}

    declare_secret(server.variables)
    return server.model_copy(update={"headers": filled(server.headers), "env": filled(server.env)})
