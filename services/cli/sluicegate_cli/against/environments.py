"""What the agent is shown and acts through. The baseline gets the revision's, or the gate is refused."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from sluicegate.config import Config
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.records.documents import read_document
from sluicegate_cli.against.mcp_servers import Server, servers_in
from sluicegate_cli.against.revision import Revision
from sluicegate_cli.parsing.options import json_pairs
from sluicegate_cli.requests.flags import CaseFlags
from sluicegate_cli.requests.parts import parts_in
from sluicegate_cli.requests.specs import Draft, beside

TWO_RUNS = (
    "play each version with `sluicegate run` in a checkout of its own, leaving out the spec's `policy`; save "
    "each with `sluicegate runs export --tags`; and gate the two files with --baseline and --candidate, "
    "under that policy"
)
_SHOWN = ("template", "tools", "send_columns", "user")
_FOR_ANY_FORM = (None, "auto", "contains", "phrase")
"""Matches that find an answer within a longer reply."""


@dataclass(frozen=True, slots=True)
class Setting:
    """One part's environment, with what its files and the config say."""

    plugin: str | None
    """Its name, unless it is built in."""
    scoring: JsonObject
    """The options that reach the agent and decide its score at once: a plugin's, and a server's `url`."""
    shown: JsonObject
    servers: list[Server]
    reading: JsonObject = field(default_factory=dict)
    """The options that find the answer in a reply, and mark it."""


@dataclass(frozen=True, slots=True)
class PartSettings:
    name: str | None
    old: Setting
    new: Setting

    def baseline_options(self) -> JsonObject:
        """Apart from MCP servers. A simulated user that only one side has is part of the cases."""
        old, new = self.old.shown, self.new.shown
        names = [name for name in _SHOWN if old.get(name) != new.get(name)]
        return {name: old.get(name) for name in names if name != "user" or (name in old and name in new)}


def settings_by_part(
    revision: Revision, drafts: tuple[Draft, Draft], configs: tuple[Config, Config], flags: CaseFlags
) -> list[PartSettings]:
    """`drafts` and `configs` are the revision's and the working tree's."""
    old = _settings(revision, drafts[0], configs[0], flags, revision.moved)
    new = _settings(revision, drafts[1], configs[1], flags, lambda path: path)
    gone = [setting for part, setting in old.items() if part not in new]
    edited = [setting for setting in gone if setting not in new.values()]
    parts = []
    for part, setting in new.items():
        earlier = [old[part]] if part in old else [setting] if setting in gone or not edited else edited
        if any(each != earlier[0] for each in earlier):
            raise InvalidInput(
                f"nothing tells which of {revision.name}'s parts this was; rename it in a change of its own",
                field=f"parts.{part}" if part else "parts",
            )
        _require_same_scoring(revision, earlier[0], setting)
        parts.append(PartSettings(part, earlier[0], setting))
    return parts


def without_options(draft: Draft, names: set[str]) -> Draft:
    """What is left of it is the same for both sides."""
    body = deepcopy(draft.body)
    for holder in (body, *parts_in(body)):
        for name in names:
            _object(_environment(holder).get("options")).pop(name, None)
    return Draft(body, draft.folder)


def tool_files(draft: Draft) -> list[Path]:
    options = (_object(_environment(holder).get("options")) for holder in (draft.body, *parts_in(draft.body)))
    return [draft.folder / each["tools"] for each in options if isinstance(each.get("tools"), str)]


def _require_same_scoring(revision: Revision, old: Setting, new: Setting) -> None:
    names = [name for name in old.scoring | new.scoring if old.scoring.get(name) != new.scoring.get(name)]
    if old.plugin != new.plugin or names:
        raise InvalidInput(
            f"differs from {revision.name}'s. It sets the task and scores it too, so both sides must have "
            f"the same, and the change can't be measured; {TWO_RUNS}",
            field=f"environment.options.{names[0]}" if old.plugin == new.plugin else "environment",
        )


def require_readable_baseline(revision: Revision, part: PartSettings, *, is_other_agent: bool) -> None:
    """A baseline that was never asked for the new form would score 0, and flatter any candidate."""
    old, new = part.old, part.new
    names = [name for name in new.reading if old.reading.get(name) != new.reading[name]]
    if new.reading.get("match") in _FOR_ANY_FORM:
        names = [name for name in names if name != "match"]
    if names and (is_other_agent or old.shown.get("template") != new.shown.get("template")):
        changed = "agent" if is_other_agent else "`template`"
        raise InvalidInput(
            f"differs from {revision.name}'s, and so does the {changed}, so it may find no answer in the "
            f"baseline's replies; first let it read both forms, in a change of its own, or {TWO_RUNS}",
            field=f"environment.options.{names[0]}",
        )


def _settings(
    revision: Revision, draft: Draft, config: Config, flags: CaseFlags, located: Callable[[Path], Path]
) -> dict[str | None, Setting]:
    """By part. The server says what is wrong with a spec of another shape."""
    from sluicegate.envs.catalog import BUILT_IN

    flagged, parts = json_pairs(flags.option, "--option"), _object(draft.body.get("parts"))
    whole = _environment(draft.body)
    if flags.environment and flags.environment != whole.get("name"):
        whole = {"name": flags.environment}
    found: dict[str | None, Setting] = {}
    for part in list[str | None](parts) or [None]:
        own = _environment(_object(parts[part])) if part is not None else {}
        environment, laid_over = (own, {}) if own else (whole, flagged)
        given = _object(environment.get("options")) | laid_over
        options = {option: value for option, value in given.items() if value is not None}
        if isinstance(name := environment.get("name"), str) and name not in BUILT_IN:
            found[part] = Setting(name, {k: v for k, v in options.items() if k != "match"}, {}, [])
            continue
        folders = {option: Path() if option in laid_over else draft.folder for option in ("tools", "mcp")}
        if isinstance(file := options.get("tools"), str):
            path = located(beside(folders["tools"], file))
            options["tools"] = read_document(path) if path.is_file() else None
        found[part] = Setting(
            plugin=None,
            scoring={"url": options["url"]} if "url" in options else {},
            shown={option: options[option] for option in _SHOWN if option in options},
            servers=servers_in(revision, options.get("mcp"), folders["mcp"], config),
            reading={option: options.get(option) for option in ("extract", "field", "match")},
        )
    return found


def _environment(spec: JsonObject) -> JsonObject:
    given = spec.get("environment")
    return {"name": given} if isinstance(given, str) else _object(given)


def _object(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}
