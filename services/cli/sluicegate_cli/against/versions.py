"""The spec and the config, as the revision and the working tree have them, and what both sides need."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from sluicegate.agents.app_identity.notes import Notes
from sluicegate.config import Config, load_config
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.records.documents import read_document
from sluicegate.settings import load_settings
from sluicegate.specs.app import CodeApp
from sluicegate_cli.against import apps, elsewhere, yardstick
from sluicegate_cli.against.comparison import Comparison
from sluicegate_cli.against.elsewhere import Remote
from sluicegate_cli.against.environments import tool_files
from sluicegate_cli.against.flags import AgainstFlags
from sluicegate_cli.against.git import FLAG, listed
from sluicegate_cli.against.ignored import IgnoredFiles
from sluicegate_cli.against.revision import Revision
from sluicegate_cli.requests.agent_flags import AgentFlags
from sluicegate_cli.requests.local_code import python_at
from sluicegate_cli.requests.specs import Draft
from sluicegate_cli.servers.folder import folder_of

_SPECS = (".yaml", ".yml", ".json")
SET_IN_THE_SPEC = "would apply to both sides, and hide a change of it; set it in the spec"


class Versions:
    """`old` is the revision's spec and `draft` the working tree's, which becomes the request."""

    def __init__(
        self, revision: Revision, draft: Draft, spec: Path | None, against: AgainstFlags, flags: AgentFlags
    ) -> None:
        self.comparison = Comparison(revision)
        self.revision, self.against, self.flags = revision, against, flags
        self.settings = load_settings()
        self.is_local = not os.environ.get("SLUICEGATE_URL") and folder_of(self.settings) is not None
        self.configs = self._read_configs()
        self._forget_own_output()
        self.draft, self.old_spec = draft, spec and self._earlier(spec)
        self.old = Draft.read(self.old_spec) if self.old_spec else deepcopy(draft)
        self.gates_files = self.names(spec, self.old_spec)
        if spec is not None and self.old_spec is None:
            self.comparison.note(
                f"{revision.name} has no {spec.name}, so its settings are the working tree's on both sides."
            )

    def known_files(self) -> set[str | None]:
        """Those whose changes are told by reading them."""
        old, new = (self.revision.placeless(json.dumps(config.plugins)) for config in self.configs)
        config = [self.settings.config] if self.is_local and old == new else []
        return {*self.gates_files, *self.names(*config, *tool_files(self.old), *tool_files(self.draft))}

    def require_same_code(self, old: Iterable[Remote], new: Iterable[Remote], readable: list[str]) -> None:
        addresses = {remote.address for remote in old}
        shared = [remote for remote in new if remote.address in addresses]
        self.comparison.note(
            *elsewhere.require_same_code(self.revision, shared, readable, self.against.external or ())
        )

    def equip(self, app: CodeApp) -> str | None:
        """Readies the copy for the baseline's app or server. Returns its Python, if it has its own."""
        revision, given = self.revision, self.against.baseline_interpreter
        python = python_at(given, field=apps.INTERPRETER_FLAG) if given else None
        apps.require_at_revision(revision, app)
        apps.require_same_pins(revision, app, has_own_python=python is not None)
        ignored = self.ignored_files(app)
        ignored.hand_over(Path(python).parents[1] if python else None)
        if shared := sorted({name.partition("/")[0] for name in ignored.data + ignored.linked}):
            self.comparison.note(
                f"Both sides have the working tree's ignored files, in {yardstick.some_of(shared)}. "
                "A change in how those are built isn't measured."
            )
        if ignored.linked:
            self.comparison.note(f"Too large to copy, so shared: {yardstick.some_of(ignored.linked)}.")
        return python

    def ignored_files(self, app: CodeApp) -> IgnoredFiles:
        not_for_apps = {Notes(self.settings).data_folder, self.revision.scratch.parent}
        return IgnoredFiles(self.revision, not_for_apps, is_command=app.command is not None)

    def require_same_endpoint(self, agent: JsonObject) -> None:
        endpoints = [config.endpoints.get(str(agent.get("endpoint"))) for config in self.configs]
        if len({each and (each.base_url, each.provider, each.via) for each in endpoints}) > 1:
            raise InvalidInput(
                f"the config's endpoint {agent['endpoint']!r} isn't where {self.revision.name} has it, so "
                "the baseline would get the candidate's model; keep it, and give the new one another name",
                field=FLAG,
            )

    def note_files(self, names: list[str]) -> None:
        self.comparison.note(f"Files that differ from {self.revision.name}'s: {yardstick.some_of(names)}.")

    def names(self, *paths: Path | None) -> list[str]:
        return [name for path in paths if path and (name := self.revision.name_of(path))]

    def _earlier(self, spec: Path) -> Path | None:
        """The spec at the revision. If it has been renamed, its old model and policy still count."""
        revision = self.revision
        if (moved := revision.moved(spec)) != spec and moved.is_file():
            return moved
        for name in sorted(revision.changed):
            if name.endswith(_SPECS) and not (revision.working / name).exists():
                with suppress(InvalidInput):
                    if isinstance(body := read_document(revision.copy / name), dict) and "agent" in body:
                        self.comparison.note(
                            f"The baseline is the agent of {name}, which the working tree no longer has."
                        )
                        return revision.copy / name
        return None

    def _forget_own_output(self) -> None:
        """Reports that earlier commands left in the working tree are no change."""
        revision = self.revision
        tracked = set(listed(revision.working, "ls-files"))
        revision.changed.difference_update(
            name
            for name in self.names(*Notes(self.settings).own_files())
            if name not in tracked and not (revision.copy / name).exists()
        )

    def _read_configs(self) -> tuple[Config, Config]:
        """The revision's and the working tree's."""
        path = self.settings.config if self.is_local else None
        old = path and self.revision.moved(path.absolute())
        return load_config(old if old and old.is_file() else path), load_config(path)
