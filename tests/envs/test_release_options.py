"""Options, case params, users' own tasks, and the scripted agents on named tasks."""

from pathlib import Path

import pytest
import yaml
from pydantic import ValidationError

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action
from sluicegate.core.errors import InvalidInput
from sluicegate.envs.release import ReleaseEnvironment, ReleaseOptions
from sluicegate.envs.release.scripted import SCRIPTED_AGENTS

EXAMPLES = yaml.safe_load((Path(__file__).parents[2] / "examples" / "release_tasks.yaml").read_text())
CLASSIC = ["card_completion_easy", "policy_alignment_medium", "launch_gate_hard"]
OWNER = {"field": "owner", "exact": "us"}


def results(agent, options):
    """The task score and total reward of each of the environment's own cases."""
    played = []
    for case in ReleaseEnvironment.cases(options):
        environment, total = ReleaseEnvironment(options), 0
        seen = environment.reset(case)
        while not seen["done"]:
            seen = environment.step(SCRIPTED_AGENTS[agent](seen)).observation
            assert seen["last_action_error"] is None
            total += seen["reward"]
        played.append((environment.scores()["task"], round(total, 2)))
    return played


def test_careful_plays_the_classic_tasks_perfectly_and_hasty_does_not():
    assert results("careful", ReleaseOptions()) == [(1.0, 2.12)] * 3
    assert results("hasty", ReleaseOptions()) == [(0.75, 1.58)] * 3


def test_the_example_tasks_can_be_solved_from_their_documents():
    options = ReleaseOptions(tasks=EXAMPLES)
    assert [score for score, _ in results("careful", options)] == [1.0, 1.0]
    assert [score for score, _ in results("hasty", options)] == [1.0, 0.0]


def test_options_survive_storage_and_record_the_generator():
    options = ReleaseOptions(tasks=EXAMPLES, generated=2)
    stored = options.model_dump(mode="json")
    assert stored["generator"] == 1
    assert ReleaseOptions.model_validate(stored) == options


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({}, CLASSIC),
        ({"generated": 2}, ["seed-0", "seed-1"]),
        ({"tasks": EXAMPLES}, ["support_bot_refresh", "transcriber_upgrade"]),
        ({"tasks": EXAMPLES[:1], "generated": 1}, ["support_bot_refresh", "seed-0"]),
    ],
)
def test_own_cases(options, ids):
    options = ReleaseOptions(**options)
    cases = ReleaseEnvironment.cases(options)
    ReleaseEnvironment.check_cases(options, cases)
    assert [case.id for case in cases] == ids


@pytest.mark.parametrize(
    ("options", "params", "task_name", "steps"),
    [
        ({}, {}, "card_completion_easy", 8),
        ({}, {"seed": None, "task_name": None, "max_steps": None}, "card_completion_easy", 8),
        ({"task_name": "launch_gate_hard", "max_steps": 5}, {}, "launch_gate_hard", 5),
        ({"task_name": "launch_gate_hard"}, {"seed": 0}, "card_completion", 14),
        (
            {"max_steps": 5},
            {"task_name": "launch_gate_hard", "seed": 0, "max_steps": 3},
            "launch_gate_hard",
            3,
        ),
        ({"tasks": EXAMPLES}, {}, "support_bot_refresh", 8),
        ({"tasks": EXAMPLES}, {"task_name": "launch_gate_hard"}, "launch_gate_hard", 8),
    ],
)
def test_params_come_before_options(options, params, task_name, steps):
    seen = ReleaseEnvironment(ReleaseOptions(**options)).reset(Case(params=params))
    assert (seen["task_name"], seen["remaining_steps"]) == (task_name, steps)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"task_name": "nope"}, f"unknown task 'nope'; choose from {', '.join(sorted(CLASSIC))}"),
        ({"task_name": ""}, "unknown task ''"),
        ({"task_name": ["a"]}, "must be a string"),
        ({"task": "a"}, "choose from episode_id, max_steps, seed, task_name"),
        ({"seed": "7"}, "must be a whole number from 0"),
        ({"seed": True}, "must be a whole number from 0"),
        ({"seed": -1}, "must be a whole number from 0"),
        ({"max_steps": 0}, "must be a whole number from 1 to 1000, not 0"),
    ],
)
def test_bad_params_are_refused_before_play_and_at_reset(params, message):
    with pytest.raises(InvalidInput, match=message) as refusal:
        ReleaseEnvironment.check_cases(ReleaseOptions(), [Case(), Case(params=params)])
    assert refusal.value.field == f"cases.1.params.{next(iter(params))}"
    with pytest.raises(InvalidInput, match=message):
        ReleaseEnvironment().reset(Case(params=params))


def changed(**changes):
    return {"tasks": [EXAMPLES[0] | changes]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task_name": "nope"}, "unknown task 'nope'"),
        ({"generator": 2}, "should be 1"),
        ({"generated": True}, "valid integer"),
        ({"tasks": "mine.yaml"}, "only the command line reads a file path"),
        ({"tasks": EXAMPLES[:1] * 2}, "2 tasks are named 'support_bot_refresh'"),
        (changed(name="launch_gate_hard"), "name of a built-in task"),
        (changed(fields={"release_channel": "beta"}), "every package has it"),
        (changed(fixed={"owner": "us"}), "'owner' is in both"),
        (changed(checks=[{"field": "product", "exact": "x"}]), "unknown field 'product'"),
        (changed(checks=[OWNER, OWNER]), "'owner' has 2 checks"),
        (changed(checks=[{"field": "owner"}]), "either exact or contains_all"),
        (changed(checks=[OWNER | {"contains_all": ["us"]}]), "either exact or contains_all"),
        (changed(checks=[OWNER | {"contains_none": ["US"]}]), "rules out text that the check demands"),
        (changed(checks=[OWNER | {"weight": 0.5}]), "weights add up to 0.5"),
        (changed(checks=[{"field": "release_channel", "exact": "ga"}]), "one of public, beta, hold"),
        (changed(checks=[{"field": "release_channel", "contains_all": ["beta"]}]), "needs exact"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(ValidationError, match=message):
        ReleaseOptions(**options)


def test_the_score_is_capped_and_a_ruled_out_token_fails_its_check():
    languages = EXAMPLES[0]["checks"][1]
    options = ReleaseOptions(**changed(checks=[OWNER | {"weight": 0.8}, languages | {"weight": 0.8}]))
    environment = ReleaseEnvironment(options)
    environment.reset(Case())
    writes = [("owner", "us"), ("languages", "English, German, Polish"), ("languages", "English, German")]
    steps = [
        environment.step(Action("set_field", {"target": field, "value": text})) for field, text in writes
    ]
    assert [step.observation["score"] for step in steps] == [0.8, 0.8, 1.0]
