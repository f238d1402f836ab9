"""Works out which scores a run will produce, and refuses scorers that can't work."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from pydantic import BaseModel, ValidationError

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Environment
from sluicegate.core.episode.trajectory import Scorer
from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.problems import invalid_input
from sluicegate.core.scoring.matching.matches import MATCH_VERSION
from sluicegate.core.scoring.matching.targets import check_targets
from sluicegate.core.scoring.metrics import CALL_METRICS, METRICS_VERSION, PATH_METRICS, TRAJECTORY
from sluicegate.core.scoring.paths import (
    FORBIDDEN_ACTIONS,
    PATH_VERSION,
    REFERENCE_PATH,
    REQUIRED_ACTIONS,
    listed_actions,
)
from sluicegate.core.scoring.rubrics import JUDGE_VERSION, MOST_CALLS_PER_JUDGE
from sluicegate.core.scoring.usage import USAGE_VERSION
from sluicegate.core.values import JsonObject, Spec
from sluicegate.envs.catalog import profile_of
from sluicegate.envs.profile import settings_of
from sluicegate.specs.agent import Agent
from sluicegate.specs.scorers import (
    JudgeSpec,
    MatchSpec,
    PairwiseSpec,
    PathSpec,
    PythonScorerSpec,
    ScorerSpec,
    WithinSpec,
)

_RESERVED = {"task", "check", TRAJECTORY, *CALL_METRICS, *PATH_METRICS}
_GATEABLE_METRICS = {"valid_actions", "error_recovery", "distinct_results"}
_HIDDEN_CALLS = "the app's tool calls can't be seen; give it a model to call, or set its `tool_calls`"

_NO_SCORE = "with match 'none' the run would have no score; add a scorer"
_NO_TASK = "no case says what is right, so nothing would score the task; add a scorer, such as a judge"


class ScoreSource(BaseModel):
    """Where a score comes from. Two runs are comparable on a score when its sources are equal."""

    scorer: str
    version: str
    settings: JsonObject
    gateable: bool
    """The score lies in [0, 1], and higher is better."""


def plan_scoring(
    scorers: Sequence[ScorerSpec],
    environment: type[Environment],
    options: Spec,
    cases: Sequence[Case],
    installed: Mapping[str, type[Scorer]],
    agents: Sequence[Agent] = (),
) -> dict[str, ScoreSource]:
    """Every score that the run will produce, apart from the environment's `check.*` and a pairwise one."""
    profile = profile_of(environment)
    apps = [agent for agent in agents if agent.app is not None]
    hidden = not all(app.shows_calls for app in apps)
    if hidden:
        _refuse_checks_of_calls(scorers, cases if environment.takes_replies else ())
    has_calls = not hidden and (profile.has_actions or 0 < len(apps) == len(agents))
    known = () if apps else profile.action_names(options, cases)  # An app has tools of its own.
    plan = _free_scores(environment, options, cases, known, has_calls=has_calls)
    for position, spec in enumerate(scorers):
        field = f"scorers.{position}"
        if spec.name in _RESERVED or spec.name.startswith("check."):
            raise InvalidInput(f"{spec.name!r} is reserved for a built-in score", field=f"{field}.name")
        if isinstance(spec, PairwiseSpec):
            continue
        if isinstance(spec, PathSpec):
            if not has_calls:
                raise InvalidInput(f"the {environment.name} environment has no actions to check", field=field)
            _check_path(spec, field, known, cases)
        source = _source(spec, field, cases, installed)
        for name in _score_names(spec):
            if name in plan:
                message = f"two scorers produce {name!r}; give each its own name"
                raise InvalidInput(message, field=f"{field}.name")
            plan[name] = source
        if isinstance(spec, JudgeSpec) and spec.is_built_in:
            if TRAJECTORY in plan and plan[TRAJECTORY].settings:
                raise InvalidInput("only one judge may use the trajectory rubric", field=f"{field}.rubric")
            plan[TRAJECTORY] = _metric(TRAJECTORY, judge=source.settings, judge_version=source.version)
    if not scorers and "task" not in plan:
        raise InvalidInput(_NO_TASK if plan else _NO_SCORE, field="scorers")
    met = {f"environment.{name}": value for name, value in profile.play_settings(options, cases).items()}
    return {name: each.model_copy(update={"settings": each.settings | met}) for name, each in plan.items()}


def judge_agents(scorers: Sequence[ScorerSpec]) -> list[Agent]:
    """The agent of each judge, in order."""
    return [spec.agent for spec in scorers if isinstance(spec, JudgeSpec | PairwiseSpec)]


