"""The Berkeley Function Calling Leaderboard's own answers pass, and spoilt ones fail."""

import json
import runpy
from pathlib import Path

import pytest
import yaml

from sluicegate import Action, Case
from sluicegate.core.episode.environment import REPLY
from sluicegate.envs.chat import ChatEnvironment, ChatOptions
from tests.api.fake_models import uses
from tests.support.programs import public_data

EXAMPLES = Path(__file__).parents[2] / "examples"
MISFITS = {
    *("simple_python_307", "simple_python_358", "multiple_76", "parallel_152"),
    *(f"parallel_multiple_{number}" for number in (21, 94, 143, 173, 194)),
}
"""Rows with an accepted answer that doesn't fit their own schema."""


@pytest.fixture(scope="module")
def rows():
    """Each case, with its answer as BFCL has it."""
    folder = public_data("bfcl/BFCL_v4_parallel.json").parent
    lines = [line for file in folder.glob("possible_answer/*") for line in file.read_text().splitlines()]
    answers = {row["id"]: row["ground_truth"] for row in map(json.loads, lines)}
    cases = runpy.run_path(str(EXAMPLES / "bfcl_to_cases.py"))["cases"](folder)
    return [(Case(**case), answers.get(case["id"], [])) for case in cases]


def accepted(value, pick):
    if isinstance(value, dict):
        chosen = {
            key: ([each for each in values if each != ""] or [""])[pick] for key, values in value.items()
        }
        return {key: accepted(each, pick) for key, each in chosen.items() if each != ""}
    return [accepted(item, pick) for item in value] if isinstance(value, list) else value


def calls_in(answer, pick=0):
    return [Action(name, accepted(arguments, pick)) for call in answer for name, arguments in call.items()]


def fault(case, calls):
    chat = ChatEnvironment(ChatOptions())
    chat.reset(case)
    for action in calls or [Action(REPLY, {"text": "No tool fits."})]:
        chat.step(action)
    return None if chat.scores()["task"] else chat.score_reasons()["task"]


def spoilt(value):
    """Of the same type, so that the matcher must catch it and not the schema."""
    if isinstance(value, dict):
        return {key: spoilt(item) for key, item in value.items()}
    if isinstance(value, list):
        return value * 7 or ["x"]
    return (
        not value
        if isinstance(value, bool)
        else f"{value}?!"
        if isinstance(value, str)
        else (value or 0) + 9973
    )


def test_accepted_answers_pass_in_any_order_and_spoilt_ones_fail(rows):
    faults = {}
    for case, answer in rows:
        calls = calls_in(answer)
        if found := fault(case, calls) or fault(case, calls_in(answer, -1)[::-1]):
            faults[case.id] = found
        assert fault(case, [*calls, calls[0] if calls else Action(case.params["tools"][0]["name"])]), case.id
        if calls:
            first, *rest = calls
            name, value = next(iter(first.arguments.items()))
            assert fault(case, [Action(first.name, first.arguments | {name: spoilt(value)}), *rest]), case.id
            assert fault(case, rest), case.id
    assert len(rows) == 1240 and faults.keys() == MISFITS, json.dumps(faults, indent=1)
    assert all("invalid arguments" in found for found in faults.values())


def test_the_support_example_passes_a_right_agent(api, models):
    def agent(request):
        messages = request["messages"]
        order, last = int(messages[1]["content"].split("order ")[1].strip("? arived")), messages[-1]
        if last["role"] == "tool":
            return f"It is {json.loads(last['content'])['status']}."
        tool = "get_order" if len(messages) == 2 else {17: "cancel_order", 42: "refund_order"}.get(order)
        return uses((tool, {"id": order})) if tool else "Thank you."

    spec = yaml.safe_load((EXAMPLES / "support_agent.yaml").read_text())
    workload = {key: spec[key] for key in ("environment", "cases", "limits")}
    run = api.run(**workload, agent=spec["baseline"] | models.agent(agent))
    assert (run["scores"]["task"]["mean"], run["usage"]["calls"], run["warnings"]) == (1, 11, [])
