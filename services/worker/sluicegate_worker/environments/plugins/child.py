"""The process in which users' code plays one episode, or gives one score."""

import pickle
import socket
import sys
import traceback
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar

import orjson

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, Environment
from sluicegate.core.episode.trajectory import Scorer, Trajectory
from sluicegate.core.scoring.metrics import action_problem
from sluicegate.core.values import JsonObject
from sluicegate.registry import Registry, describe_exception
from sluicegate_worker.environments.plugins import checks
from sluicegate_worker.models.redaction import worker_secrets

Plugin = TypeVar("Plugin", type[Environment], type[Scorer])


class _Changed(Exception):
    """The code on disk is not what the worker loaded."""


class _Child:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._environment: Any = None
        self._method = ""
        self._handlers: dict[str, Callable[..., object]] = {
            "__init__": self._create,
            "reset": self._reset,
            "step": self._step,
            "reject": self._reject,
            "scores": self._scores,
            "score_reasons": self._score_reasons,
            "close": self._close,
            "score": self._score,
        }

    def answer(self, method: str, *arguments: object) -> bytes:
        self._method = method
        try:
            return checks.bounded(orjson.dumps({"value": self._handlers[method](*arguments)}))
        except _Changed:
            return orjson.dumps({"unusable": "its code changed after the worker started; restart the worker"})
        except checks.BadResult as error:
            return orjson.dumps({"error": f"{self._method} {error}"})
        except BaseException as error:  # sys.exit() too
            sys.stderr.write(worker_secrets().error(traceback.format_exc()))
            return orjson.dumps({"error": f"{self._method} raised {describe_exception(error)}"})

    def _create(self, name: str, version: str, state: dict[Any, Any]) -> None:
        cls = _find(self._registry.environments, name, version)
        options = cls.Options.__new__(cls.Options)
        options.__setstate__(state)
        self._environment = cls(options)

    def _reset(self, case: Case) -> JsonObject:
        return checks.opening(self._environment.reset(case), self._environment)

    def _step(self, action: Action) -> JsonObject:
        actions = self._environment.actions
        is_call = not action.is_reply if self._environment.takes_replies else bool(actions)
        if is_call and (problem := action_problem(action, actions)):
            return self._reject(problem)
        return checks.transition(self._environment.step(action))

    def _reject(self, reason: str) -> JsonObject:
        self._method = "reject"
        transition = checks.transition(self._environment.reject(reason))
        return transition | {"error": transition["error"] or reason}

    def _scores(self) -> dict[str, float]:
        return checks.scores(self._environment.scores())

    def _score_reasons(self) -> dict[str, str]:
        return checks.reasons(self._environment.score_reasons())

    def _close(self) -> None:
        if self._environment is not None:
            self._environment.close()

    def _score(self, name: str, version: str, options: JsonObject, trajectory: Trajectory) -> JsonObject:
        cls = _find(self._registry.scorers, name, version)
        self._method = "__init__"
        scorer = cls(cls.Options.model_validate(options))
        self._method = "score"
        return checks.scorers_result(scorer.score(trajectory), cls.score_names)


def _find(classes: Mapping[str, Plugin], name: str, version: str) -> Plugin:
    if name not in classes or classes[name].version != version:
        raise _Changed
    return classes[name]


def serve(line: socket.socket, registry: Registry) -> NoReturn:
    """Answer the worker's requests until it hangs up."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()  # as `random` does by itself; otherwise every episode would draw the same numbers
    child = _Child(registry)
    line.settimeout(None)  # whatever default a plugin has set
    requests = line.makefile("rb")
    line.sendall(b'{"value":null}\n')
    while True:
        line.sendall(child.answer(*pickle.load(requests)) + b"\n")