def most_judge_calls(scorers: Sequence[ScorerSpec]) -> int:
    """The most judge calls that one attempt at an episode can make."""
    return MOST_CALLS_PER_JUDGE * sum(isinstance(spec, JudgeSpec) for spec in scorers)


def _refuse_checks_of_calls(scorers: Sequence[ScorerSpec], conversations: Sequence[Case]) -> None:
    for position, spec in enumerate(scorers):
        if isinstance(spec, PathSpec):
            raise InvalidInput(_HIDDEN_CALLS, field=f"scorers.{position}")
    if any(case.params.get("expected_calls") is not None for case in conversations):
        raise InvalidInput(f"they have expected_calls, but {_HIDDEN_CALLS}", field="cases")


def _metric(name: str, **settings: object) -> ScoreSource:
    gateable = name == TRAJECTORY or name in _GATEABLE_METRICS
    return ScoreSource(scorer="metrics", version=METRICS_VERSION, settings=settings, gateable=gateable)


def _free_scores(
    environment: type[Environment],
    options: Spec,
    cases: Sequence[Case],
    known: Collection[str],
    *,
    has_calls: bool,
) -> dict[str, ScoreSource]:
    plan, profile = {}, profile_of(environment)
    if (settings := profile.task_settings(options, cases)) is not None:
        plan["task"] = ScoreSource(
            scorer=environment.name, version=environment.version, settings=settings, gateable=True
        )
    if has_calls:
        path_metrics = PATH_METRICS if _check_listed(cases, REFERENCE_PATH, known) else ()
        plan |= {name: _metric(name) for name in (TRAJECTORY, *CALL_METRICS, *path_metrics)}
    return plan


def _score_names(spec: ScorerSpec) -> list[str]:
    criteria = spec.full_rubric.criteria if isinstance(spec, JudgeSpec) else []
    return [spec.name, *(f"{spec.name}.{criterion.name}" for criterion in criteria)]


def _source(
    spec: ScorerSpec, field: str, cases: Sequence[Case], installed: Mapping[str, type[Scorer]]
) -> ScoreSource:
    if isinstance(spec, PythonScorerSpec):
        return _python_source(spec, field, installed)
    settings = settings_of(spec)
    del settings["type"], settings["name"]
    if isinstance(spec, MatchSpec):
        check_targets(cases, spec.match, spec)
        version = MATCH_VERSION
    elif isinstance(spec, PathSpec):
        version = PATH_VERSION
    elif isinstance(spec, WithinSpec):
        version = USAGE_VERSION
    else:
        for no_effect_on_grades in ("api_key_env", "price", "actions"):
            settings["agent"].pop(no_effect_on_grades, None)
        version = JUDGE_VERSION
    return ScoreSource(scorer=spec.type, version=version, settings=settings, gateable=True)


def _python_source(spec: PythonScorerSpec, field: str, installed: Mapping[str, type[Scorer]]) -> ScoreSource:
    if spec.name not in installed:
        problem = unknown_name("Python scorer", spec.name, installed)
        raise InvalidInput(
            f"{problem}; built-in scorers take a type: judge, match, pairwise, path or within",
            field=f"{field}.name",
        )
    scorer = installed[spec.name]
    try:
        options = scorer.Options.model_validate(spec.options)
    except ValidationError as error:
        raise invalid_input(error, under=f"{field}.options") from None
    return ScoreSource(scorer=spec.type, version=scorer.version, settings=settings_of(options), gateable=True)


def _check_path(spec: PathSpec, field: str, known: Collection[str], cases: Sequence[Case]) -> None:
    for key, names in (("required", spec.required), ("forbidden", spec.forbidden)):
        if problem := _unknown_action(names, known):
            raise InvalidInput(problem, field=f"{field}.{key}")
    per_case = [_check_listed(cases, key, known) for key in (REQUIRED_ACTIONS, FORBIDDEN_ACTIONS)]
    if not (spec.required or spec.forbidden or any(per_case)):
        raise InvalidInput(
            f"nothing to check; set `required` or `forbidden`, or give cases {REQUIRED_ACTIONS} or "
            f"{FORBIDDEN_ACTIONS} in their metadata",
            field=field,
        )


def _check_listed(cases: Sequence[Case], key: str, known: Collection[str]) -> bool:
    """Refuse unknown actions under a metadata key, and say whether any case lists some."""
    used = False
    for case in cases:
        if names := listed_actions(case, key):
            used = True
            if problem := _unknown_action(names, known):
                raise InvalidInput(f"case {case.id!r}, metadata.{key}: {problem}", field="cases")
    return used


def _unknown_action(names: Iterable[str], known: Collection[str]) -> str | None:
    return next((unknown_name("action", name, known) for name in names if known and name not in known), None)
