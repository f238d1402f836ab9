"""The rules of play on the classic tasks."""

import copy
import json
from pathlib import Path

import jsonschema
import pytest

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action
from sluicegate.core.errors import Conflict
from sluicegate.envs.release import ReleaseEnvironment

REFERENCE = Path(__file__).parents[1] / "data" / "release_episodes.jsonl"
EPISODES = [json.loads(line) for line in REFERENCE.read_text().splitlines()]
ERROR_WORDS = {
    "unknown_document": "unknown document",
    "field_not_editable": "is not editable",
    "empty_value": "is empty",
    "invalid_decision": "unknown decision",
}


def start(**params):
    environment = ReleaseEnvironment()
    return environment, environment.reset(Case(params=params))


def test_every_reference_episode_matches_step_for_step():
    assert len(EPISODES) == 150
    for number, episode in enumerate(EPISODES, 1):
        environment, _ = start(task_name=episode["task_name"])
        for step in episode["steps"]:
            arguments = dict(step["action"])
            result = environment.step(Action(arguments.pop("action_type"), arguments))
            seen = result.observation
            played = {key: seen[key] for key in step.keys() & seen.keys()} | {
                "action": step["action"],
                "package_changed": seen["metadata"]["package_changed"],
                "error": result.error
                and next(k for k, words in ERROR_WORDS.items() if words in result.error),
            }
            assert played == step, f"episode {number}"
            assert (result.reward, result.done) == (step["reward"], step["done"])
            assert result.error == seen["last_action_error"]
        assert environment.scores()["task"] == episode["steps"][-1]["score"]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (Action("deploy"), "unknown action 'deploy'; choose from inspect, set_decision, set_field, submit"),
        (Action(""), "unknown action ''"),
        (Action("inspect"), "unknown document ''; choose from eval_sheet, release_brief, risk_note"),
        (Action("inspect", {"target": ["eval_sheet"]}), "target must be a string"),
        (Action("inspect", {"target": "x" * 100_000}), "unknown document 'xxx"),
        (Action("set_field", {"target": "owner", "value": 1}), "field 'owner' is not editable"),
        (Action("set_field", {"target": "release_channel", "value": "beta"}), "use set_decision"),
        (Action("set_field", {"target": "base_model", "value": {"a": 1}}), "value must be a string"),
        (Action("set_field", {"target": "base_model", "value": None}), "the value for base_model is empty"),
        (Action("set_decision", {"value": True}), "value must be a string"),
    ],
)
def test_a_mistake_costs_a_step_and_changes_nothing(action, message):
    environment, opening = start()
    result = environment.step(action)
    assert message in result.error
    assert len(result.error) < 200
    assert (result.reward, result.observation["remaining_steps"]) == (-0.05, 7)
    assert result.observation["package_snapshot"] == opening["package_snapshot"]
    assert environment.step(Action("submit")).observation["last_action_error"] is None


def test_an_unreadable_reply_is_a_mistake_and_can_end_the_episode():
    environment, _ = start(max_steps=2)
    first, second = environment.reject("no JSON"), environment.reject("no JSON")
    assert (first.reward, first.done, first.error) == (-0.05, False, "no JSON")
    assert (second.reward, second.done, second.observation["last_action_error"]) == (-0.05, True, "no JSON")


def test_unused_arguments_fit_the_schema_and_are_ignored():
    schemas = {spec.name: spec.parameters for spec in ReleaseEnvironment.actions}
    environment, _ = start()
    for action in (
        Action("inspect", {"target": "eval_sheet", "value": ""}),
        Action("set_field", {"target": "limitations", "value": "some", "why": 1}),
        Action("set_decision", {"target": "", "value": " Beta "}),
        Action("submit", {"target": None, "value": []}),
    ):
        jsonschema.validate(action.arguments, schemas[action.name])
        assert environment.step(action).error is None


def test_steps_outside_an_episode_are_refused():
    with pytest.raises(Conflict, match="reset first"):
        ReleaseEnvironment().step(Action("submit"))
    environment, _ = start()
    assert environment.step(Action("submit")).observation["metadata"]["submitted"] is True
    with pytest.raises(Conflict, match="has ended"):
        environment.step(Action("submit"))
    with pytest.raises(Conflict, match="has ended"):
        environment.reject("no JSON")


def test_scores_and_state_describe_an_unfinished_episode():
    environment, _ = start(task_name="launch_gate_hard", episode_id="e1")
    environment.step(Action("inspect", {"target": "launch_policy"}))
    environment.step(Action("set_decision", {"value": "hold"}))
    assert environment.scores() == {
        "task": 0.25,
        "check.known_regressions": 0,
        "check.launch_blockers": 0,
        "check.public_summary": 0,
        "check.release_channel": 1,
    }
    assert environment.state() == {
        "episode_id": "e1",
        "step_count": 2,
        "task_name": "launch_gate_hard",
        "difficulty": "hard",
        "completed_checks": ["release_channel"],
        "inspected_documents": ["launch_policy"],
        "release_decision": "hold",
        "score": 0.25,
    }


def test_observations_are_plain_json_and_share_nothing_with_the_episode():
    actions = [Action("inspect", {"target": "eval_sheet"}), Action("set_decision", {"value": "beta"})]
    environment, opening = start()
    kept = [opening, *(environment.step(action).observation for action in actions)]
    assert json.loads(json.dumps(kept)) == kept

    environment, seen = start()
    for expected, action in zip(kept, [*actions, Action("submit")], strict=True):
        assert copy.deepcopy(seen) == expected
        for value in (*seen.values(), *environment.state().values()):
            if isinstance(value, dict | list):
                value.clear()
        seen = environment.step(action).observation


def test_a_task_can_be_told_by_its_document_names():
    """The benchmarks' scripted server picks its plan by searching the request for these."""
    markers = {
        "card_completion_easy": "risk_note",
        "policy_alignment_medium": "license_audit",
        "launch_gate_hard": "red_team_note",
    }
    for name, marker in markers.items():
        environment, seen = start(task_name=name)
        for document in seen["document_index"]:
            seen = environment.step(Action("inspect", {"target": document})).observation
        request = f"{environment.instructions} {environment.actions} {seen}"
        assert [word for word in markers.values() if word in request] == [marker]
