"""From a spec file and flags to a request's body. The files that they name are read here."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sluicegate.client import Client
from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.gate.policy import Policy
from sluicegate.core.gate.signals import TRAJECTORY, resolve_signals
from sluicegate.core.values import JsonObject
from sluicegate.files.records.documents import read_document
from sluicegate.specs.requests import GateSpec, RunSpec, Workload
from sluicegate_cli.case_files import CaseFile, files_in_spec, read_case_files
from sluicegate_cli.flags import AgentFlags, CaseFlags, FileFlags, PolicyFlags, section
from sluicegate_cli.options import flag_name, given, json_pairs
from sluicegate_cli.repeats import given_twice

_RUN_ID = re.compile(r"run_[0-9a-z]{16}")
_RESULTS_FILE = re.compile(
    r".*\.(csv|tsv|txt|json|jsonl|ndjson|ya?ml|xls[xmb]?|ods)(\.gz)?(#\w+=.*)?", re.IGNORECASE
)
_NOT_AGENTS = {"run", "deployment", "results"}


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
        if not isinstance(body, dict):
            advice = "; a file of cases goes after --cases" if body else ""
            raise InvalidInput(f"{spec}: a spec must be an object of names and values{advice}")
        return cls(body, spec.parent)

    def set_agent(self, model: str | None, flags: AgentFlags) -> None:
        agent = _with_model(self.body.get("agent"), model)
        if agent is None:
            raise self._missing("agent", "--model", RunSpec)
        self.body["agent"] = flags.over(agent, "agent") if isinstance(agent, dict) else agent

    def set_sides(self, sides: dict[str, tuple[str | None, str | None]], flags: AgentFlags) -> None:
        """From each role's flags: what the side is, and its own base URL."""
        for role, (named, url) in sides.items():
            side = self.body[role] = self._side(role, named)
            if is_agent(side):
                self.body[role] = (replace(flags, base_url=url, endpoint=None) if url else flags).over(
                    side, role
                )
            elif url:
                raise InvalidInput(f"applies to a model, but the {role} isn't one", field=f"--{role}-url")
        if flags.given() and not any(is_agent(self.body[role]) for role in sides):
            unused = flag_name(next(iter(flags.given())))
            raise InvalidInput("applies to a model, but neither side is one", field=unused)

    def set_cases(
        self, flags: CaseFlags, reading: FileFlags, *, used_elsewhere: tuple[str, ...] = ()
    ) -> None:
        body, files = self.body, [CaseFile(path, {}) for path in flags.cases or ()]
        if flags.cases and flags.suite:
            raise InvalidInput("give --cases or --suite, not both")
        if flags.cases or flags.suite:
            body.pop("suite" if flags.cases else "cases", None)
        else:
            files = files_in_spec(body.get("cases"), lambda name: _beside(self.folder, name))
        if files:
            body["cases"] = read_case_files(files, reading)
        elif unused := [name for name in reading.given() if name not in used_elsewhere]:
            raise InvalidInput(
                "applies to a file of cases; name one with --cases", field=flag_name(unused[0])
            )
        body.update(given(suite=flags.suite, repeats=flags.repeats))
        if flags.max_turns is not None:
            section(body, "limits")["max_turns"] = flags.max_turns
        self._set_environment(flags)

    def set_policy(self, flags: PolicyFlags, reading: FileFlags, client: Client) -> None:
        changes = given(rule=flags.rule, alpha=flags.alpha, early_stop=flags.early_stop)
        policy = section(self.body, "policy")
        policy.update(changes | given(min_cases=reading.min_cases, seed=reading.seed))
        if flags.signal:
            policy["signals"] = [each for score in flags.signal for each in _signals_for(score, policy)]
        if drops := given(tolerance=flags.tolerance, margin=flags.margin):
            signals = policy.get("signals")
            signals = self._default_signals(client) if signals is None else signals
            if isinstance(signals, list):
                policy["signals"] = [each | drops if isinstance(each, dict) else each for each in signals]

    def _missing(self, field: str, flag: str, kind: type[Workload]) -> InvalidInput:
        """A misspelt field is also a missing one, and the misspelling says more."""
        if unknown := [name for name in self.body if name not in kind.model_fields]:
            return InvalidInput(unknown_name("field", unknown[0], kind.model_fields), field=unknown[0])
        return InvalidInput(f"is missing; set it with {flag}, or in a spec", field=field)

    def _default_signals(self, client: Client) -> list[JsonObject]:
        """Spelling out `task` alone would drop `trajectory`, which only the server knows to be there."""
        client.estimate_gate(self.body)
        scores = ["task", TRAJECTORY]
        try:
            client.estimate_gate(self.body | {"policy": {"signals": [{"score": TRAJECTORY}]}})
        except InvalidInput as error:
            if error.field != "policy.signals.0.score":
                raise
            scores.remove(TRAJECTORY)
        return [signal.model_dump() for signal in resolve_signals(Policy(), scores, scores).signals or ()]

    def _side(self, role: str, named: str | None) -> Any:
        side, folder = self.body.get(role), self.folder
        if isinstance(side, str):
            side = _parse_side(side)
        if named is not None:
            flagged, folder = _parse_side(named), Path()
            side = _with_model(side, named) if is_agent(side) and is_agent(flagged) else flagged
        if side is None:
            raise self._missing(role, f"--{role}", GateSpec)
        if isinstance(side, dict) and isinstance(side.get("results"), str):
            from sluicegate.files.results import read_results, split_choices

            file, choices = split_choices(side["results"], folder)
            path = _beside(folder, file)
            name = path.name + side["results"].removeprefix(file)
            return {"name": name, **side, "results": read_results(path, choices)}
        return side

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

    def _implied_environment(self, options: JsonObject) -> str:
        from sluicegate.envs.catalog import DEFAULT, implied_environment

        try:
            cases = TypeAdapter(list[Case]).validate_python(self.body.get("cases"))
        except ValidationError:  # The server says what is wrong with them.
            cases = []
        if (implied := implied_environment(cases, options)) is None and self.body.get("suite"):
            raise InvalidInput("needs --environment when the cases are a suite", field="--option")
        return implied or DEFAULT


