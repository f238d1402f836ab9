"""Who plays: a run's agent and a gate's sides, from a spec and from flags."""

import os
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.values import JsonObject
from sluicegate.specs.requests import GateSpec, RunSpec, Workload
from sluicegate_cli.output.terminal import err
from sluicegate_cli.parsing.options import flag, flag_name, given, json_pairs
from sluicegate_cli.requests.flags import AGENT, section
from sluicegate_cli.requests.local_code import GivenApp
from sluicegate_cli.requests.specs import Draft, beside

_RUN_ID = re.compile(r"run_[0-9a-z]{16}")
_RESULTS_FILE = re.compile(
    r".*\.(csv|tsv|txt|json|jsonl|ndjson|ya?ml|xls[xmb]?|ods|eval|parquet)(\.gz)?(#\w+=.*)?", re.IGNORECASE
)
_NOT_AGENTS = {"run", "deployment", "results", "baseline_of", "logged"}


@dataclass(frozen=True, slots=True)
class AgentFlags:
    app: Annotated[
        str | None,
        flag(
            AGENT,
            "APP",
            "Your own program around the model: `bot.py:answer`, a URL, or a name in the config.",
        ),
    ] = None
    interpreter: Annotated[
        str | None,
        flag(
            AGENT,
            "PYTHON",
            "The Python that runs an app. By default it is the app's `.venv`, or the active one.",
        ),
    ] = None
    base_url: Annotated[
        str | None, flag(AGENT, "URL", "An OpenAI-compatible server, such as `http://localhost:8080/v1`.")
    ] = None
    api_key_env: Annotated[str | None, flag(AGENT, "VARIABLE", "The variable that holds the key.")] = None
    endpoint: Annotated[str | None, flag(AGENT, "NAME", "A named endpoint from the config.")] = None
    via: Annotated[Literal["litellm"] | None, flag(AGENT, "litellm", "Call the URL through litellm.")] = None
    actions: Annotated[
        Literal["tools", "json"] | None,
        flag(AGENT, "tools|json", "How the model acts. Use `json` if it can't call tools."),
    ] = None
    system_prompt: Annotated[
        str | None, flag(AGENT, "TEXT", "A system prompt, in place of the environment's.")
    ] = None
    param: Annotated[
        list[str] | None, flag(AGENT, "NAME=VALUE", "A setting such as `temperature=0`. Repeatable.")
    ] = None

    def given(self) -> JsonObject:
        """Those that are settings of a model."""
        return given(**asdict(replace(self, interpreter=None)))

    def over(self, agent: JsonObject, field: str) -> JsonObject:
        changes = self.given()
        replaced = {"endpoint"} if self.base_url else set()
        if self.endpoint:
            replaced |= {"base_url", "api_key_env", "via"}
        agent = {name: value for name, value in agent.items() if name not in replaced}
        if changes.pop("param", None):
            section(agent, "params", under=f"{field}.").update(json_pairs(self.param, "--param"))
        if changes.pop("app", None):
            changes["app"] = GivenApp(self.app, Path(), "--app")
        return agent | changes


def set_agent(draft: Draft, model: str | None, flags: AgentFlags) -> None:
    agent = _with_model(draft.body.get("agent"), model)
    if agent is None and flags.app is None:
        raise _missing(draft, "agent", "--model or --app", RunSpec)
    if isinstance(agent := {} if agent is None else agent, dict):
        agent = flags.over(agent, "agent")
    draft.body["agent"] = agent
    _refuse_a_file_as_prompt(draft, "agent")
    _name_apps(draft, ["agent"], flags.interpreter)


def set_sides(draft: Draft, sides: dict[str, tuple[str | None, str | None]], flags: AgentFlags) -> None:
    """From each role's flags: what the side is, and its own base URL."""
    for role, (named, url) in sides.items():
        side = draft.body[role] = _side(draft, role, named)
        if _is_model(side):
            own = replace(flags, base_url=url, endpoint=None) if url else flags
            names_its_app = named is not None and named.startswith("app:")
            side = (replace(own, app=None) if names_its_app else own).over(side, role)
        elif url:
            raise InvalidInput(f"applies to a model, but the {role} isn't one", field=f"--{role}-url")
        draft.body[role] = side
        _refuse_a_file_as_prompt(draft, role)
    _name_apps(draft, [role for role in sides if is_agent(draft.body[role])], flags.interpreter)
    if flags.given() and not any(_is_model(draft.body[role]) for role in sides):
        unused = flag_name(next(iter(flags.given())))
        raise InvalidInput("applies to a model, but neither side is one", field=unused)


