import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.episode.action_check import canonical
from sluicegate.core.episode.environment import Transition
from sluicegate.core.episode.trajectory import Score, Step
from sluicegate.core.values import JsonObject, Spec
from sluicegate.envs.chat import case_checks
from sluicegate.envs.chat.environment import ANSWER_CHECK, ChatEnvironment
from sluicegate.envs.chat.options import ChatOptions, ChatParams
from sluicegate.envs.chat.pairing import CALLS, pair_episode
from sluicegate.envs.columns import texts_for_a_model
from sluicegate.envs.profile import Played, scores_with_reasons, settings_of
from sluicegate.envs.reply_profile import ReplyProfile
from sluicegate.matching.matches import Extraction, Match, is_blank
from sluicegate.specs.agent import Agent

FROM_SERVERS = "tools_from_servers"
"""Among the settings of `task`: each tool that only an MCP server can offer, with a case that names it."""

_OWN_PARAMS = ("tools", "results", "follow_ups", "goal", "expected_calls")


class ChatProfile(ReplyProfile):
    session = "conversation"
    scores_any_steps = True
    has_actions = True  # Options, cases and servers describe them.
    answer_score = ANSWER_CHECK
    file_options = ("tools",)

    def is_implied_by(self, cases: Sequence[Case], given: JsonObject) -> bool:
        # A misspelt param counts, so that it is refused here and not ignored elsewhere.
        keys = {key for case in cases if case.input is not None for key in case.params}
        has_params = any(key in _OWN_PARAMS or case_checks.meant_param(key) for key in keys)
        return has_params or not given.keys().isdisjoint(("tools", "mcp", "user"))

    def settle(self, options: ChatOptions, cases: Sequence[Case], *, has_scorer: bool) -> Spec:
        needs_no_match = all(is_blank(case.target) for case in cases)
        return super().settle(options, cases, has_scorer=has_scorer or needs_no_match)

    def offers_actions(self, options: ChatOptions, cases: Sequence[Case]) -> bool:
        in_cases = (case.params.get(name) for case in cases for name in ("tools", "expected_calls"))
        return bool(options.tools or options.mcp) or any(in_cases)

    def action_names(self, options: ChatOptions, cases: Sequence[Case]) -> set[str]:
        known = (case_checks.known_tools(options, ChatParams.model_validate(case.params)) for case in cases)
        return {name for names in known for name in names or ()}

    def urls(self, options: JsonObject) -> dict[str, str]:
        return {
            f"mcp.{n}.url": each["url"] for n, each in enumerate(options.get("mcp", ())) if each.get("url")
        }

    def variables(self, options: ChatOptions) -> dict[str, list[str]]:
        return {f"mcp.{n}.headers": server.variables for n, server in enumerate(options.mcp)}

    def agents(self, options: ChatOptions) -> dict[str, Agent]:
        return {"user.agent": options.user.agent} if options.user else {}

    def check_play(self, options: ChatOptions, cases: Sequence[Case], agent: Agent, max_turns: int) -> None:
        super().check_play(options, cases, agent, max_turns)
        case_checks.check_play(options, cases, agent, max_turns)

    def unfit_cases(self, options: ChatOptions, cases: Sequence[Case]) -> dict[str, str]:
        return case_checks.unfit_calls(options, cases)

    def most_turns(self, options: ChatOptions, case: Case) -> int | None:
        params = ChatParams.model_validate(case.params)
        tools = params.tools_with(options)
        if params.goal or params.results or options.mcp or any(tool.returns is not None for tool in tools):
            return None
        return 1 + len(params.follow_ups)

    def task_settings(self, options: ChatOptions, cases: Sequence[Case]) -> JsonObject | None:
        if not any(case_checks.has_task(options, case) for case in cases):
            return None
        scoring = {"match", "extract", "field", "classes", "order", "extra_calls"}
        settings = options.model_dump(mode="json", include=scoring, exclude_none=True)
        return settings | ({FROM_SERVERS: _from_servers(options, cases)} if options.mcp else {})

    def expected(self, case: Case) -> Any:
        calls = case.params.get("expected_calls")
        return case.target if calls is None else [case.target, calls]

    def task_match(self, options: ChatOptions) -> tuple[Match, Extraction] | None:
        return None if options.match == "none" else (options.match, options)

    def shown(self, options: ChatOptions, case: Case) -> Any:
        environment = ChatEnvironment(options)
        opening = environment.reset(case)
        script = environment.params.model_dump(
            mode="json", include={"tools", "results", "follow_ups", "goal"}
        )
        return [opening, texts_for_a_model(case), script, self.play_settings(options, [case])]

    def score_played(self, options: ChatOptions, case: Case, played: Played) -> Mapping[str, Score]:
        environment = ChatEnvironment(options)
        environment.reset(case)
        if options.mcp:
            environment.offer([tool for tool in played.tools if tool.name not in environment.offered])
        replies = [step for step in played.steps if step.action.is_reply]
        # A simulated user answers every reply but the one that follows its last words.
        parting = replies[-2] if 0 < played.user_replies < len(replies) else None
        for step in played.steps:
            if step is parting:
                environment.part(step.action, "")
            elif step.action.is_reply:
                environment.answer_reply(step.action, None if step.done else "")
            else:
                environment.record(step.action, Transition(None, error=step.error, closing=step.done))
        return scores_with_reasons(environment)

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
        settings = super().play_settings(options, cases)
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
