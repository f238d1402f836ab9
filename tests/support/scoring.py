"""Plans and scores with one scorer, and no server."""

from pydantic import TypeAdapter

from sluicegate.core.case import Case, with_ids
from sluicegate.core.episode.trajectory import Score, StopReason, Trajectory
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.scorers.plan import plan_scoring
from sluicegate.scorers.settling import settled_options
from sluicegate.specs.scorers import ScorerSpec
from sluicegate_worker.scoring.episode import score_episode

read_scorer = TypeAdapter(ScorerSpec).validate_python


def planned(listed, cases, config=None):
    scorers, profile, cases = [read_scorer(listed)], BUILT_IN["answer"], with_ids(cases)
    options = settled_options(profile, profile.read_options({}), cases, scorers)
    return plan_scoring(scorers, profile.environment, options, cases, {}, config=config)


async def scored(listed, reply, case=None, config=None, steps=()):
    """Raises the scorer's failure."""
    scorer = read_scorer(listed)
    trajectory = Trajectory(case or Case(), [], steps, reply, StopReason.DONE, {})
    scoring = await score_episode(trajectory, [scorer], kept={}, calls=None, run_python=None, config=config)
    for failure in scoring.failures.values():
        raise failure
    return Score(scoring.scores[scorer.name], scoring.reasons.get(scorer.name))
