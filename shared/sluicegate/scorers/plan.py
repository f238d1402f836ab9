"""Works out which scores a run will produce, and refuses scorers that can't work."""

from collections.abc import Collection, Sequence

from sluicegate.config import Config
from sluicegate.core.case import Case
from sluicegate.core.episode.environment import CHECK, Environment
from sluicegate.core.errors import InvalidInput
from sluicegate.core.scoring.metrics import CALL_METRICS, METRICS, METRICS_VERSION, PATH_METRICS, TRAJECTORY
from sluicegate.core.scoring.paths import REFERENCE_PATH, check_listed
from sluicegate.core.values import Spec
from sluicegate.envs.catalog import profile_of
from sluicegate.scorers.kind import Planning, Plugins, ScorerKind
from sluicegate.scorers.kind import ScoreSource as ScoreSource
from sluicegate.specs.agent import Agent
from sluicegate.specs.scorers import SCORERS

_RESERVED = {"task", "check", *METRICS}
_GATEABLE_METRICS = {"valid_actions", "error_recovery", "distinct_results"}
_HIDDEN_CALLS = "the app's tool calls can't be seen; give it a model to call, or set its `tool_calls`"

_NO_SCORE = "with match 'none' the run would have no score; add a scorer"
_NO_TASK = "no case says what is right, so nothing would score the task; add a scorer, such as a judge"


def plan_scoring(
    scorers: Sequence[ScorerKind],
    environment: type[Environment],
    options: Spec,
    cases: Sequence[Case],
    installed: Plugins,
    agents: Sequence[Agent] = (),
    config: Config | None = None,
) -> dict[str, ScoreSource]:
    """Every score that the run will produce, apart from the environment's `check.*` and a pairwise one."""
    profile = profile_of(environment)
    apps = [agent for agent in agents if agent.app is not None]
    hidden = not all(app.shows_calls for app in apps)
    has_calls = not hidden and (profile.has_actions or 0 < len(apps) == len(agents))
    known = () if apps else profile.action_names(options, cases)  # An app has tools of its own.
    plan = _free_scores(environment, options, cases, known, has_calls=has_calls)
    no_calls = _HIDDEN_CALLS if hidden else f"the {environment.name} environment has no actions to check"
    shows_sources = has_calls and (bool(apps) or profile.offers_actions(options, cases))
    for position, scorer in enumerate(scorers):
        field = f"scorers.{position}"
        _add_scores(
            plan,
            scorer,
            Planning(
                field,
                cases,
                None if has_calls else no_calls,
                known,
                installed,
                [*SCORERS],
                config or Config(),
                shows_sources,
            ),
        )
    if (
        hidden
        and environment.takes_replies
        and any(c.params.get("expected_calls") is not None for c in cases)
    ):
        raise InvalidInput(f"they have expected_calls, but {_HIDDEN_CALLS}", field="cases")
    if not scorers and "task" not in plan:
        raise InvalidInput(_NO_TASK if plan else _NO_SCORE, field="scorers")
    met = {f"environment.{name}": value for name, value in profile.play_settings(options, cases).items()}
    return {name: each.model_copy(update={"settings": each.settings | met}) for name, each in plan.items()}


def judge_agents(scorers: Sequence[ScorerKind]) -> list[Agent]:
    """The agents that they pay for, in order."""
    return [agent for scorer in scorers for agent in scorer.agents.values()]


def most_judge_calls(scorers: Sequence[ScorerKind]) -> int:
    """The most judge calls that one attempt at an episode can make."""
    return sum(scorer.most_calls for scorer in scorers)


def _add_scores(plan: dict[str, ScoreSource], scorer: ScorerKind, planning: Planning) -> None:
    field = planning.field
    if scorer.name in _RESERVED or scorer.name.startswith(CHECK):
        raise InvalidInput(f"{scorer.name!r} is reserved for a built-in score", field=f"{field}.name")
    for name, source in scorer.plan(planning).items():
        if name in plan:
            raise InvalidInput(f"two scorers produce {name!r}; give each its own name", field=f"{field}.name")
        plan[name] = source
    if scorer.composite_scores:
        if TRAJECTORY in plan and plan[TRAJECTORY].settings:
            raise InvalidInput("only one judge may use the trajectory rubric", field=f"{field}.rubric")
        source = plan[scorer.name]
        plan[TRAJECTORY] = _metric(TRAJECTORY, judge=source.settings, judge_version=source.version)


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
        plan |= dict.fromkeys(profile.further_scores(options, cases), plan["task"])
    if has_calls:
        path_metrics = PATH_METRICS if check_listed(cases, REFERENCE_PATH, known) else ()
        plan |= {name: _metric(name) for name in (TRAJECTORY, *CALL_METRICS, *path_metrics)}
    return plan
