"""A scorer is one class and one line in a table."""

from typing import Literal

import pytest
from pydantic import TypeAdapter

from sluicegate.config import Config
from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import Score, StopReason, Trajectory
from sluicegate.core.errors import InvalidInput
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.gates.decoys.plan import tried_scores
from sluicegate.registry import load_registry
from sluicegate.scorers.kind import ScorerKind, TextMatch
from sluicegate.scorers.plan import judge_agents, plan_scoring
from sluicegate.scorers.settling import settled_options
from sluicegate.scorers.versions import outdated_scores
from sluicegate.specs.requests import Workload
from sluicegate.specs.scorers import SCORERS, any_scorer_of
from sluicegate.stats.policy import Policy
from sluicegate_worker.scoring.episode import score_episode


class AnagramSpec(ScorerKind):
    """The reply has the target's letters."""

    type: Literal["anagram"] = "anagram"
    name: str = "anagram"
    ignore: str = ""

    version = "7"
    text_match = TextMatch.REPLACED

    def check(self, planning):
        if not all(case.target for case in planning.cases):
            raise InvalidInput("needs targets", field=planning.field)

    async def score(self, trajectory, tools):
        letters = sorted(letter for letter in trajectory.answer if letter not in self.ignore)
        return {self.name: Score(letters == sorted(trajectory.case.target), "by its letters")}


LISTED = TypeAdapter(list[any_scorer_of({**SCORERS, "anagram": AnagramSpec})])
ANAGRAM = {"type": "anagram", "name": "anagram", "ignore": "!"}
CASE = Case(id="1", input="Shuffle it.", target="listen")


def planned(scorers, cases=(CASE,), **options):
    profile = BUILT_IN["answer"]
    settled = settled_options(profile, profile.read_options(options), cases, scorers)
    sources = plan_scoring(scorers, profile.environment, settled, cases, {})
    return {name: source.model_dump() for name, source in sources.items()}


def test_a_new_scorer_is_read_stored_and_described():
    assert LISTED.dump_python(LISTED.validate_python([ANAGRAM])) == [ANAGRAM]
    assert LISTED.json_schema()["$defs"]["AnagramSpec"]["description"] == AnagramSpec.__doc__
    with pytest.raises(ValueError, match="anagram"):
        LISTED.validate_python([{"type": "anagrams"}])


def test_a_new_scorer_is_planned_in_place_of_a_text_match():
    scorers = LISTED.validate_python([ANAGRAM])
    source = {"scorer": "anagram", "version": "7", "settings": {"ignore": "!"}, "gateable": True}
    assert planned(scorers) == {"anagram": source}
    assert set(planned(scorers, match="exact")) == {"task", "anagram"}
    assert scorers[0].is_free
    assert judge_agents(scorers) == []
    with pytest.raises(InvalidInput, match="needs targets") as refusal:
        planned(scorers, [Case(id="1", input="Hello")])
    assert refusal.value.field == "scorers.0"


async def test_a_new_scorer_scores_episodes_and_decoys():
    scorers = LISTED.validate_python([ANAGRAM])
    trajectory = Trajectory(CASE, [], [], "silent!", StopReason.DONE, {})
    scoring = await score_episode(trajectory, scorers, kept={}, calls=None, run_python=None)
    assert (scoring.scores, scoring.reasons) == ({"anagram": 1}, {"anagram": "by its letters"})
    [tried] = tried_scores(Policy(signals=[{"score": "anagram"}]), Workload.model_construct(scorers=scorers))
    assert (tried.scorer, tried.is_paid) == (scorers[0], False)


@pytest.mark.parametrize(
    "listed",
    [ANAGRAM, {"type": "within", "tokens": 9}, {"type": "match"}, {"type": "judge", "agent": "m"}],
    ids=lambda listed: listed["type"],
)
def test_a_change_of_any_scorers_version_is_noticed(listed):
    [scorer], registry = LISTED.validate_python([listed]), load_registry(Config())
    sources = planned([scorer])
    assert outdated_scores(sources, [scorer], registry) == {}
    sources[scorer.name]["version"] = "0"
    assert outdated_scores(sources, [scorer], registry) == {scorer.name: scorer.version}
