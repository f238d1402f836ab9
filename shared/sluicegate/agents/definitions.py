"""Apps and MCP servers by name: from the operator's config, or as a command wrote them into the data folder.

Requests and stored specs hold only the name, so nobody who can't write to either place can have code run.
"""

import hashlib
import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import ValidationError

from sluicegate.config import Config
from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.values import Spec
from sluicegate.settings import Settings
from sluicegate.specs.app import App, CodeApp, UrlApp
from sluicegate.specs.mcp import McpServer

Section = Literal["apps", "mcp_servers"]
Defined = TypeVar("Defined", bound=Spec)

_DIGEST_LENGTH = 12
_WRITTEN_NAME = re.compile(rf"([A-Za-z0-9][A-Za-z0-9_.-]*)\.[0-9a-f]{{{_DIGEST_LENGTH}}}")


class Definitions:
    """Look-ups raise `InvalidInput`, with `field` as the place that gave the name."""

    def __init__(self, settings: Settings, config: Config) -> None:
        self._config = config
        is_shared = settings.database_url or settings.redis_url
        self._data_dir = None if is_shared else settings.data_dir.expanduser().absolute()

    def app(self, name: str | UrlApp, *, field: str | None = None) -> App:
        if isinstance(name, UrlApp):
            return name
        apps = self._config.apps
        return self._written("apps", name, CodeApp, apps) or _configured("app", name, apps, field)

    def mcp_server(self, name: str, *, field: str | None = None) -> McpServer:
        servers = self._config.mcp_servers
        written = self._written("mcp_servers", name, McpServer, servers)
        return written or _configured("MCP server", name, servers, field)

    def _written(
        self, section: Section, name: str, model: type[Defined], configured: Mapping[str, object]
    ) -> Defined | None:
        if name in configured or self._data_dir is None or not _WRITTEN_NAME.fullmatch(name):
            return None
        path = _path(self._data_dir, section, name)
        try:
            return model.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError):
            raise InvalidInput(f"{path} can't be read; give the command that defined it again") from None


def write_definition(data_dir: Path, section: Section, label: str, definition: Spec) -> str:
    """Returns its name, which ends in a digest: what a stored run names never changes under it."""
    text = definition.model_dump_json(exclude_defaults=True)
    stem = re.sub(r"[^A-Za-z0-9_.]+", "-", label)[-80:].strip("-_.") or "local"
    name = f"{stem}.{hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]}"
    path = _path(data_dir, section, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")  # A worker may be reading the file.
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
    return name


def _path(data_dir: Path, section: Section, name: str) -> Path:
    return data_dir / section / f"{name}.json"


def _configured(kind: str, name: str, configured: Mapping[str, Defined], field: str | None) -> Defined:
    if name not in configured:
        raise InvalidInput(unknown_name(kind, name, configured), field=field)
    return configured[name]
