"""Refuses, or warns of, cases that wouldn't measure what their author meant. Nothing has been spent yet."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache

from pydantic import ValidationError

from sluicegate.core.case import Case
from sluicegate.core.episode.action_check import action_problem
from sluicegate.core.episode.environment import Action
from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.problems import invalid_input
from sluicegate.envs.chat.arguments import has_words
from sluicegate.envs.chat.options import ChatOptions, ChatParams, ExpectedCall, Tool, tools_problem
from sluicegate.envs.inputs import lacks_input
from sluicegate.matching.matches import is_blank
from sluicegate.matching.targets import FaultyCases, check_targets, refuse_cases
from sluicegate.specs.agent import Agent


def has_target(options: ChatOptions, case: Case) -> bool:
    return options.match != "none" and not is_blank(case.target)


def has_task(options: ChatOptions, case: Case) -> bool:
    return case.params.get("expected_calls") is not None or has_target(options, case)


@lru_cache(maxsize=1_024)
def meant_param(key: str) -> str | None:
    """The param that `key` spells or misspells, of those that nothing else is likely to be named like."""
    return next(iter(get_close_matches(key.lower(), ("expected_calls", "follow_ups"), cutoff=0.8)), None)


def known_tools(options: ChatOptions, params: ChatParams) -> set[str] | None:
    """`None` if only a server can say."""
    if any(server.only is None for server in options.mcp):
        return None
    served = (name for server in options.mcp for name in server.only or ())
    return {*served, *(tool.name for tool in params.tools_with(options))}


def check_cases(options: ChatOptions, cases: Sequence[Case]) -> None:
    refuse_cases(cases, lacks_input, "there is no input", columns=True)
    for case in cases:
        try:
            params = ChatParams.model_validate(case.params)
        except ValidationError as error:
            cause = invalid_input(error, under="params", model=ChatParams)
            raise _refusal(case, str(cause.field), cause.message) from None
        _check_params(options, case, params)
    with_targets = [case for case in cases if has_target(options, case)]
    if with_targets and (problem := _targets_problem(options, with_targets)):
        # The problem's own row numbers count only the cases with a target.
        for case in with_targets:
            if _targets_problem(options, [case]) == problem:
                raise _refusal(case, "target", problem)
        raise InvalidInput(problem, field="cases")


def check_play(options: ChatOptions, cases: Sequence[Case], agent: Agent, max_turns: int) -> None:
    offers_tools = bool(options.tools or options.mcp) or any(case.params.get("tools") for case in cases)
    for case in cases:
        params = ChatParams.model_validate(case.params)
        if len(params.follow_ups) >= max_turns:
            problem = (
                f"take {len(params.follow_ups) + 1:,} turns or more, and limits.max_turns is {max_turns:,}"
            )
            raise _refusal(case, "params.follow_ups", problem)
        if params.expected_calls is None:
            continue
        if not agent.shows_calls:
            problem = "the app's calls can't be seen; set app.tool_calls to where its reply lists them"
            raise _refusal(case, "params.expected_calls", problem)
        if agent.kind != "model":
            continue
        tools = params.tools_with(options)
        if not offers_tools or (params.expected_calls and not (tools or options.mcp)):
            problem = (
                "the model is offered no tools; give `tools` or `mcp` in the options, or the case its own"
            )
            raise _refusal(case, "params.expected_calls", problem)
        ending = {tool.name for tool in tools if tool.returns is None} - {r.name for r in params.results}
        for call in params.expected_calls if has_target(options, case) else ():
            if call.name in ending:
                problem = f"no reply can follow the call of {call.name}, which has no `returns` or `results`"
                raise _refusal(case, "target", problem)


def case_warnings(options: ChatOptions, cases: Sequence[Case]) -> list[str]:
    warnings, of_all = [], f"of {len(cases):,} cases"
    unscored = [case.id for case in cases if not has_task(options, case)]
    if 0 < len(unscored) < len(cases):
        warnings.append(
            f"{len(unscored):,} {of_all} (as {unscored[0]!r}) have neither a target nor expected_calls, so "
            "they get no `task`, and a gate on `task` counts them as errored."
        )
    if doubts := [*unfit_calls(options, cases).items()]:
        warnings.append(
            f"{len(doubts):,} {of_all} expect a call that doesn't agree with its tool's schema "
            f"(as {doubts[0][0]!r}: {doubts[0][1]})."
        )
    for column in dict.fromkeys(key for case in cases for key in case.metadata):
        if meant := meant_param(column):
            warnings.append(
                f"Cases have {column!r} in their metadata, where it is ignored. Is it params.{meant}?"
            )
    if options.user and not any(case.params.get("goal") for case in cases):
        warnings.append("No case has a `goal`, so the simulated user never speaks.")
    return warnings


def unfit_calls(options: ChatOptions, cases: Sequence[Case]) -> dict[str, str]:
    """By case id: how a call that it expects disagrees with its tool's schema."""
    return {case.id: doubt for case in cases if (doubt := next(_doubts(options, case), None))}


def _targets_problem(options: ChatOptions, cases: Sequence[Case]) -> str | None:
    assert options.match != "none"
    try:
        check_targets(cases, options.match, options)
    except FaultyCases as error:
        return error.problem
    except InvalidInput as error:
        return error.message
    return None


def _check_params(options: ChatOptions, case: Case, params: ChatParams) -> None:
    if problem := tools_problem(params.tools or []):
        raise _refusal(case, "params.tools", problem)
    if params.goal and params.follow_ups:
        raise _refusal(case, "params.goal", "give either `goal` or `follow_ups`")
    if params.goal and options.user is None:
        raise _refusal(case, "params.goal", "needs a model to pursue it; set environment.options.user.agent")
    if (known := known_tools(options, params)) is None:
        return
    # Where no tool is offered, the expected calls can be those of an app's own tools.
    named = {"results": params.results, "expected_calls": params.expected_calls if known else None}
    for field, calls in named.items():
        for position, call in enumerate(calls or ()):
            if call.name not in known:
                raise _refusal(
                    case, f"params.{field}.{position}.name", unknown_name("tool", call.name, known)
                )


def _doubts(options: ChatOptions, case: Case) -> Iterator[str]:
    params = ChatParams.model_validate(case.params)
    tools = {tool.name: tool for tool in params.tools_with(options)}
    for call in params.expected_calls or ():
        if call.name in tools and (doubt := _disagreement(call, tools[call.name])):
            yield doubt


def _disagreement(call: ExpectedCall, tool: Tool) -> str | None:
    if call.arguments is None or any(name.startswith("$") for name in call.arguments):
        return None
    declared = tool.parameters.get("properties")
    for name in call.arguments if declared else ():
        if name not in (declared or ()):
            return f"{call.name} has no argument {name!r}"
    for name in tool.parameters.get("required", ()):
        if name not in call.arguments:
            return f"{call.name} requires {name!r}"
    if has_words(call.arguments):
        return None
    return action_problem(Action(call.name, call.arguments), [tool.as_action()])


def _refusal(case: Case, field: str, problem: str) -> InvalidInput:
    return InvalidInput(f"case {case.id!r}, {field}: {problem}", field="cases")
