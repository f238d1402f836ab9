"""Our server, through our own client and through raw messages."""

import asyncio
import sys
import threading

import aiohttp
import pytest

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action, ActionSpec, Environment, Transition
from sluicegate.core.errors import EpisodeError, InvalidInput
from sluicegate.envs.openenv import OpenEnvEnvironment, OpenEnvOptions
from sluicegate.envs.release import ReleaseEnvironment, ReleaseOptions
from sluicegate_api.env_server import create_env_app


class Lock(Environment):
    """Find the code."""

    name = "lock"
    actions = (
        ActionSpec(
            "enter",
            "Try a code.",
            {
                "type": "object",
                "properties": {"code": {"type": "integer"}},
                "required": ["code"],
                "additionalProperties": False,
            },
        ),
        ActionSpec("fail"),
        ActionSpec("block"),
    )
    blocking, unblock = threading.Event(), threading.Event()
    closed = []

    def reset(self, case):
        self.params, self.open, self.thread = case.params, False, threading.get_ident()
        return "locked"

    def step(self, action):
        if action.name == "fail":
            return FAILURES[self.params["failure"]]()
        if action.name == "block":
            self.blocking.set()
            return Transition({"unblocked": self.unblock.wait(30)})
        self.open = action.arguments["code"] == self.params.get("code", 1)
        return Transition({"open": self.open}, reward=10 if self.open else -1, done=self.open)

    def scores(self):
        return {"task": self.params.get("worth", 1) if self.open else 0.25}

    def close(self):
        self.closed.append(self.thread == threading.get_ident())


FAILURES = {
    "ZeroDivisionError": lambda: 1 / 0,
    "SystemExit": sys.exit,
    "not a Transition": dict,
    "the reward is nan": lambda: Transition({}, float("nan")),
    "not JSON serializable": lambda: Transition({"x": object()}),
}


class Quiz(Environment):
    name = "quiz"

    @classmethod
    def cases(cls, options):
        return [Case(input="1 + 1?", target="2"), Case(input="2 + 2?", target="4")]

    def reset(self, case):
        self.case, self.right = case, False
        return case.input

    def step(self, action):
        self.right = action.arguments["text"] == self.case.target
        return Transition(None, done=True)

    def scores(self):
        return {"task": float(self.right)}


def act(action_type, **arguments):
    return Action("act", {"action_type": action_type, **arguments})


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session


async def ask(socket, kind, **data):
    await socket.send_json({"type": kind, "data": data})
    return (await socket.receive_json())["data"]


@pytest.mark.parametrize("submit", [True, False])
async def test_our_client_scores_release_with_default_options(serve, connect, submit):
    session = connect(await serve(ReleaseEnvironment))
    opening = await session.reset(Case(params={"task_name": "launch_gate_hard"}))

    assert opening.observation["task_name"] == "launch_gate_hard"
    assert not opening.observation.keys() & {"reward", "done", "metadata"}
    [action] = opening.actions
    assert list(action.parameters["properties"]) == ["action_type", "target", "value"]
    assert ReleaseEnvironment.instructions in action.description
    assert "set_field(target, value)" in action.description
    assert (await session.step(act("set_decision", value="hold"))).reward == 0.25
    for mistake in (act("inspect"), act("dance"), act(7), Action("act", {})):
        transition = await session.step(mistake)
        assert transition.reward == -0.05
        assert transition.error
    if submit:
        assert (await session.step(act("submit"))).done
    assert await session.scores() == {"task": 0.25}


async def test_a_users_environment_is_scored_as_it_would_be_in_a_worker(serve, connect):
    url = await serve(Lock)
    solved, stopped = connect(url), connect(url)
    for session in (solved, stopped):
        assert (await session.reset(Case(params={"code": 5}))).observation == {"text": "locked"}
        assert "code" in (await session.step(act("enter", code="five"))).error
        assert "dance" in (await session.step(act("dance"))).error
        assert await session.step(act("enter", code=4, metadata={})) == Transition({"open": False}, -1)
    assert await solved.step(act("enter", code=5)) == Transition({"open": True, "score": 1}, 10, True)
    assert await solved.scores() == {"task": 1}
    assert await stopped.scores() == {"task": 0.25}


@pytest.mark.parametrize(("params", "answer"), [({}, "2"), ({"seed": 3}, "2"), ({"case_id": 2}, "4")])
async def test_an_environment_with_its_own_cases_and_no_actions(serve, connect, params, answer):
    session = connect(await serve(Quiz))
    await session.reset(Case(params=params))
    await session.step(act("answer", text=answer))
    assert await session.scores() == {"task": 1}


@pytest.mark.parametrize("failure", FAILURES)
async def test_a_crash_is_an_execution_error_and_never_a_score(serve, connect, failure):
    session = connect(await serve(Lock), errors_are_mistakes=True)
    await session.reset(Case(params={"failure": failure}))
    with pytest.raises(EpisodeError, match=f"EXECUTION_ERROR: step raised .*{failure}"):
        await session.step(act("fail"))


