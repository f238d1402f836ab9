"""An app that is code, defined once in the working tree and once in the revision's copy."""

import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from sluicegate.agents.app_identity.identity import definition_digest, main_file_of
from sluicegate.core.errors import InvalidInput
from sluicegate.specs.app import Checkout, CodeApp
from sluicegate.specs.variables import VARIABLE
from sluicegate_cli.against import pins
from sluicegate_cli.against.git import FLAG, code_has, working_trees
from sluicegate_cli.against.revision import Revision

INTERPRETER_FLAG = "--baseline-interpreter"
TWO_CHECKOUTS = "prepare a checkout of each, and name them with --baseline and --candidate"
_STARTUP = str(Path(__file__).with_name("startup"))
_PYTHON = re.compile(r"python[\d.]*")
_ABOUT_THE_PROJECT = ("README", "CHANGELOG", "CONTRIBUTING", "LICENSE")
_HOLDS_A_PATH = ("/", "sqlite:", "file:")


@dataclass(frozen=True, slots=True)
class Copies:
    revision: Revision
    left_out: list[str]
    """The spec and the cases, which are no part of either app."""
    interpreter_is_flagged: bool
    inherited: Mapping[str, str]
    """The variables that the program gets beside its own `env`."""
    ignored_files: str | None = None
    """A digest of those that both sides get, so that plays aren't reused once they have changed."""

    def candidate(self, app: CodeApp) -> CodeApp:
        top = self.revision.working
        return app.model_copy(update={"checkout": self._checkout(app, top, self._startup(app, top))})

    def baseline(self, app: CodeApp, python: str | None) -> CodeApp:
        """`app` may still point into the working tree, as one from a flag does."""
        revision, moved = self.revision, self._moved
        listing = revision.scratch / "changed.json"
        listing.write_text(json.dumps(sorted(revision.changed)))
        inherited = {name: value for name, value in self.inherited.items() if value.startswith(_HOLDS_A_PATH)}
        variables = {
            name: moved(value)
            for name, value in (inherited | app.env).items()
            if moved(value) != value
            and not (name.upper().startswith("SLUICEGATE_") or VARIABLE.search(value))
        }
        variables |= self._startup(app, revision.copy, changed=str(listing))
        variables["UV_NO_SYNC"] = "1"  # `uv run` would install the copy into the user's environment.
        command = app.command and [moved(word) for word in app.command]
        if python is not None:
            variables["PATH"] = os.pathsep.join([str(Path(python).parent), moved(os.environ.get("PATH", ""))])
            variables["VIRTUAL_ENV"] = str(Path(python).parents[1])
            if command and _PYTHON.fullmatch(Path(command[0]).name):
                command[0] = python
        changes = {
            "directory": str(revision.moved(Path(app.directory or ""))),
            "python": app.python and moved(app.python),
            "command": command,
            "interpreter": app.python and (python or app.interpreter),
            "checkout": self._checkout(app, revision.copy, variables),
        }
        return app.model_copy(update=changes)

    def digest(self, app: CodeApp) -> str:
        """The same on every machine, and for a commit as the candidate and later as the baseline."""
        text = app.model_dump_json(exclude={"interpreter"} if self.interpreter_is_flagged else None)
        placeless = CodeApp.model_validate_json(self.revision.placeless(text))
        shared = {"ignored_files": self.ignored_files} if self.ignored_files else {}
        return definition_digest(placeless, runs_in=placeless.directory or "", **shared)

    def _checkout(self, app: CodeApp, top: Path, variables: dict[str, str]) -> Checkout:
        return Checkout(
            top=str(top), left_out=self.left_out, definition=self.digest(app), variables=variables
        )

    def _startup(self, app: CodeApp, own: Path, **more: str) -> dict[str, str]:
        others = [str(each) for each in working_trees(self.revision.working) if each != own]
        given = app.env.get("PYTHONPATH", self.inherited.get("PYTHONPATH", ""))
        path = VARIABLE.sub(lambda named: os.environ.get(named[1], ""), given)
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, [_STARTUP, path])),
            "SLUICEGATE_COPIES": json.dumps({"own": str(own), "others": others, **more}),
        }

    def _moved(self, text: str) -> str:
        top = re.escape(str(self.revision.working))
        return re.sub(rf"(?<![\w.-]){top}(?![^/:])", lambda _: str(self.revision.copy), text)


def not_named_in_code(revision: Revision, names: list[str]) -> list[str]:
    """Some apps read the file that the cases come from, such as a list of questions and answers."""
    return sorted(
        name
        for name in set(names)
        if not code_has(revision.working, "--fixed-strings", "-e", Path(name).name)
    )


def may_be_read(revision: Revision, known: Collection[str | None]) -> list[str]:
    """The changed files but for `known`, workflows and the like of a README. Other prose may be a prompt."""
    names = [name for name in revision.changed if name not in known and not name.startswith(".github/")]
    about = [name for name in names if Path(name).stem.upper() in _ABOUT_THE_PROJECT and _is_prose(name)]
    return sorted(set(names).difference(not_named_in_code(revision, about)))


def _is_prose(name: str) -> bool:
    return Path(name).suffix in ("", ".md", ".rst", ".txt")


def require_inside(revision: Revision, app: CodeApp) -> None:
    directory = Path(app.directory or "")
    for path in filter(None, [directory, app.script(directory)]):
        if revision.name_of(path) is None:
            raise InvalidInput(f"the app is in {path}, outside the repository {revision.working}", field=FLAG)


def require_at_revision(revision: Revision, app: CodeApp) -> None:
    """Before the ignored files are handed over, as a built program is one of them."""
    given = Path(app.directory or "")
    directory = revision.working / (revision.name_of(given) or given)
    in_working_tree = app.model_copy(update={"directory": str(directory)})
    is_file = app.python is not None and app.python.rpartition(":")[0].endswith(".py")
    script = directory / app.python.rpartition(":")[0] if app.python and is_file else None
    script = script or (in_working_tree.script(directory) if app.command else main_file_of(in_working_tree))
    for path in filter(None, [script, directory]):
        if not revision.moved(path).exists():
            raise InvalidInput(
                f"{revision.name} has no {revision.name_of(path)}, so there is no baseline to run; "
                "if that is built, give a command that builds it first",
                field=FLAG,
            )


def require_same_pins(revision: Revision, app: CodeApp, *, has_own_python: bool) -> None:
    directory = Path(app.directory or "")
    folders = [directory, (app.script(directory) or directory / "-").parent]
    if not has_own_python and (changed := pins.changed_pins(revision, folders, pins.PYTHON)):
        raise InvalidInput(
            f"is needed, as the dependencies in {', '.join(changed)} differ from those of {revision.name}; "
            f"install {revision.name}'s in an environment of their own, and name it",
            field=INTERPRETER_FLAG,
        )
    if app.command and (changed := pins.changed_pins(revision, folders, pins.NODE)):
        raise InvalidInput(
            f"the dependencies in {', '.join(changed)} differ from those of {revision.name}, and both sides "
            f"would get the working tree's node_modules; {TWO_CHECKOUTS}",
            field=FLAG,
        )
