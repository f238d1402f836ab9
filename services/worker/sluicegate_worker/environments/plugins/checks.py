"""Turns what users' code returns into clean JSON data, or says what is wrong with it."""

import math
import re
import reprlib
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

from sluicegate.core.episode.environment import Environment, Transition
from sluicegate.core.episode.trajectory import Score
from sluicegate.core.values import JsonObject, clean_json, clean_text
from sluicegate.registry import actions_problem

MAX_REPLY_BYTES = 4_000_000
_MAX_DEPTH = 64
_MAX_SCORES = 100
_MAX_REWARD = 1e300  # so that an episode's total is finite too
_CHECK_NAME = re.compile(r"check\.[A-Za-z0-9_.-]{1,94}")


class BadResult(Exception):
    """The message goes on from the method's name: "step" + "returned …"."""


def bounded(reply: bytes) -> bytes:
    if len(reply) > MAX_REPLY_BYTES:
        raise BadResult(f"returned {len(reply):,} bytes of JSON; the limit is {MAX_REPLY_BYTES:,}")
    return reply


def opening(observation: object, environment: Environment) -> JsonObject:
    # The class's own were checked when it was loaded, but an instance may replace them.
    if environment.actions is not type(environment).actions and (
        problem := actions_problem(environment.actions)
    ):
        raise BadResult(f"left unusable actions: {problem}")
    actions = [
        {"name": action.name, "description": action.description, "parameters": action.parameters}
        for action in environment.actions
    ]
    return {
        "observation": _data(observation, "observation"),
        "actions": _data(actions, "actions"),
        "instructions": _text(environment.instructions, "instructions") or "",
    }


def transition(result: object) -> JsonObject:
    if not isinstance(result, Transition):
        raise BadResult(f"returned {_show(result)}, not a Transition")
    done = _data(result.done, "done")
    if not isinstance(done, bool):
        raise _wrong("done", done, "it must be True or False")
    reward = _number(result.reward, "reward")
    if abs(reward) > _MAX_REWARD:
        raise _wrong("reward", reward, f"it must lie within ±{_MAX_REWARD:g}")
    return {
        "observation": _data(result.observation, "observation"),
        "reward": reward,
        "done": done,
        "error": _text(result.error, "error") or None,
        "closing": bool(result.closing),
    }


def scores(result: object) -> dict[str, float]:
    if not isinstance(result, Mapping) or "task" not in result:
        raise BadResult(f"returned {_show(result)}, not a mapping with a 'task' score")
    if len(result) > _MAX_SCORES:
        raise BadResult(f"returned {len(result):,} scores; the limit is {_MAX_SCORES}")
    for name in result:
        if name != "task" and not (isinstance(name, str) and _CHECK_NAME.fullmatch(name)):
            raise BadResult(
                f"returned a score named {_show(name)}; all but 'task' must be named check.NAME, "
                "with letters, digits, _, . or -"
            )
    return {str(name): _share(value, name) for name, value in result.items()}


def reasons(result: object) -> dict[str, str]:
    if not isinstance(result, Mapping):
        raise BadResult(f"returned {_show(result)}, not a mapping from scores' names to text")
    return {str(name): text for name, value in result.items() if (text := _text(value, str(name)))}


def scorers_result(result: object, names: Sequence[str]) -> JsonObject:
    """`names` are its class's `score_names`."""
    if not isinstance(result, Mapping):
        if names:
            raise BadResult(f"returned {_show(result)}, not a mapping with the scores {', '.join(names)}")
        return _score(result, "value")
    if not names or result.keys() != set(names):
        raise BadResult(
            f"returned the scores {_show([*result])}, so its class's `score_names` must list just these"
        )
    return {"named": {name: _score(result[name], name) for name in names}}


def _score(result: object, name: str) -> JsonObject:
    value, reason = (result.value, result.reason) if isinstance(result, Score) else (result, None)
    return {"value": _share(value, name), "reason": _text(reason, "reason")}


def _share(value: object, where: str) -> float:
    number = _number(value, where)
    if not 0 <= number <= 1:
        raise _wrong(where, value, "it must lie in [0, 1]")
    return number


def _number(value: object, where: str) -> float:
    if isinstance(value, bool):
        raise _wrong(where, value, "it must be a number, so use float() if you mean 0 or 1")
    if not isinstance(value, Real | Decimal) or not -math.inf < float(value) < math.inf:
        raise _wrong(where, value, "it must be a finite number")
    return float(value)


def _text(value: object, where: str) -> str | None:
    if value is not None and not isinstance(value, str):
        raise _wrong(where, value, "it must be text")
    return value and clean_text(value)


def _data(value: object, where: str) -> Any:
    return clean_json(_plain(value, where, _MAX_DEPTH))


def _plain(value: object, where: str, depth: int) -> object:
    if depth < 0:
        raise BadResult(f"returned data that contains itself or is nested more than {_MAX_DEPTH} deep")
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Mapping):
        return {key: _plain(item, f"{where}.{key}", depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, f"{where}[{index}]", depth - 1) for index, item in enumerate(value)]
    if hasattr(value, "tolist"):  # the arrays and scalars of NumPy and its kin
        return _plain(value.tolist(), where, depth - 1)
    raise _wrong(where, value, f"a {type(value).__name__} is not JSON data")


def _wrong(where: str, value: object, rule: str) -> BadResult:
    return BadResult(f"returned {_one_line(where)[:200]} = {_show(value)}; {rule}")


def _show(value: object) -> str:
    return _one_line(reprlib.repr(value))


def _one_line(text: str) -> str:
    return " ".join(clean_text(text).split())
