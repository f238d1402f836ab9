"""Refuses a change to a plugin environment. It scores the episodes, so both sides play the working tree's."""

import inspect
import json
import re
from collections.abc import Sequence
from pathlib import Path

from sluicegate.agents.app_identity.imports import imported_modules
from sluicegate.agents.app_identity.listing import files_in
from sluicegate.config import Config
from sluicegate.core.errors import InvalidInput
from sluicegate_cli.against import yardstick
from sluicegate_cli.against.environments import TWO_RUNS, Setting
from sluicegate_cli.against.git import FLAG
from sluicegate_cli.against.revision import Revision

_FINDS_CODE = re.compile(
    r"\b(import_module|__import__|spec_from_file_location|iter_modules|walk_packages|entry_points|runpy"
    r"|subprocess|popen|os\.system|exec)\b"
)


def require_same_plugin(revision: Revision, setting: Setting, config: Config, changed: Sequence[str]) -> None:
    """Nothing tells which data a program reads, so only Python files that it can't reach may differ."""
    reached = _code_of(revision, setting, config) if changed else None
    used = [
        name
        for name in changed
        if reached is None or not name.endswith(".py") or name in reached or _is_gone(revision, name)
    ]
    if used:
        raise InvalidInput(
            f"the plugin environment may use files that differ from {revision.name}'s "
            f"({yardstick.some_of(used)}). It scores the episodes too, so both sides would get the new ones, "
            f"and the change can't be measured; {TWO_RUNS}",
            field=FLAG,
        )


def _code_of(revision: Revision, setting: Setting, config: Config) -> set[str | None] | None:
    """The repository's Python files that it may run. `None` if that could be any."""
    from sluicegate.registry import load_registry

    plugin = load_registry(config).environments.get(setting.plugin or "")
    if plugin is None or (file := inspect.getsourcefile(plugin)) is None:
        return None
    # An installed package may be a copy of the repository's, and an option may name a module.
    words = {*plugin.__module__.split("."), *re.findall(r"\w+", json.dumps(setting.scoring, default=str))}
    own = [*files_in(revision.working, "*.py")]
    reached, starts = set[Path](), {Path(file)}
    while starts:
        reached = imported_modules(reached | starts, revision.working)
        text = "\n".join(path.read_text(errors="replace") for path in reached)
        if _FINDS_CODE.search(text):
            return None
        words |= set(re.findall(r"(\w+)\.py\b", text))
        starts = {path for path in own if _module_name(path) in words} - reached
    return {revision.name_of(path) for path in reached}


def _module_name(path: Path) -> str:
    return path.parent.name if path.stem == "__init__" else path.stem


def _is_gone(revision: Revision, name: str) -> bool:
    """An import of it no longer leads to it."""
    return not (revision.working / name).exists()
