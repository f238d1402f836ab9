"""One connection's episodes. Everything here may block, so it runs on that connection's own thread."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from uuid import uuid4

import orjson
import structlog

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, Environment, Transition
from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.scoring.metrics import action_problem
from sluicegate.core.values import JsonObject, Spec, clean_json
from sluicegate.envs.catalog import profile_of
from sluicegate.envs.openenv import EPISODE_LOST
from sluicegate.registry import describe_exception
from sluicegate_api.env_server.schemas import served_actions

log = structlog.get_logger(__name__)

_STANDARD_PARAMS = {"seed", "episode_id"}


class ProtocolError(Exception):
    """Becomes an `error` message."""

    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.data = {"message": message, "code": code, **details}


@dataclass(frozen=True, slots=True)
class ServedEnvironment:
    """What is being served."""

    environment: type[Environment]
    options: Spec
    default_params: JsonObject
    own_cases: Mapping[str, Case]

    def case(self, data: JsonObject) -> Case:
        """The case that a reset with this data asks for."""
        given = {
            key: value for key, value in data.items() if value is not None or key not in self._optional()
        }
        profile = profile_of(self.environment)
        defaults, case = profile.reset_defaults(self.default_params, given), Case()
        if not profile.resets_by_params and self.own_cases and given.keys() <= _STANDARD_PARAMS:
            case = next(iter(self.own_cases.values()))
        if "case_id" in given and self.own_cases:
            case_id = str(given.pop("case_id"))
            if case_id not in self.own_cases:
                raise InvalidInput(unknown_name("case", case_id, self.own_cases), field="case_id")
            case = self.own_cases[case_id]
            given = case.params | given
        # A deep copy, so that what one episode does to its case can't reach the next.
        case = case.model_copy(update={"params": case.params | defaults | given}).model_copy(deep=True)
        try:
            self.environment.check_cases(self.options, [case])
        except InvalidInput as error:
            field = error.field and error.field.removeprefix("cases.0.").removeprefix("params.")
            raise InvalidInput(error.message, field=field) from None
        return case

    def _optional(self) -> set[str]:
        """Typed clients send null for what they leave out."""
        return _STANDARD_PARAMS | self.default_params.keys()


class ServedEpisodes:
    def __init__(self, served: ServedEnvironment) -> None:
        self._served = served
        self._environment: Environment | None = None
        self._episode_id: object = None
        self._steps = 0
        self._done = False

    def answer(self, kind: str, data: JsonObject) -> JsonObject:
        """The data of the reply to a `reset`, `step`, `state` or `stop`."""
        handlers: dict[str, Callable[[JsonObject], JsonObject]] = {
            "reset": self._reset,
            "step": self._step,
            "state": self._state,
            "stop": self._stop,
        }
        try:
            reply: JsonObject = orjson.loads(orjson.dumps(clean_json(handlers[kind](data)), default=_plain))
        except ProtocolError:
            raise
        except BaseException as error:  # sys.exit() too
            if kind == "reset" and isinstance(error, InvalidInput):
                self.close()
                raise ProtocolError("VALIDATION_ERROR", str(error)) from None
            log.exception("environment crashed", environment=self._served.environment.name, during=kind)
            self.close()  # Its state is unknown, so the episode can't go on.
            message = f"{kind} raised {describe_exception(error)}"
            raise ProtocolError("EXECUTION_ERROR", message, **{EPISODE_LOST: True}) from None
        return reply

    def close(self) -> None:
        environment, self._environment = self._environment, None
        try:
            if environment is not None:
                environment.close()
        except BaseException:
            log.exception("environment crashed", environment=self._served.environment.name, during="close")

    def _reset(self, data: JsonObject) -> JsonObject:
        self.close()
        case = self._served.case(data)
        self._environment = self._served.environment(self._served.options)
        self._episode_id, self._steps, self._done = data.get("episode_id") or str(uuid4()), 0, False
        return _payload(_as_object(self._environment.reset(case)), None, False)

    def _step(self, data: JsonObject) -> JsonObject:
        environment = self._playing()
        transition, error = _play(environment, data)
        if not isinstance(transition, Transition):
            raise TypeError(f"the result is a {type(transition).__name__}, not a Transition")
        if not math.isfinite(transition.reward):
            raise ValueError(f"the reward is {transition.reward}")
        self._steps += 1
        self._done = bool(transition.done or transition.closing)
        observation = _as_object(transition.observation)
        if error := transition.error or error:
            observation["last_action_error"] = error
        if self._done:
            observation["score"] = _task_score(environment)
        return _payload(observation, float(transition.reward), self._done)

    def _state(self, _: JsonObject) -> JsonObject:
        own = {} if self._environment is None else self._environment.state()
        return {"episode_id": self._episode_id, "step_count": self._steps, **own}

    def _stop(self, _: JsonObject) -> JsonObject:
        # It ends the episode, or an agent could use it to read a score that the task hides.
        score = _task_score(self._playing())
        self._done = True
        return {"score": score}

    def _playing(self) -> Environment:
        if self._environment is None:
            raise ProtocolError("EXECUTION_ERROR", "no episode is in progress; reset first")
        if self._done:
            raise ProtocolError("EXECUTION_ERROR", "the episode has ended; reset to start another")
        return self._environment


def _play(environment: Environment, data: JsonObject) -> tuple[object, str | None]:
    """What the environment returns, and why the action did not reach its `step`."""
    specs = served_actions(environment)
    arguments = dict(data)
    name = arguments.pop("action_type", "")
    if not any(spec.name == name and "metadata" in spec.parameters.get("properties", ()) for spec in specs):
        arguments.pop("metadata", None)  # OpenEnv's typed actions all carry it.
    if not isinstance(name, str):
        problem: str | None = "action_type must be a string"
    elif profile_of(type(environment)).checks_actions:
        problem = None  # Its rules say what each malformed action earns.
    else:
        problem = action_problem(Action(name, arguments), specs)
    if problem:
        return environment.reject(problem), problem
    return environment.step(Action(name, arguments)), None


def _task_score(environment: Environment) -> float:
    score = environment.scores()["task"]
    if not 0 <= score <= 1:
        raise ValueError(f"the task score is {score}, outside [0, 1]")
    return float(score)


def _as_object(observation: object) -> JsonObject:
    if isinstance(observation, Mapping):
        return dict(observation)
    return {"text" if isinstance(observation, str) else "value": observation}


def _payload(observation: JsonObject, reward: float | None, done: bool) -> JsonObject:
    payload = {"observation": observation, "reward": reward, "done": done}
    if isinstance(observation.get("metadata"), dict):
        payload["metadata"] = observation["metadata"]
    return payload


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy and its kin
        return value.tolist()
    raise TypeError
