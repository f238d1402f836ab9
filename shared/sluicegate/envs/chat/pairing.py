"""Pairs the calls that a case expects with those that an agent made."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sluicegate.core.case import Case
from sluicegate.core.episode.action_check import misfit_heading
from sluicegate.core.episode.environment import CHECK, ActionSpec
from sluicegate.core.episode.trajectory import Step
from sluicegate.core.text.json_text import MISSING
from sluicegate.envs.chat.arguments import Difference, differences, largest_matching, matches
from sluicegate.envs.chat.options import ChatOptions, ChatParams, ExpectedCall
from sluicegate.matching.matches import quoted

CALLS = f"{CHECK}calls"
_MOST_TOOLS_CHECKED = 20
_NOT_IN_A_SCORES_NAME = re.compile(r"[^\w.-]")


@dataclass(frozen=True, slots=True)
class PairedCall:
    """An expected call beside the one that meets it, or came nearest. Either may stand alone."""

    expected: ExpectedCall | None
    step: Step | None
    position: int | None
    """Of `step`, among the episode's steps."""
    fault: str | None = None
    """Why it fails `check.calls`, if it does."""
    differences: Sequence[Difference] = ()

    @property
    def tool(self) -> str:
        return self.expected.name if self.expected else self.step.action.name if self.step else ""


def pair_episode(case: Case, options: ChatOptions, steps: Sequence[Step]) -> list[PairedCall] | None:
    """The expected calls in their order, then the calls left over. `None` if the case expects nothing."""
    return pair_calls(ChatParams.model_validate(case.params), options, steps)


def pair_calls(params: ChatParams, options: ChatOptions, steps: Sequence[Step]) -> list[PairedCall] | None:
    if (expected := params.expected_calls) is None:
        return None
    free = {position: step for position, step in enumerate(steps) if not step.action.is_reply}
    fitting = [[position for position, step in free.items() if _meets(step, call)] for call in expected]
    chosen = _in_order(fitting) if (params.order or options.order) == "listed" else largest_matching(fitting)
    for position in chosen.values():
        del free[position]
    pairs = [
        PairedCall(call, steps[chosen[index]], chosen[index]) if index in chosen else _nearest(call, free)
        for index, call in enumerate(expected)
    ]
    allowed = bool(expected) and (params.extra_calls or options.extra_calls) == "allow"
    return pairs + [PairedCall(None, s, at, None if allowed else _left_over(s)) for at, s in free.items()]


def call_checks(pairs: Sequence[PairedCall], offered: Mapping[str, ActionSpec]) -> dict[str, float]:
    """`check.calls`, and below it a check for each tool and argument, by which a gate groups regressions."""
    # A gate compares the checks that both sides have, so a tool that is rightly left alone gets one too.
    checks = {_check(tool): 1.0 for tool in offered} if len(offered) <= _MOST_TOOLS_CHECKED else {}
    for pair in pairs:
        held = {_check(pair.tool): pair.fault is None} if pair.expected or pair.tool in offered else {}
        if pair.step and pair.expected and (expected := pair.expected.arguments) is not None:
            wrong = {difference.argument for difference in pair.differences}
            declared = offered[pair.tool].parameters.get("properties", ()) if pair.tool in offered else ()
            if None not in wrong:
                names = (name for name in (*expected, *declared) if not name.startswith("$"))
                held |= {_check(f"{pair.tool}.{name}"): name not in wrong for name in names}
        for name, holds in held.items():
            checks[name] = min(checks.get(name, 1.0), float(holds))
    return {CALLS: float(not any(pair.fault for pair in pairs)), **checks}


def _check(name: str) -> str:
    return f"{CALLS}.{_NOT_IN_A_SCORES_NAME.sub('_', name)}"[:100]


def _misfit(step: Step) -> str | None:
    """A tool that was reached and then failed was still called rightly."""
    refusal = misfit_heading(step.action)
    return step.error if step.error and step.error.startswith(refusal) else None


def _meets(step: Step, call: ExpectedCall) -> bool:
    if step.action.name != call.name or _misfit(step):
        return False
    return call.arguments is None or matches(call.arguments, step.action.arguments)


def _in_order(fitting: Sequence[Sequence[int]]) -> dict[int, int]:
    """The earliest fit leaves the most room for the rest."""
    chosen, last = {}, -1
    for index, positions in enumerate(fitting):
        if later := [position for position in positions if position > last]:
            chosen[index] = last = later[0]
    return chosen


def _nearest(call: ExpectedCall, free: dict[int, Step]) -> PairedCall:
    """It takes its step out of `free`."""
    found = {
        position: [] if call.arguments is None else list(differences(call.arguments, step.action.arguments))
        for position, step in free.items()
        if step.action.name == call.name
    }
    if not found:
        needed = {
            name: value for name, value in (call.arguments or {}).items() if not matches(value, MISSING)
        }
        arguments = f" with {quoted(needed)}" if needed else ""
        return PairedCall(call, None, None, f"{call.name}: a call{arguments} is missing")
    position = min(found, key=lambda position: len(found[position]))
    step, differing = free.pop(position), found[position]
    if differing:
        fault = f"{call.name}: {', and '.join(map(str, differing[:5]))}"
    else:
        fault = _misfit(step) or f"{call.name}: called out of order"
    return PairedCall(call, step, position, fault, differing)


def _left_over(step: Step) -> str:
    if not step.action.name:
        return f"a call couldn't be read: {step.error}"
    return f"{step.action.name[:200]}: the call with {quoted(step.action.arguments)} wasn't expected"
