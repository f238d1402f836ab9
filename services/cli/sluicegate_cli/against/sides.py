"""Makes a gate's two sides out of one agent, and says what else differs from the revision."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.wording import count
from sluicegate.specs.copies import checkout_of
from sluicegate_cli.against import apps, case_prompts, elsewhere, plugins, yardstick
from sluicegate_cli.against.agents import set_agents
from sluicegate_cli.against.case_versions import CaseVersions
from sluicegate_cli.against.comparison import Comparison
from sluicegate_cli.against.environments import (
    PartSettings,
    require_readable_baseline,
    settings_by_part,
    without_options,
)
from sluicegate_cli.against.flags import AgainstFlags
from sluicegate_cli.against.git import FLAG, commits_ahead
from sluicegate_cli.against.revision import checked_out
from sluicegate_cli.against.versions import SET_IN_THE_SPEC, Versions
from sluicegate_cli.parsing.options import json_pairs
from sluicegate_cli.requests.agent_flags import AgentFlags
from sluicegate_cli.requests.flags import CaseFlags, FileFlags
from sluicegate_cli.requests.specs import Draft


@contextmanager
def compared(
    draft: Draft,
    spec: Path | None,
    against: AgainstFlags,
    agent: AgentFlags,
    cases: CaseFlags,
    reading: FileFlags,
) -> Iterator[Comparison]:
    """Puts `baseline` and `candidate` into the draft, in place of its `agent`."""
    assert against.against is not None
    if side := next((name for name in ("baseline", "candidate", "candidates") if name in draft.body), None):
        raise InvalidInput(
            f"takes a spec with one `agent`, and makes both sides from it; this has `{side}`", field=FLAG
        )
    spec = spec and spec.absolute()
    with checked_out((spec and checkout_of(spec.parent.resolve())) or Path(), against.against) as revision:
        versions = Versions(revision, draft, spec, against, agent)
        _compare(versions, cases, reading)
        yield versions.comparison


def _compare(versions: Versions, cases: CaseFlags, reading: FileFlags) -> None:
    revision, drafts = versions.revision, (versions.old, versions.draft)
    suites = CaseVersions(revision, drafts, cases, reading)
    versions.gates_files += versions.names(*(file.path for file in [*suites.files, *suites.old_files]))
    parts = settings_by_part(revision, drafts, versions.configs, cases)
    readable = apps.may_be_read(revision, versions.known_files())
    for part in parts:
        _set_environment(versions, part, readable)
    own = {name for options in versions.comparison.baseline_options.values() for name in options}
    if "mcp" in own:
        yardstick.require_same_arguments(revision, suites)
    _compare_yardsticks(versions, own, yardstick.changed_cases(revision, suites))
    has_other_yardstick = versions.comparison.differs
    is_other_agent = set_agents(versions, readable)
    if has_other_yardstick and not versions.against.prompts_as_data:
        baseline, settings = versions.draft.body["baseline"], [part.old for part in parts]
        case_prompts.require_same_prompts(revision, baseline, settings, suites.before(), suites.after())
    for part in parts:
        require_readable_baseline(revision, part, is_other_agent=is_other_agent)
    flagged = json_pairs(cases.option, "--option").keys() & {"template", "user"}
    if flagged and readable and "app" not in versions.draft.body["candidate"]:
        raise InvalidInput(SET_IN_THE_SPEC, field=f"--option {min(flagged)}")
    if "user" in own and (is_other_agent or own != {"user"}):
        raise InvalidInput(
            f"differs from {revision.name}'s, and so does the agent or what it is shown. A gentler user "
            "could hide a worse agent, so change the user apart from the rest",
            field="environment.options.user",
        )
    versions.comparison.differs |= is_other_agent or bool(own)


def _set_environment(versions: Versions, part: PartSettings, readable: list[str]) -> None:
    revision, comparison, old, new = versions.revision, versions.comparison, part.old, part.new
    if new.plugin:
        plugins.require_same_plugin(revision, new, versions.configs[1], readable)
    remotes = [*elsewhere.remotes_of_environment(new)]
    versions.require_same_code(elsewhere.remotes_of_environment(old), remotes, readable)
    for user in (setting.shown.get("user") for setting in (old, new)):
        if isinstance(user, dict) and isinstance(user.get("agent"), dict):
            versions.require_same_endpoint(user["agent"])
    options = part.baseline_options()
    runs_code = any(server.program for server in [*old.servers, *new.servers])
    if old.servers != new.servers or (runs_code and readable):
        copies = apps.Copies(revision, [], interpreter_is_flagged=False, inherited={})
        comparison.candidate_servers[part.name] = [s.requested(copies.candidate) for s in new.servers]
        options["mcp"] = [
            server.requested(lambda program: copies.baseline(program, versions.equip(program)))
            for server in old.servers
        ]
    if options:
        comparison.baseline_options[part.name] = options
        where = f"In the part {part.name}, the" if part.name else "The"
        before, after = ({name: each.shown.get(name) for name in options} for each in (old, new))
        edits = yardstick.some_of([*yardstick.differences(before, after)], "; ")
        named = " and ".join(options).replace("mcp", "MCP servers")
        comparison.note(f"{where} baseline plays with {revision.name}'s {named}{edits and f' ({edits})'}.")
    if runs_code and readable:
        versions.note_files(readable)
    comparison.has_other_tools |= runs_code or new.plugin is not None
    comparison.has_remote_tools |= bool(remotes)


def _compare_yardsticks(versions: Versions, own_options: set[str], changed_cases: Iterable[str]) -> None:
    revision = versions.revision
    old, draft = (without_options(each, own_options) for each in (versions.old, versions.draft))
    helpers = list(yardstick.changed_helpers(revision, draft, versions.gates_files))
    if config := versions.settings.config:
        helpers += yardstick.changed_config(revision, config)
    changes = [*yardstick.changed_spec(revision, old.body, draft.body), *changed_cases, *helpers]
    versions.comparison.has_other_tools |= bool(helpers)
    versions.comparison.differs |= bool(changes)
    versions.comparison.note(*changes, *yardstick.changed_workflows(revision))
    if behind := commits_ahead(revision.working, revision.commit):
        versions.comparison.note(
            f"{revision.name} has {count(behind, 'commit')} that this branch lacks, "
            "so the candidate is not what a merge would give."
        )
