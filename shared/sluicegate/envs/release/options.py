"""What a run and a case may say about the release environment."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.values import JsonObject, Spec
from sluicegate.envs.release.classic import CLASSIC_TASKS
from sluicegate.envs.release.task import MOST_STEPS, StepLimit, Task

_WHOLE_PARAMS = {"seed": (0, 2**63 - 1), "max_steps": (1, MOST_STEPS)}
_TEXT_PARAMS = ("task_name", "episode_id")


class ReleaseOptions(Spec):
    """Options of the `release` environment."""

    max_steps: StepLimit | None = None
    """The step limit for cases that set none. By default each task has its own."""
    task_name: str | None = None
    """The task for a case with neither `task_name` nor `seed`. By default it is your first, or else
    `card_completion_easy`."""
    generated: int | None = Field(default=None, strict=True, ge=1, le=100_000)
    """How many generated tasks to play when the request names no cases. Their ids are `seed-0`, `seed-1` and
    so on."""
    generator: Literal[1] = 1
    """The version of the task generator. A version and a seed always give the same task."""
    tasks: list[Task] | None = Field(default=None, min_length=1)
    """Your own tasks, which are played when the request names no cases. In a spec, this may be the name of a
    file."""

    @field_validator("tasks", mode="before")
    @classmethod
    def _is_not_a_path(cls, tasks: object) -> object:
        if isinstance(tasks, str):
            raise ValueError("send the list of tasks itself; only the command line reads a file path")
        return tasks

    @field_validator("tasks")
    @classmethod
    def _names_are_free(cls, tasks: list[Task] | None) -> list[Task] | None:
        for name, count in Counter(task.name for task in tasks or ()).items():
            if name in CLASSIC_TASKS:
                raise ValueError(f"{name!r} is the name of a built-in task")
            if count > 1:
                raise ValueError(f"{count} tasks are named {name!r}")
        return tasks

    @model_validator(mode="after")
    def _default_task_exists(self) -> Self:
        if self.task_name is not None and self.task_name not in self.named_tasks():
            raise ValueError("task_name: " + unknown_name("task", self.task_name, self.named_tasks()))
        return self

    def named_tasks(self) -> Mapping[str, Task]:
        """The user's tasks, then the classic ones."""
        return {task.name: task for task in self.tasks} | CLASSIC_TASKS if self.tasks else CLASSIC_TASKS

    def as_used_by(self, cases: Sequence[Case]) -> Self:
        """Only what bears on these cases, so that options which play them alike are equal."""
        params = [case.params for case in cases]
        falls_back = any(one.get("task_name") is None and one.get("seed") is None for one in params)
        default = (self.task_name or next(iter(self.named_tasks()))) if falls_back else None
        played = {default, *(one.get("task_name") for one in params)}
        tasks = sorted((task for task in self.tasks or () if task.name in played), key=lambda task: task.name)
        max_steps = None if all(one.get("max_steps") for one in params) else self.max_steps
        used = {"generated": None, "task_name": default, "tasks": tasks or None, "max_steps": max_steps}
        return self.model_copy(update=used)


def check_params(params: JsonObject, tasks: Mapping[str, Task], *, under: str) -> None:
    """Refuse a case's params, as fields below `under`. Null is the same as leaving one out."""
    for key, value in params.items():
        if problem := _problem(key, value, tasks):
            raise InvalidInput(problem, field=f"{under}.{key}")


def _problem(key: str, value: object, tasks: Mapping[str, Task]) -> str | None:
    if key not in _WHOLE_PARAMS and key not in _TEXT_PARAMS:
        return unknown_name("param", key, [*_WHOLE_PARAMS, *_TEXT_PARAMS])
    if value is None:
        return None
    if key in _WHOLE_PARAMS:
        low, high = _WHOLE_PARAMS[key]
        fits = type(value) is int and low <= value <= high
        return None if fits else f"must be a whole number from {low} to {high}, not {value!r:.60}"
    if not isinstance(value, str):
        return f"must be a string, not {value!r:.60}"
    if key == "task_name" and value not in tasks:
        return unknown_name("task", value[:120], tasks)
    return None
