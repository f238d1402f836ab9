"""Plans how a stored run's plays are scored for other cases, or by today's scorers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.scoring.metrics import METRICS, METRICS_VERSION, TRAJECTORY
from sluicegate.core.text.wording import count
from sluicegate.core.values import JsonObject
from sluicegate.envs.catalog import profile_of
from sluicegate.registry import Registry, blamed_on
from sluicegate.runs.rescoring.keys import play_keys, serving_cases
from sluicegate.scorers.plan import plan_scoring
from sluicegate.scorers.versions import blind_judgements, free_scores, outdated_scores
from sluicegate.stats.policy import Policy
from sluicegate.store.tables import RunRow

OTHER_CASES = "this run's cases aren't the same as the gate's"


@dataclass(frozen=True, slots=True)
class Rescoring:
    """A run that takes the plays of `source`, and makes no call for those."""

    source: RunRow
    score_sources: dict[str, JsonObject]
    warning: str
    serving: Mapping[str, str] | None = None
    """For each case, the source's case that was played for it. `None` if the cases are the source's."""
    unjudged: Collection[str] = ()
    """The cases whose paid scores no longer hold."""


def outdated_free_scores(registry: Registry, run: RunRow, policy: Policy | None = None) -> list[str]:
    """For a gate with this `policy`, a trajectory metric matters only where it may be a signal."""
    sources, scorers = run.score_sources, run.record.scorers
    names = outdated_scores(sources, scorers, registry).keys() & free_scores(sources, run.record)
    if policy is not None and policy.signals is not None:
        names -= METRICS - {signal.score for signal in policy.signals}
    return [name for name in sources if name in names]


def scores_to_catch_up(registry: Registry, run: RunRow, policy: Policy | None = None) -> list[str]:
    """Those that unfinished work can't go on with. A blind judge would pass what its app made up."""
    return [*outdated_free_scores(registry, run, policy), *blind_judgements(run.score_sources)]


def plan_rescoring(
    registry: Registry, run: RunRow, cases: Sequence[Case], played: Sequence[Case] | None, policy: Policy
) -> Rescoring | None:
    """`None` if the run serves a gate as it is. `played` are its own cases, if those aren't `cases`."""
    if played is None:
        if not (outdated := outdated_free_scores(registry, run, policy)):
            return None
        return Rescoring(run, todays_sources(registry, run, cases), earlier_version_warning(run, outdated))
    serving = serving_all(registry, run, cases, played, OTHER_CASES)
    paid, by_id = [scorer for scorer in run.record.scorers if not scorer.is_free], {c.id: c for c in played}
    unjudged = {
        case.id
        for case in cases
        if not all(scorer.holds_for(case, by_id[serving[case.id]]) for scorer in paid)
    }
    warning = (
        f"The cases of run {run.id} differ from these, though not in what its agent was shown, so its stored "
        "replies are scored again. That calls no model and no judge."
    )
    if unjudged:
        stale = count(len(unjudged), "case")
        warning += f" Its judge saw another target in {stale}, and those count as errored until a retry."
    return Rescoring(run, todays_sources(registry, run, cases), warning, serving, unjudged)


def serving_all(
    registry: Registry,
    run: RunRow,
    cases: Sequence[Case],
    played: Sequence[Case],
    problem: str = "the run can't be scored by these cases",
) -> dict[str, str]:
    """For each of `cases`, the one among the run's own that was played for it."""
    serving = serving_cases(*(play_keys(registry, run.record, each) for each in (cases, played)))
    if unplayed := [case.id for case in cases if case.id not in serving]:
        raise InvalidInput(
            f"{problem}: it has no play for {count(len(unplayed), 'case')}, such as {unplayed[0]!r}; "
            "name its agent to play it again"
        )
    return serving


def earlier_version_warning(run: RunRow, outdated: Sequence[str]) -> str:
    cost = "no model and no judge"
    if {*outdated} & {*blind_judgements(run.score_sources)}:
        cost = "only its judge, which now sees what the app showed its model"
    return (
        f"Run {run.id} was scored by an earlier version of its scorers, so its stored replies are scored "
        f"again for {', '.join(outdated)}. That calls {cost}."
    )


def todays_sources(
    registry: Registry, run: RunRow, cases: Sequence[Case], rejudged: Collection[str] = ()
) -> dict[str, JsonObject]:
    """The run's `score_sources`, once its free scores and those `rejudged` are made again for these cases."""
    record, stored = run.record, run.score_sources
    environment = registry.environment(record.environment.name)
    scorers = [scorer for scorer in record.scorers if scorer.installed_version(registry.scorers)]
    try:
        with blamed_on(environment):
            options = profile_of(environment).read_options(record.environment.options)
            environment.check_cases(options, cases)
        plan = plan_scoring(
            scorers, environment, options, cases, registry.scorers, [record.agent], registry.config
        )
    except InvalidInput as error:
        raise InvalidInput(f"run {run.id} can't be scored again: {error.message}") from None
    planned = {name: source.model_dump(mode="json") for name, source in plan.items()}
    if TRAJECTORY not in stored:  # The other side of its gate hid its calls.
        planned = {name: source for name, source in planned.items() if name not in METRICS}
    elif TRAJECTORY in planned and not rejudged:  # Its settings may tell of a judge, whose scores are kept.
        planned[TRAJECTORY] = stored[TRAJECTORY] | {"version": METRICS_VERSION}
    uninstalled = {name for scorer in record.scorers if scorer not in scorers for name in scorer.score_names}
    replaced = free_scores(stored | planned, record) - uninstalled | {*rejudged}
    kept = {name: source for name, source in stored.items() if name not in replaced}
    return {name: source for name, source in planned.items() if name in replaced} | kept
