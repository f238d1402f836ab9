"""Makes the baseline and the candidate out of the spec's one agent."""

import os

from sluicegate.agents.app_identity.ignored import ignored_digest
from sluicegate.agents.app_identity.notes import Notes
from sluicegate.agents.definitions import Definitions, write_definition
from sluicegate.config import Config
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.specs.agent import agent_name
from sluicegate.specs.app import CodeApp, UrlApp
from sluicegate_cli.against import apps, elsewhere
from sluicegate_cli.against.git import FLAG
from sluicegate_cli.against.versions import SET_IN_THE_SPEC, Versions
from sluicegate_cli.requests.agent_flags import set_agent
from sluicegate_cli.servers.folder import folder_of

_Side = tuple[JsonObject, CodeApp | None]
"""An agent, and its app if that is code."""
_NO_CHANGE_OF_REPLIES = {"api_key_env", "price"}


def set_agents(versions: Versions, readable: list[str]) -> bool:
    """Returns whether they differ."""
    revision, (old_config, config) = versions.revision, versions.configs
    edited = _edited_settings(versions.old.body.get("agent"), versions.draft.body.get("agent"))
    for draft in (versions.draft, versions.old):
        set_agent(draft, versions.against.model, versions.flags)
    old, new = versions.old.body["agent"], versions.draft.body.pop("agent")
    if not (isinstance(old, dict) and isinstance(new, dict)):
        raise InvalidInput("must be a model's name, or an object of names and values", field="agent")
    if hidden := sorted(edited - _edited_settings(old, new) - _NO_CHANGE_OF_REPLIES):
        raise InvalidInput(
            f"differs from {revision.name}'s, but a flag gives both sides the same, so that change would "
            "pass untested; leave the flag out",
            field=f"agent.{hidden[0]}",
        )
    versions.draft.body.update(baseline=old, candidate=new)
    versions.require_same_endpoint(old)
    _spell_out_changed_url_apps(versions, old, new)
    old_app, app = _code_of(versions, old, old_config), _code_of(versions, new, config)
    elsewhere.require_same_version(old, new)
    versions.require_same_code(
        elsewhere.remotes_of_agent(revision, old, old_app, old_config),
        elsewhere.remotes_of_agent(revision, new, app, config),
        readable,
    )
    if versions.against.baseline_interpreter and not (old_app or versions.comparison.has_other_tools):
        raise InvalidInput("applies to an app or an MCP server that is code", field=apps.INTERPRETER_FLAG)
    if old_app is None and app is None:
        _require_a_spec(versions, new)
        return old != new
    return _set_code(versions, (old, old_app), (new, app))


def _edited_settings(old: object, new: object) -> set[str]:
    """Such as `model` and `params.temperature`. A spec without an agent has none that a flag could hide."""
    if not (isinstance(old, str | dict) and isinstance(new, str | dict)):
        return set()
    before, after = _settings_of(old), _settings_of(new)
    return {name for name in before | after if before.get(name) != after.get(name)}


def _settings_of(agent: str | JsonObject) -> JsonObject:
    if isinstance(agent, str):
        return {"model": agent}
    params = given if isinstance(given := agent.get("params"), dict) else {}
    return agent | {"params": None} | {f"params.{name}": value for name, value in params.items()}


def _set_code(versions: Versions, baseline: _Side, candidate: _Side) -> bool:
    """Gives each app a definition in its own copy. Returns whether the agents differ."""
    revision, (old, old_app), (new, app) = versions.revision, baseline, candidate
    left_out = apps.not_named_in_code(revision, versions.gates_files)
    ignored = None
    if app is not None:
        is_left_out = versions.ignored_files(app).is_left_out
        ignored = ignored_digest(app, revision.working, Notes(versions.settings), is_left_out)
    copies = apps.Copies(revision, left_out, versions.flags.interpreter is not None, os.environ, ignored)
    described = [
        agent | {"app": copies.digest(code)} if code else agent for agent, code in (baseline, candidate)
    ]
    if edited := sorted(revision.changed - set(left_out)):
        versions.note_files(edited)
    differs = described[0] != described[1] or bool(edited)
    if app is not None:
        apps.require_inside(revision, app)
        _define(versions, new, copies.candidate(app))
    comparison = versions.comparison
    is_played = differs or comparison.differs or comparison.baseline_options or versions.against.baseline_only
    if old_app is not None and is_played:
        apps.require_inside(revision, old_app)
        _define(versions, old, copies.baseline(old_app, versions.equip(old_app)))
    return differs


def _spell_out_changed_url_apps(versions: Versions, old: JsonObject, new: JsonObject) -> None:
    """A name from the config would mean the working tree's on both sides."""
    name = str(old.get("app"))
    if versions.configs[0].apps.get(name) != versions.configs[1].apps.get(name):
        for agent, config in zip((old, new), versions.configs, strict=True):
            if isinstance(app := config.apps.get(str(agent.get("app"))), UrlApp):
                agent["app"] = app.model_dump(mode="json", exclude_defaults=True)


def _require_a_spec(versions: Versions, agent: JsonObject) -> None:
    """Refuses where a model's sides would be equal whatever had changed."""
    if "app" in agent:
        return
    if versions.old_spec is None:
        raise InvalidInput(
            f"needs an app, or a spec that {versions.revision.name} has too; without either, both sides "
            "would be the same",
            field=FLAG,
        )
    if versions.against.model is not None or versions.flags.system_prompt is not None:
        raise InvalidInput(
            SET_IN_THE_SPEC, field="--model" if versions.against.model is not None else "--system-prompt"
        )


def _code_of(versions: Versions, agent: JsonObject, config: Config) -> CodeApp | None:
    name = agent.get("app")
    if not (versions.is_local and isinstance(name, str)) or name.startswith(("http://", "https://")):
        return None
    app = Definitions(versions.settings, config).app(name, field="agent.app")
    return app if isinstance(app, CodeApp) else None


def _define(versions: Versions, agent: JsonObject, app: CodeApp) -> None:
    folder = folder_of(versions.settings)
    assert folder is not None
    label = agent_name("", agent["app"]).removeprefix("app:")
    with folder.in_use():
        agent["app"] = write_definition(folder.path, "apps", label, app)
