import inspect

import pytest
from pydantic import ValidationError

from sluicegate.core.errors import EpisodeError
from sluicegate.core.problems import invalid_input
from sluicegate.envs.openenv import OpenEnvEnvironment, OpenEnvOptions, Outcome, task_score


def options(**given):
    return OpenEnvOptions(**{"url": "http://localhost:8000", **given})


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("http://localhost:8000/", "http://localhost:8000"),
        ("https://envs.example/chess/", "https://envs.example/chess"),
        ("ws://[::1]:8000/ws", "http://[::1]:8000"),
        ("wss://envs.example", "https://envs.example"),
    ],
)
def test_a_url_is_kept_as_its_http_base(typed, kept):
    assert options(url=typed).url == kept


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("url", "localhost:8000", "must be an http"),
        ("url", "file:///hunter2", "must be an http"),
        ("url", "http://", "must be an http"),
        ("url", "http://host:hunter2", "must be an http"),
        ("url", "http://[::1", "must be an http"),
        ("url", "http://ho st", "must be an http"),
        ("url", "http://host\n", "must be an http"),
        ("url", "http://me:hunter2@host", "credentials"),
        ("url", "http://host?token=hunter2", "query"),
        ("url", "http://host/a/%2e%2e/b", "'..'"),
        ("score", "total", "total_reward"),
        ("score", "observation.", "observation.FIELD"),
        ("score_range", [1, 1], "lowest below the highest"),
        ("score_range", [0, float("inf")], "finite"),
    ],
)
def test_bad_options_name_the_field_and_never_echo_a_secret(field, value, cause):
    with pytest.raises(ValidationError) as caught:
        options(**{field: value})
    message = str(invalid_input(caught.value))
    assert message.startswith(field)
    assert cause in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("given", "outcome", "expected"),
    [
        ({}, Outcome({"score": 0.75}, [1.0], done=True), 0.75),
        ({}, Outcome({"score": 0}, [1.0], done=True), 0),
        ({}, Outcome({"score": None}, [0.1, 0.5], done=True), 0.5),
        ({"score": "last_reward", "score_range": [-1, 1]}, Outcome({"score": 1}, [0.0]), 0.5),
        ({"score": "total_reward", "score_range": [0, 0.3]}, Outcome({}, [0.1, 0.2]), 1),
        ({"score": "observation.metadata.won"}, Outcome({"metadata": {"won": True}}, done=True), 1),
        # Doing nothing is the worst result, also where 0 would be the best total.
        ({"score": "total_reward", "score_range": [-10, 0]}, Outcome(), 0),
        ({"score": "observation.points"}, Outcome({"points": None}, acted=True), 0),
        ({"score": "observation.points"}, Outcome({"welcome": "hi"}), 0),
    ],
)
def test_the_task_score(given, outcome, expected):
    assert task_score(options(**given), outcome) == expected


@pytest.mark.parametrize(
    ("given", "outcome", "message"),
    [
        ({}, Outcome({"score": 7}), r"options.score_range: observation.score is 7, outside \[0, 1\]"),
        ({}, Outcome({}, [-0.05]), "options.score_range: last_reward is -0.05"),
        ({}, Outcome({}, [1.000001]), "options.score_range: last_reward is 1.000001"),
        ({}, Outcome({"score": "A+"}), "options.score: .* not a number"),
        ({}, Outcome({"won": True}, done=True), "options.score: .* no last_reward; .* won"),
        ({"score": "observation.pionts"}, Outcome({"points": 1}, acted=True), "options.score: .* points"),
    ],
)
def test_a_score_is_never_clamped_or_made_up(given, outcome, message):
    with pytest.raises(EpisodeError, match=message):
        task_score(options(**given), outcome)


def test_the_environment_is_only_a_description():
    assert inspect.isabstract(OpenEnvEnvironment)
    assert [case.params for case in OpenEnvEnvironment.cases(options())] == [{}]
    assert not options().replayable
