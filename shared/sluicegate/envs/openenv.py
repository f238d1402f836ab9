"""The `openenv` environment: its options, and how a remote episode's `task` score is taken."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import field_validator

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Environment
from sluicegate.core.errors import EpisodeError, unknown_name
from sluicegate.core.urls import split_url
from sluicegate.core.values import JsonObject, Spec
from sluicegate.envs.profile import Profile, settings_of

CAN_STOP = "x-sluicegate-stop"
"""In the state schema of sluicegate's own server: a `stop` message ends an episode and gives its score."""
EPISODE_LOST = "episode_lost"
"""Marks an `EXECUTION_ERROR` from sluicegate's own server as a crash, not a refusal."""

_HTTP_SCHEMES = {"http": "http", "https": "https", "ws": "http", "wss": "https"}
_SCORE_SOURCE = re.compile(r"last_reward|total_reward|observation(\.[^.\s]+)+")
_SCORE_OPTION = "environment.options.score"


class OpenEnvOptions(Spec):
    """Where an OpenEnv server is, and how its episodes are scored."""

    url: str
    """The server, such as `http://localhost:8000`."""
    score: str | None = None
    """`last_reward`, `total_reward` or `observation.FIELD`. By default the final observation's `score` if
    there is one, else the last reward."""
    score_range: tuple[float, float] = (0.0, 1.0)
    """The worst and the best value, which become 0 and 1. A value outside is an error."""
    replayable: bool = False
    """Whether the same actions give the same observations, with no effect outside the episode."""
    errors_are_mistakes: bool = False
    """The server raises on illegal actions, so an episode that ends on an exception is still scored."""

    @field_validator("url")
    @classmethod
    def _base_url(cls, url: str) -> str:
        parts = split_url(url, schemes=_HTTP_SCHEMES, plain=False)
        if "?" in url:
            raise ValueError("can't have a query")
        path = parts.path.rstrip("/")
        if parts.scheme.startswith("ws"):
            path = path.removesuffix("/ws")
        return f"{_HTTP_SCHEMES[parts.scheme]}://{parts.netloc}{path}"

    @field_validator("score")
    @classmethod
    def _known_source(cls, score: str | None) -> str | None:
        if score is not None and not _SCORE_SOURCE.fullmatch(score):
            raise ValueError(
                unknown_name("source", score, ["last_reward", "total_reward", "observation.FIELD"])
            )
        return score

    @field_validator("score_range")
    @classmethod
    def _ascending(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if not 0 < bounds[1] - bounds[0] < math.inf:
            raise ValueError("must be [lowest, highest], with the lowest below the highest")
        return bounds


class OpenEnvEnvironment(Environment):
    """Any OpenEnv server. A case's `params` go to its reset, and its actions are read from the server."""

    # It stays abstract: playing it takes I/O, which is the worker's job.
    name = "openenv"
    Options = OpenEnvOptions
    replayable = False

    @classmethod
    def cases(cls, options: Any) -> Sequence[Case]:
        return [Case(id="default")]


class OpenEnvProfile(Profile):
    session = "remote"
    has_own_episodes = False
    has_actions = True  # The server describes them once it is reached.

    def task_settings(self, options: OpenEnvOptions, cases: Sequence[Case]) -> JsonObject:
        return {name: value for name, value in settings_of(options).items() if name != "replayable"}

    def shown(self, options: OpenEnvOptions, case: Case) -> JsonObject:
        return {"params": case.params, "options": self.task_settings(options, [case])}

    def columns_read(self, options: OpenEnvOptions, case: Case) -> Sequence[str]:
        return ()


@dataclass(slots=True)
class Outcome:
    """What a server has said so far that bears on the score."""

    observation: JsonObject = field(default_factory=dict)
    """The latest one, with its metadata."""
    rewards: list[float] = field(default_factory=list)
    """Those that were not null."""
    done: bool = False
    acted: bool = False
    """Whether the server has accepted any action."""


def task_score(options: OpenEnvOptions, outcome: Outcome) -> float:
    """The score in [0, 1]. An agent that stopped before the server gave any value gets 0."""
    source = options.score
    if source is None:
        source = "last_reward" if outcome.observation.get("score") is None else "observation.score"
    value = _read(source, outcome)
    if value is None:
        if outcome.done:
            raise _no_value(source, outcome)
        return 0.0
    if not isinstance(value, int | float):
        raise EpisodeError(f"{_SCORE_OPTION}: {source} is {value!r:.60}, which is not a number")
    low, high = options.score_range
    # Rounding forgives only the error of adding floats: 0.1 + 0.2 is within [0, 0.3].
    score = round((value - low) / (high - low), 12)
    if not 0 <= score <= 1:
        raise EpisodeError(
            f"environment.options.score_range: {source} is {value:.12g}, outside [{low:.12g}, {high:.12g}]; "
            f"widen the range, or set {_SCORE_OPTION} to another source"
        )
    return abs(score)


def _read(source: str, outcome: Outcome) -> object:
    if source == "last_reward":
        return outcome.rewards[-1] if outcome.rewards else None
    if source == "total_reward":
        return sum(outcome.rewards) if outcome.rewards else None
    path = source.split(".")[1:]
    if outcome.acted and path[0] not in outcome.observation:
        # A misspelt field must not pass for 0 on a server that never ends.
        raise _no_value(source, outcome)
    value: object = outcome.observation
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _no_value(source: str, outcome: Outcome) -> EpisodeError:
    fields = ", ".join(sorted(outcome.observation)[:30]) or "none"
    return EpisodeError(
        f"{_SCORE_OPTION}: the server gave no {source}; the final observation's fields are: {fields}"
    )
