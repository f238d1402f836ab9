import re

import pytest
import pytest_asyncio

from sluicegate import Action, Case, Score, Transition
from sluicegate.core.errors import EpisodeError
from tests.worker.environments.plugins.harness import Worker, run

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def worker():
    async with Worker.running() as worker:
        yield worker


async def test_data_comes_back_clean(worker):
    source = r"Transition({1: ('a\0\ud800', float('nan'), 2**70, memoryview(b'a'))}, reward=-2, error='\0')"
    async with worker.session() as session:
        await session.reset(Case())
        step = await session.step(run(source))
    assert step == Transition({"1": ["a\ufffd\ufffd", None, str(2**70), [97]]}, reward=-2.0, error="\ufffd")


@pytest.mark.parametrize("action", [Action("walk"), Action("run"), Action("run", {"source": 1})])
async def test_an_action_that_does_not_fit_never_reaches_step(worker, action):
    async with worker.session() as session:
        await session.reset(Case())
        step = await session.step(action)
    assert step.error
    assert step == Transition({"error": step.error}, error=step.error)


async def test_an_episode_may_choose_its_own_actions(worker):
    async with worker.session() as session:
        opening = await session.reset(Case(input="setattr(self, 'actions', [ActionSpec('wave')])"))
        assert [action.name for action in opening.actions] == ["wave"]
        assert (await session.step(run("1"))).error
        with pytest.raises(EpisodeError, match="reset left unusable actions"):
            await session.reset(Case(input="setattr(self, 'actions', ['wave'])"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("('seen', 1, False)", "not a Transition"),
        ("Transition({'a': [{1}]})", "observation.a[0] = {1}; a set is not JSON data"),
        ("Transition((lambda loop: loop.append(loop) or loop)([]))", "contains itself"),
        ("Transition('x' * 5_000_000)", "the limit is 4,000,000"),
        ("Transition(1, reward=float('inf'))", "reward = inf"),
        ("Transition(1, reward='1')", "reward = '1'"),
        ("Transition(1, done='no')", "done = 'no'"),
        ("Transition(1, error=True)", "error = True"),
    ],
)
async def test_a_bad_transition_is_named(worker, source, cause):
    async with worker.session() as session:
        await session.reset(Case())
        with pytest.raises(EpisodeError, match=f"^environment 'unruly': step returned .*{re.escape(cause)}"):
            await session.step(run(source))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("1.0", "not a mapping with a 'task' score"),
        ("{'check.a': 1}", "not a mapping with a 'task' score"),
        ("{'task': 1.5}", "task = 1.5"),
        ("{'task': 1, 'trajectory': 1}", "named 'trajectory'"),
        ("{'task': 1, 'check.a': float('nan')}", "check.a = nan"),
    ],
)
async def test_bad_environment_scores_are_named(worker, source, cause):
    async with worker.session() as session:
        await session.reset(Case(target=source))
        with pytest.raises(EpisodeError, match=f"scores returned .*{re.escape(cause)}"):
            await session.scores()


@pytest.mark.parametrize("source", ["True", "None", "float('nan')", "-0.1", "'1'", "Score(7)", "Score(1, 5)"])
async def test_a_bad_score_is_an_error_and_never_a_number(worker, source):
    with pytest.raises(EpisodeError, match=r"^scorer 'unruly': score returned (value|reason) = "):
        await worker.score(source)


async def test_a_score_keeps_its_reason(worker):
    assert await worker.score("Score(trajectory.scores['task'] / 4, 'why')") == Score(0.25, "why")
