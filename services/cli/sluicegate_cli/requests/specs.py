"""From a spec file and flags to a request's body. The files that they name are read here."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.records.documents import read_document
from sluicegate_cli.own_files import note_own_files
from sluicegate_cli.parsing.options import flag_name, given, json_pairs
from sluicegate_cli.parsing.repeated_flags import given_twice
from sluicegate_cli.requests.case_files import CaseFile, files_in_spec, import_options, read_case_files
from sluicegate_cli.requests.flags import CaseFlags, FileFlags, section


@dataclass(frozen=True, slots=True)
class Draft:
    body: JsonObject
    folder: Path
    """What the spec's paths are relative to."""

    @classmethod
    def read(cls, spec: Path | None) -> "Draft":
        if spec is None:
            return cls({}, Path())
        body = read_document(spec)
        note_own_files(spec)
        if not isinstance(body, dict):
            advice = "; a file of cases goes after --cases" if body else ""
            raise InvalidInput(f"{spec}: a spec must be an object of names and values{advice}")
        return cls(body, spec.parent)

    def set_cases(
        self,
        flags: CaseFlags,
        reading: FileFlags,
        *,
        used_elsewhere: tuple[str, ...] = (),
        logged: bool = False,
    ) -> None:
        """With `logged`, a side replies from the cases, so a chat's last reply isn't its target."""
        body, files = self.body, [CaseFile(path, {}) for path in flags.cases or ()]
        if flags.cases and flags.suite:
            raise InvalidInput("give --cases or --suite, not both")
        if flags.cases or flags.suite:
            body.pop("suite" if flags.cases else "cases", None)
        else:
            files = files_in_spec(body.get("cases"), lambda name: beside(self.folder, name))
        if logged:
            files = [CaseFile(path, {"logged": True, **options}) for path, options in files]
        if files:
            note_own_files(*(file.path for file in files))
            body["cases"] = read_case_files(files, reading)
            if options := import_options(reading, files[0].options).to_repeat():
                body["import_options"] = options
        elif unused := [name for name in reading.given() if name not in used_elsewhere]:
            raise InvalidInput(
                "applies to a file of cases; name one with --cases", field=flag_name(unused[0])
            )
        body.update(given(suite=flags.suite, repeats=flags.repeats))
        if flags.max_turns is not None:
            section(body, "limits")["max_turns"] = flags.max_turns
        self._set_environment(flags)

    def _set_environment(self, flags: CaseFlags) -> None:
        environment = self.body.get("environment")
        environment = {"name": environment} if isinstance(environment, str) else environment
        if flags.environment and not (
            isinstance(environment, dict) and environment.get("name") == flags.environment
        ):
            environment = {"name": flags.environment}
        options = json_pairs(flags.option, "--option")
        if flags.match is not None and options.setdefault("match", flags.match) != flags.match:
            raise given_twice("--match", flags.match, f"--option match={options['match']}")
        if environment is None and options:
            environment = {"name": self._implied_environment(options)}
        if environment is None:
            return
        self.body["environment"] = environment
        if isinstance(environment, dict) and (options or environment.get("options")):
            chosen = section(environment, "options", under="environment.")
            chosen.update(options)
            name = str(environment.get("name"))
            read_file_options(name, chosen, lambda option: Path() if option in options else self.folder)
            _name_commands(name, chosen, Path() if "mcp" in options else self.folder)

    def _implied_environment(self, options: JsonObject) -> str:
        from sluicegate.envs.catalog import DEFAULT, implied_environment

        try:
            cases = TypeAdapter(list[Case]).validate_python(self.body.get("cases"))
        except ValidationError:  # The server says what is wrong with them.
            cases = []
        if (implied := implied_environment(cases, options)) is None and self.body.get("suite"):
            raise InvalidInput("needs --environment when the cases are a suite", field="--option")
        return implied or DEFAULT


def read_file_options(environment: str, options: JsonObject, folder_of: Callable[[str], Path]) -> None:
    """Where an option names a file, put the file's list in its place."""
    from sluicegate.envs.catalog import BUILT_IN

    for name in BUILT_IN[environment].file_options if environment in BUILT_IN else ():
        if isinstance(options.get(name), str):
            path = beside(folder_of(name), options[name])
            options[name] = read_document(path)
            if not isinstance(options[name], list):
                raise InvalidInput(f"{path}: the file must hold a list of {name}")


def _name_commands(environment: str, options: JsonObject, folder: Path) -> None:
    """An MCP server's command is code, so the request gets a name in its place."""
    from sluicegate.envs.catalog import BUILT_IN

    if environment in BUILT_IN and isinstance(servers := options.get("mcp"), list):
        from sluicegate_cli.requests.local_code import named_if_code

        options["mcp"] = [
            named_if_code("mcp_servers", server, folder, field=f"environment.options.mcp.{position}")
            for position, server in enumerate(servers)
        ]


def beside(folder: Path, name: str) -> Path:
    """A file that a spec or a flag names for the gate to read."""
    path = folder / (Path(name).expanduser() if name.startswith("~/") else name)
    note_own_files(path)
    return path