def is_agent(side: object) -> bool:
    return isinstance(side, dict) and not side.keys() & _NOT_AGENTS


def read_file_options(environment: str, options: JsonObject, folder_of: Callable[[str], Path]) -> None:
    """Where an option names a file, put the file's list in its place."""
    from sluicegate.envs.catalog import BUILT_IN

    for name in BUILT_IN[environment].file_options if environment in BUILT_IN else ():
        if isinstance(options.get(name), str):
            path = _beside(folder_of(name), options[name])
            options[name] = read_document(path)
            if not isinstance(options[name], list):
                raise InvalidInput(f"{path}: the file must hold a list of {name}")


def _signals_for(score: str, policy: JsonObject) -> list[JsonObject]:
    """What the spec says of that score, so that choosing a signal doesn't loosen it."""
    listed = policy["signals"] if isinstance(policy.get("signals"), list) else []
    found = [each for each in listed if isinstance(each, dict) and each.get("score") == score]
    return [each | {"advisory": False} for each in found] or [{"score": score}]


def _beside(folder: Path, name: str) -> Path:
    return folder / (Path(name).expanduser() if name.startswith("~/") else name)


def _parse_side(text: str) -> JsonObject:
    kind, colon, name = text.partition(":")
    if colon and kind in _NOT_AGENTS:
        return {kind: name}
    if _RUN_ID.fullmatch(text):
        return {"run": text}
    return {"results": text} if _RESULTS_FILE.fullmatch(text) else {"model": text}


def _with_model(agent: Any, model: str | None) -> Any:
    """Another model keeps the agent's settings, but not the price of the old one."""
    agent = {"model": agent} if isinstance(agent, str) else agent
    if model is None or (isinstance(agent, dict) and agent.get("model") == model):
        return agent
    kept = agent if isinstance(agent, dict) else {}
    replaced = {"price"} if "model" in kept else set()
    return {name: value for name, value in kept.items() if name not in replaced} | {"model": model}