async def test_the_connection_outlives_a_crash_and_each_episode_is_closed_on_its_thread(serve, http):
    Lock.closed.clear()
    async with http.ws_connect(f"{await serve(Lock)}/ws") as socket:
        await ask(socket, "reset", worth=7)
        assert "outside [0, 1]" in (await ask(socket, "step", action_type="enter", code=1))["message"]
        assert "reset first" in (await ask(socket, "step", action_type="enter", code=1))["message"]
        await ask(socket, "reset")
        await ask(socket, "reset", episode_id="mine")
        assert (await ask(socket, "step", action_type="enter", code=1))["done"]
        assert await ask(socket, "state") == {"episode_id": "mine", "step_count": 1}
        await socket.send_json({"type": "close"})
        assert (await socket.receive()).data == 1000
    assert Lock.closed == [True] * 3


async def test_a_blocking_environment_stalls_no_other_connection(serve, connect):
    url = await serve(Lock)
    slow, quick = connect(url), connect(url)
    await slow.reset(Case())
    blocked = asyncio.create_task(slow.step(act("block")))
    await asyncio.to_thread(Lock.blocking.wait)
    await quick.reset(Case())
    assert (await quick.step(act("enter", code=1))).done
    Lock.unblock.set()
    assert (await blocked).observation == {"unblocked": True}


async def test_pings_are_answered_while_the_model_thinks(serve, connect):
    session = connect(await serve(Lock, ws_ping_interval=0.1, ws_ping_timeout=0.5))
    await session.reset(Case())
    await asyncio.sleep(1)
    assert (await session.step(act("enter", code=1))).done


async def test_capacity(serve, http, connect):
    url = await serve(ReleaseEnvironment, capacity=1)
    async with http.ws_connect(f"{url}/ws") as first:
        await ask(first, "reset")
        async with http.ws_connect(f"{url}/ws") as second:
            assert (await second.receive_json())["data"]["code"] == "CAPACITY_REACHED"
            assert (await second.receive()).data == 1000
        assert (await http.post(f"{url}/reset")).status == 503
    assert (await connect(url).reset(Case())).observation["remaining_steps"] == 8


async def test_defaults_apply_unless_the_reset_says_otherwise(serve, http):
    url = await serve(ReleaseEnvironment, default_params={"task_name": "launch_gate_hard", "max_steps": 3})
    async with http.ws_connect(f"{url}/ws") as socket:

        async def reset(**data):
            observation = (await ask(socket, "reset", **data))["observation"]
            return observation["task_name"], observation["remaining_steps"]

        assert await reset() == await reset(task_name=None, seed=None) == ("launch_gate_hard", 3)
        assert await reset(task_name="card_completion_easy", max_steps=5) == ("card_completion_easy", 5)
        assert (await reset(seed=1))[0] != "launch_gate_hard"


async def test_bad_messages_keep_the_connection(serve, http):
    async with http.ws_connect(f"{await serve(ReleaseEnvironment)}/ws") as socket:
        for text, code, cause in [
            ("{", "INVALID_JSON", "invalid JSON"),
            ("[" * 100_000, "INVALID_JSON", "invalid JSON"),
            ("[]", "VALIDATION_ERROR", "must be a JSON object"),
            ('{"type": "rest"}', "UNKNOWN_TYPE", "did you mean 'reset'"),
            ('{"type": "step"}', "VALIDATION_ERROR", "data must be"),
            ('{"type": "step", "data": {}}', "EXECUTION_ERROR", "reset first"),
            ('{"type": "reset", "data": {"task_name": "x"}}', "VALIDATION_ERROR", "task_name: unknown task"),
            ('{"type": "reset", "data": {"case_id": "x"}}', "VALIDATION_ERROR", "case_id: unknown case"),
        ]:
            await socket.send_str(text)
            error = (await socket.receive_json())["data"]
            assert error["code"] == code
            assert cause in error["message"]
        await ask(socket, "reset")
        assert await ask(socket, "stop") == {"score": 0}
        assert "has ended" in (await ask(socket, "step", action_type="submit"))["message"]


async def test_the_http_routes_each_get_a_fresh_environment(serve, http):
    url = await serve(ReleaseEnvironment, capacity=1)
    action = {"action": {"action_type": "inspect", "target": "eval_sheet"}}
    for _ in range(2):
        assert (await (await http.post(f"{url}/step", json=action)).json())["reward"] == 0.04
    assert (await (await http.get(f"{url}/state")).json())["step_count"] == 0
    assert (await (await http.post(f"{url}/reset")).json())["done"] is False
    assert (await http.post(f"{url}/reset", json={"task_name": "x"})).status == 422


async def test_a_page_of_another_site_gets_no_connection(serve, http):
    url = await serve(ReleaseEnvironment)
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await http.ws_connect(f"{url}/ws", origin="https://elsewhere.example")
    async with http.ws_connect(f"{url}/ws", origin=url) as socket:
        assert (await ask(socket, "reset"))["done"] is False


@pytest.mark.parametrize(
    ("environment", "options", "capacity", "defaults", "cause"),
    [
        (ReleaseEnvironment, ReleaseOptions(), 0, {}, "capacity: must be at least 1"),
        (ReleaseEnvironment, ReleaseOptions(), 1, {"task_name": "x"}, "^task_name: unknown task 'x'"),
        (OpenEnvEnvironment, OpenEnvOptions(url="http://localhost"), 1, {}, "can't be served"),
    ],
)
def test_what_cannot_be_served_fails_at_the_start(environment, options, capacity, defaults, cause):
    with pytest.raises(InvalidInput, match=cause):
        create_env_app(environment, options, capacity=capacity, default_params=defaults)
