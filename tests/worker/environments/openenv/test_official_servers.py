"""Our client against servers of the official package."""

import asyncio

import pytest

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, Transition
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate_worker.environments.types import SessionLost
from sluicegate_worker.runtime.slots import Interrupted


def guess(number):
    return Action("act", {"number": number})


async def until(predicate):
    async with asyncio.timeout(10):
        while not predicate():
            await asyncio.sleep(0.02)


async def test_a_plain_environment(openenv_servers, connect):
    server = openenv_servers.serve("guess")
    session = connect(server.url)
    opening = await session.reset(Case(params={"secret": 40}))

    assert opening.observation == {"hint": "Guess my number, from 1 to 100.", "guesses": 0}  # no secret
    assert opening.bare
    assert not session.replayable
    [action] = opening.actions
    assert action.description == "Guess the secret number."
    assert action.parameters == {
        "type": "object",
        "properties": {"number": {"type": "integer", "minimum": 1, "maximum": 100}},
        "required": ["number"],
        "additionalProperties": False,
    }
    assert await session.step(guess(50)) == Transition({"hint": "lower", "guesses": 1})
    assert await session.step(guess(40)) == Transition({"hint": "right", "guesses": 2}, 1.0, True)
    assert await session.scores() == {"task": 1}
    await session.close()
    assert server.sessions() == 0


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (guess(0), "number: Input should be greater than or equal to 1"),
        (Action("act", {"number": 7, "note": ""}), "note: Extra inputs are not permitted"),
        (Action("jump"), "unknown action 'jump'; choose from act"),
        (guess(13), "13 is not allowed"),
    ],
)
async def test_a_rejected_action_is_the_models_mistake(openenv_servers, connect, action, error):
    session = connect(openenv_servers.serve("guess").url)
    await session.reset(Case())
    assert await session.step(action) == Transition({"error": error}, error=error)
    assert (await session.step(guess(7))).done
    assert await session.scores() == {"task": 1}


async def test_an_episode_that_ends_on_an_exception_is_scored_only_if_the_user_says_so(
    openenv_servers, connect
):
    url = openenv_servers.serve("guess").url
    wary, trusting = connect(url), connect(url, errors_are_mistakes=True)
    for session in (wary, trusting):
        await session.reset(Case())
        await session.step(guess(13))
    with pytest.raises(EpisodeError, match=r"13 is not allowed.*errors_are_mistakes"):
        await wary.scores()
    assert await trusting.scores() == {"task": 0}


async def test_the_official_server_hangs_up_when_an_actions_own_validator_raises(openenv_servers, connect):
    session = connect(openenv_servers.serve("guess").url)
    await session.reset(Case())
    with pytest.raises(SessionLost, match="SESSION_ERROR"):
        await session.step(guess(66))


async def test_a_score_out_of_range_names_the_option(openenv_servers, connect):
    session = connect(openenv_servers.serve("guess").url, score="observation.guesses")
    await session.reset(Case())
    for number in (1, 7):
        await session.step(guess(number))
    with pytest.raises(EpisodeError, match=r"score_range: observation\.guesses is 2"):
        await session.scores()


async def test_params_that_reset_refuses_fail_only_that_episode(openenv_servers, connect):
    server = openenv_servers.serve("guess")
    with pytest.raises(EpisodeError, match="could not reset the case: invalid literal") as caught:
        await connect(server.url).reset(Case(params={"secret": "seven"}))
    assert type(caught.value) is EpisodeError
    assert server.sessions() == 0


@pytest.mark.parametrize("name", ["counter", "counter_subclassed"])
async def test_a_tool_environment(openenv_servers, connect, name):
    session = connect(openenv_servers.serve(name).url)
    opening = await session.reset(Case(params={"goal": 3}))

    assert opening.observation == {"task": "Count to 3, then hand in."}
    assert not opening.bare
    assert [(a.name, a.description) for a in opening.actions] == [
        ("add", "Add to the count."),
        ("hand_in", "End the episode."),
    ]
    assert opening.actions[0].parameters["properties"] == {"amount": {"type": "integer"}}
    mistake = await session.step(Action("add", {"amount": "many"}))
    assert "valid integer" in mistake.error
    assert mistake.observation == {"error": mistake.error}
    assert await session.step(Action("add", {"amount": 0})) == Transition({"result": 0})
    assert await session.step(Action("add", {"amount": 3})) == Transition({"result": 3})
    assert await session.scores() == {"task": 0}  # as at a turn limit
    assert await session.step(Action("hand_in")) == Transition({"result": "handed in"}, 1.0, True)
    assert await session.scores() == {"task": 1}


@pytest.mark.parametrize(("capacity", "workers"), [(1, 1), (1, 3), (4, 1)])
async def test_thirty_episodes_on_a_small_server_are_all_scored(openenv_servers, connect, capacity, workers):
    server = openenv_servers.serve("guess", capacity=capacity)

    async def play(secret):
        session = connect(server.url, worker=secret % workers)
        await session.reset(Case(params={"secret": secret}))
        await session.step(guess(secret))
        scores = await session.scores()
        await session.close()
        return scores

    assert await asyncio.gather(*map(play, range(20, 50))) == [{"task": 1}] * 30
    assert server.sessions() == 0


async def test_a_wait_can_be_interrupted(openenv_servers, connect, waiter):
    server = openenv_servers.serve("guess", capacity=1)
    await connect(server.url).reset(Case())
    waiting = asyncio.create_task(connect(server.url).reset(Case()))
    await until(lambda: waiter.waits > 3)
    waiter.interrupted = True
    with pytest.raises(Interrupted):
        await waiting
    assert server.sessions() == 1


async def test_places_on_a_full_server_go_in_order_of_arrival(openenv_servers, connect, waiter):
    url, served = openenv_servers.serve("guess", capacity=1).url, []

    async def play(number):
        session = connect(url)
        await session.reset(Case())
        served.append(number)
        await asyncio.sleep(0.02)
        await session.close()

    first = connect(url)
    await first.reset(Case())
    crowd = asyncio.gather(*map(play, range(30)))
    await until(lambda: waiter.waits > 200)
    await first.close()
    await crowd
    assert set(served[:10]) < set(range(18))  # Neighbours may overtake each other while they connect.


async def test_waiting_ends_only_when_the_server_makes_no_progress(openenv_servers, connect, monkeypatch):
    monkeypatch.setattr("sluicegate_worker.environments.openenv.server._FULL_TIMEOUTS", 0.01)
    url = openenv_servers.serve("guess", capacity=1).url
    playing = connect(url)
    await playing.reset(Case())
    same_worker = asyncio.create_task(connect(url).reset(Case()))

    with pytest.raises(Unusable, match=r"has been full for 0\.3 s"):
        await connect(url, worker=1).reset(Case())
    await asyncio.sleep(0.1)
    await playing.close()
    assert (await same_worker).observation["guesses"] == 0
