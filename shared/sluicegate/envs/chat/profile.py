import hashlib
from collections.abc import Collection, Sequence

from sluicegate.core.case import Case
from sluicegate.core.episode.action_check import canonical
from sluicegate.core.episode.trajectory import Step
from sluicegate.core.values import JsonObject
from sluicegate.envs.chat import case_checks
from sluicegate.envs.chat.options import ChatOptions, ChatParams
from sluicegate.envs.chat.pairing import CALLS, pair_episode
from sluicegate.envs.profile import Profile, settings_of
from sluicegate.specs.agent import Agent

FROM_SERVERS = "tools_from_servers"
"""Among the settings of `task`: each tool that only an MCP server can offer, with a case that names it."""

_OWN_PARAMS = ("tools", "results", "follow_ups", "goal", "expected_calls")


class ChatProfile(Profile):
    session = "conversation"
    has_own_episodes = False
    has_actions = True  # Options, cases and servers describe them.
    file_options = ("tools",)

    def is_implied_by(self, cases: Sequence[Case], given: JsonObject) -> bool:
        # A misspelt param counts, so that it is refused here and not ignored elsewhere.
        keys = {key for case in cases if case.input is not None for key in case.params}
        has_params = any(key in _OWN_PARAMS or case_checks.meant_param(key) for key in keys)
        return has_params or not given.keys().isdisjoint(("tools", "mcp", "user"))

    def action_names(self, options: ChatOptions, cases: Sequence[Case]) -> set[str]:
        known = (case_checks.known_tools(options, ChatParams.model_validate(case.params)) for case in cases)
        return {name for names in known for name in names or ()}

    def urls(self, options: JsonObject) -> dict[str, str]:
        return {
            f"mcp.{n}.url": each["url"] for n, each in enumerate(options.get("mcp", ())) if each.get("url")
        }

    def agents(self, options: ChatOptions) -> dict[str, Agent]:
        return {"user.agent": options.user.agent} if options.user else {}

    def check_play(self, options: ChatOptions, cases: Sequence[Case], agent: Agent, max_turns: int) -> None:
        case_checks.check_play(options, cases, agent, max_turns)

    def most_turns(self, options: ChatOptions, case: Case) -> int | None:
        params = ChatParams.model_validate(case.params)
        tools = params.tools_with(options)
        if params.goal or params.results or options.mcp or any(tool.returns is not None for tool in tools):
            return None
        return 1 + len(params.follow_ups)

    def task_settings(self, options: ChatOptions, cases: Sequence[Case]) -> JsonObject | None:
        if not any(case_checks.has_task(options, case) for case in cases):
            return None
        scoring = {"match", "extract", "field", "order", "extra_calls"}
        settings = options.model_dump(mode="json", include=scoring, exclude_none=True)
        return settings | ({FROM_SERVERS: _from_servers(options, cases)} if options.mcp else {})

    def call_pairs(
        self, options: JsonObject, case: Case, steps: Sequence[Step], scores: Collection[str]
    ) -> list[JsonObject] | None:
        if CALLS not in scores:
            return None
        return [
            {
                "tool": pair.tool,
                "expected": pair.expected and pair.expected.model_dump(),
                "step": pair.position,
                "fault": pair.fault,
                "wrong_arguments": [*dict.fromkeys(filter(None, (d.argument for d in pair.differences)))],
            }
            for pair in pair_episode(case, ChatOptions.model_validate(options), steps) or ()
        ]

    def play_settings(self, options: ChatOptions, cases: Sequence[Case]) -> JsonObject:
        settings: JsonObject = {}
        if options.tools and any(case.params.get("tools") is None for case in cases):
            tools = canonical([settings_of(tool) for tool in options.tools])
            settings["tools"] = hashlib.sha256(tools).hexdigest()[:16]
        if options.mcp:
            settings["mcp"] = [s.model_dump(exclude={"replayable"}, exclude_none=True) for s in options.mcp]
        if options.user and any(case.params.get("goal") for case in cases):
            no_effect = {"api_key_env", "price", "actions", "json_schema"}
            settings["user"] = options.user.agent.model_dump(
                mode="json", exclude=no_effect, exclude_none=True
            )
        return settings


def _from_servers(options: ChatOptions, cases: Sequence[Case]) -> dict[str, str]:
    wanted: dict[str, str] = {}
    for case in cases:
        params = ChatParams.model_validate(case.params)
        canned = {tool.name for tool in params.tools_with(options)}
        for call in (*params.results, *(params.expected_calls or ())):
            if call.name not in canned:
                wanted.setdefault(call.name, case.id)
    return wanted
