"""The release environment's face: its actions, its cases, and which task a case plays."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, ActionSpec, Environment, Transition
from sluicegate.core.errors import Conflict
from sluicegate.core.values import JsonObject
from sluicegate.envs.profile import Profile, settings_of
from sluicegate.envs.release.classic import CLASSIC_TASKS
from sluicegate.envs.release.episode import Episode
from sluicegate.envs.release.generated import family_of, generate
from sluicegate.envs.release.options import ReleaseOptions, check_params


def _action(name: str, description: str, **arguments: str) -> ActionSpec:
    # Further properties stay allowed, because the environment ignores the arguments that it doesn't use.
    properties = {key: {"type": "string", "description": text} for key, text in arguments.items()}
    required = {"required": list(arguments)} if arguments else {}
    return ActionSpec(name, description, {"type": "object", "properties": properties, **required})


class ReleaseEnvironment(Environment):
    """Prepare a model for release: read the evidence, fill in the package and pick a channel."""

    name = "release"
    Options = ReleaseOptions
    actions = (
        _action("inspect", "Read a document.", target="A name from document_index."),
        _action("set_field", "Write a field.", target="A name from available_fields.", value="The new text."),
        _action("set_decision", "Choose the release channel.", value="public, beta or hold."),
        _action("submit", "Hand in the package and end the episode."),
    )
    instructions = (
        "You prepare a model for release. Inspect the documents that the goal needs, fill in each available "
        "field from what they say, set the release channel that the evidence supports, then submit. "
        "Every action costs a step, so don't guess or repeat yourself."
    )

    options: ReleaseOptions
    _episode: Episode | None = None

    @classmethod
    def cases(cls, options: ReleaseOptions) -> Sequence[Case]:
        tasks = options.tasks or ([] if options.generated else CLASSIC_TASKS.values())
        named = [
            Case(id=task.name, params={"task_name": task.name}, tags=[task.difficulty]) for task in tasks
        ]
        seeds = range(options.generated or 0)
        return named + [
            Case(id=f"seed-{seed}", params={"seed": seed}, tags=[family_of(seed)]) for seed in seeds
        ]

    @classmethod
    def check_cases(cls, options: ReleaseOptions, cases: Sequence[Case]) -> None:
        tasks = options.named_tasks()
        for position, case in enumerate(cases):
            check_params(case.params, tasks, under=f"cases.{position}.params")

    def reset(self, case: Case) -> JsonObject:
        params, tasks = case.params, self.options.named_tasks()
        check_params(params, tasks, under="params")
        name, seed = params.get("task_name"), params.get("seed")
        # A named task wins, because trainers pass a seed to every reset.
        if name is None and seed is not None:
            task = generate(seed)
        else:
            task = tasks[name or self.options.task_name or next(iter(tasks))]
        self._episode = Episode(
            task,
            max_steps=params.get("max_steps") or self.options.max_steps or task.step_limit(),
            task_count=len(tasks),
            episode_id=params.get("episode_id") or case.id or task.name,
        )
        return self._episode.opening()

    def step(self, action: Action) -> Transition:
        return self._playing().step(action)

    def reject(self, reason: str) -> Transition:
        return self._playing().step(Action(""), unreadable=reason)

    def scores(self) -> Mapping[str, float]:
        return self._playing().scores()

    def score_reasons(self) -> Mapping[str, str]:
        return self._playing().score_reasons()

    def state(self) -> JsonObject:
        return self._episode.state() if self._episode else {"episode_id": None, "step_count": 0}

    def _playing(self) -> Episode:
        if self._episode is None:
            raise Conflict("no episode has begun; reset first")
        return self._episode


class ReleaseProfile(Profile):
    session = "in_process"
    resets_by_params = checks_actions = True
    file_options = ("tasks",)
    param_variables: ClassVar = {"task_name": "MODEL_RELEASE_TASK", "max_steps": "MODEL_RELEASE_MAX_STEPS"}

    def options_for_gate(self, given: JsonObject) -> JsonObject:
        picks_tasks = any(given.get(name) is not None for name in ("generated", "tasks", "task_name"))
        # Three classic tasks can't support a verdict.
        return given if picks_tasks else {**given, "generated": 600}

    def most_turns(self, options: ReleaseOptions, case: Case) -> int:
        return int(ReleaseEnvironment(options).reset(case)["remaining_steps"])

    def task_settings(self, options: ReleaseOptions, cases: Sequence[Case]) -> JsonObject:
        return settings_of(options.as_used_by(cases))

    def shown(self, options: ReleaseOptions, case: Case) -> JsonObject:
        return {"id": case.id, "params": case.params, "options": self.task_settings(options, [case])}

    def reset_defaults(self, defaults: JsonObject, given: JsonObject) -> JsonObject:
        # A seed asks for a generated task.
        return {name: value for name, value in defaults.items() if name != "task_name" or "seed" not in given}
