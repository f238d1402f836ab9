import json
import socket
from pathlib import Path

import pytest

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, ActionSpec
from sluicegate.core.episode.trajectory import Step
from sluicegate.core.scoring.metrics import action_problem, trajectory_metrics, trajectory_score

DATA = Path(__file__).parents[2] / "data"
TOOLS = json.loads((DATA / "trajectory_metrics_tools.json").read_text())
ACTIONS = [ActionSpec(name, parameters=schema) for name, schema in TOOLS.items()]
NAMES = {
    "tac": "valid_actions",
    "scsr": "error_recovery",
    "arr": "repeated_actions",
    "lcf": "loops",
    "ter": "distinct_results",
    "pmed": "path_distance",
    "ase": "path_efficiency",
}


def problem(schema, **arguments):
    return action_problem(Action("act", arguments), [ActionSpec("act", parameters=schema)])


def test_reference_trajectories():
    rows = [json.loads(line) for line in (DATA / "trajectory_metrics.jsonl").read_text().splitlines()]
    assert len(rows) == 120
    for row in rows:
        steps = [
            Step(
                Action(call["name"], call["arguments"]),
                call["output"],
                error="no" if call["failed"] else None,
            )
            for call in row["calls"]
        ]
        metrics = trajectory_metrics(steps, ACTIONS, Case(metadata={"reference_path": row["reference"]}))
        assert metrics == pytest.approx(
            {NAMES[key]: value for key, value in row["expected"].items()}, abs=1e-6
        )


def test_no_calls():
    assert trajectory_metrics([], ACTIONS, Case(metadata={"reference_path": "search, open"})) == {
        "valid_actions": 1,
        "error_recovery": 1,
        "repeated_actions": 0,
        "loops": 0,
        "distinct_results": 0,
        "path_distance": 2,
        "path_efficiency": 0,
    }


def test_an_environment_without_actions_has_no_metrics():
    assert trajectory_metrics([Step(Action("answer"), None)], [], Case()) == {}


def test_key_order_and_the_word_error_mean_nothing():
    steps = [
        Step(Action("open", {"a": 1, "b": 2}), {"x": "error", "y": 1}),
        Step(Action("open", {"b": 2, "a": 1}), {"y": 1, "x": "error"}),
    ]
    metrics = trajectory_metrics(steps, ACTIONS, Case())
    assert (metrics["repeated_actions"], metrics["distinct_results"], metrics["error_recovery"]) == (
        0.5,
        0.5,
        1,
    )
    assert "path_distance" not in metrics


def test_huge_integers_are_valid_and_unreadable_replies_are_not():
    steps = [Step(Action("open", {"page": 10**30}), 10**30), Step(Action(""), None, error="no action")]
    assert trajectory_metrics(steps, ACTIONS, Case())["valid_actions"] == 0.5


def test_problems_name_the_cause():
    assert "did you mean 'open'" in action_problem(Action("opn"), ACTIONS)
    assert "page: True is not of type 'integer'" in action_problem(Action("open", {"page": True}), ACTIONS)
    long = action_problem(Action("open", {"page": "x" * 100_000}), ACTIONS)
    assert len(long) < 400
    assert long.endswith("is not of type 'integer'")


def test_actions_of_one_name_keep_their_own_schemas():
    assert problem({"required": ["a"]}, a=1) is None
    assert "'b' is a required property" in problem({"required": ["b"]}, a=1)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "thing"},
        {"properties": 7},
        {"$schema": []},
        {"$ref": "#"},
        {"$ref": "#/$defs/absent"},
        {"properties": {"a": {"pattern": "("}}},
        {"properties": {"a": {"pattern": "^(a|aa)+$"}}},
    ],
)
def test_a_broken_schema_is_not_the_agents_fault(schema):
    assert problem(schema, a="a" * 80 + "!") is None


def test_local_references_and_patterns_are_checked():
    schema = {"properties": {"a": {"$ref": "#/$defs/word"}}, "$defs": {"word": {"pattern": r"^\p{L}+$"}}}
    assert problem(schema, a="café") is None
    assert "does not match" in problem(schema, a="42")


def test_remote_references_are_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/schema"
        schema = {"$schema": url, "properties": {"a": {"$ref": url}, "b": {"type": "string"}}}
        assert problem(schema, a=1, b="fine") is None
        assert "b: 2 is not of type 'string'" in problem(schema, a=1, b=2)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("metrics", "judged", "expected"),
    [
        ((1, 0.5, 0.25, 1), (), 0.6),
        ((0.54, 0.85, 0, 0), (0.88, 0.69, 0.92), 0.776),
        ((0, 0, 1, 3), (), 0),
    ],
)
def test_composite(metrics, judged, expected):
    named = dict(zip(("valid_actions", "error_recovery", "repeated_actions", "loops"), metrics, strict=True))
    assert trajectory_score(**named, judged=judged) == pytest.approx(expected)