def _refuse_a_file_as_prompt(draft: Draft, role: str) -> None:
    """The model would get the file's name, and no edit of the file would ever be gated."""
    prompt = agent.get("system_prompt") if isinstance(agent := draft.body[role], dict) else None
    places = [draft.folder / prompt, Path(prompt)] if isinstance(prompt, str) else []
    if any(map(os.path.isfile, places)):  # Path.is_file raises for a long text.
        raise InvalidInput(
            f"is sent to the model as it stands, but {prompt!r} is the name of a file; give the file's text",
            field=f"{role}.system_prompt",
        )


def is_agent(side: object) -> bool:
    return isinstance(side, dict) and not side.keys() & _NOT_AGENTS


def _is_model(side: Any) -> bool:
    return is_agent(side) and ("model" in side or "app" not in side)


def _name_apps(draft: Draft, roles: list[str], interpreter: str | None) -> None:
    """Together, as where one side's app runs depends on whether the other's is a copy of it."""
    apps = {
        role: app if isinstance(app := agent["app"], GivenApp) else GivenApp(app, draft.folder, f"{role}.app")
        for role in roles
        if isinstance(agent := draft.body[role], dict) and "app" in agent
    }
    if interpreter is not None and not any(app.is_function for app in apps.values()):
        raise InvalidInput(
            "applies to an app that is a function, such as bot.py:answer", field="--interpreter"
        )
    for role, app in apps.items():
        other_side = next((other for other in apps.values() if other is not app), None)
        draft.body[role] = draft.body[role] | {"app": app.named(interpreter, other_side)}


def _missing(draft: Draft, field: str, flag: str, kind: type[Workload]) -> InvalidInput:
    """A misspelt field is also a missing one, and the misspelling says more."""
    if unknown := [name for name in draft.body if name not in kind.model_fields]:
        return InvalidInput(unknown_name("field", unknown[0], kind.model_fields), field=unknown[0])
    return InvalidInput(f"is missing; set it with {flag}, or in a spec", field=field)


def _side(draft: Draft, role: str, named: str | None) -> Any:
    side, folder = draft.body.get(role), draft.folder
    if isinstance(side, str):
        side = _parse_side(side)
    if isinstance(side, dict) and side.get("logged") in (False, 0):
        # It is the default, and wherever the field is present the side counts as a log.
        side = {name: value for name, value in side.items() if name != "logged"}
    if named is not None:
        flagged, folder = _parse_side(named), Path()
        if "app" in flagged:
            kept: Any = side if is_agent(side) else {}
            side = kept | {"app": GivenApp(flagged["app"], folder, f"--{role}")}
        else:
            side = _with_model(side, named) if is_agent(side) and is_agent(flagged) else flagged
    if side is None:
        raise _missing(draft, role, f"--{role}", GateSpec)
    if isinstance(side, dict) and isinstance(side.get("results"), str):
        from sluicegate.files.results import import_results, split_choices

        file, choices = split_choices(side["results"], folder)
        path = beside(folder, file)
        name = path.name + side["results"].removeprefix(file)
        read = import_results(path, choices)
        for warning in read.warnings:
            err.warning(warning)
        results = [result | texts for result, texts in zip(read.results, read.texts, strict=True)]
        return {"name": name, **side, "results": results}
    if isinstance(side, dict) and isinstance(side.get("logged"), str) and side["logged"]:
        return side | {"logged": beside(folder, side["logged"]).absolute()}
    return side


def _parse_side(text: str) -> JsonObject:
    kind, colon, name = text.partition(":")
    if colon and kind in (*_NOT_AGENTS, "app"):
        return {kind: name}
    if text == "logged":
        return {"logged": True}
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
