"""What becomes of a call that fails. Every test runs on both routes."""

import asyncio
import time
import traceback
from email.utils import formatdate
from urllib.parse import quote

import pytest
from prometheus_client import REGISTRY

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate_worker.models.http import MAX_REPLY_BYTES
from sluicegate_worker.models.retries import RetryPolicy
from sluicegate_worker.runtime.slots import Interrupted
from tests.worker.models.stub import ASK, ASK_WITH_TOOLS, Answer, Hurrier, Sleeper, Stub, calls, fails, says

KEY = "sk-canary-Zq81/Lm+Xw4Tt0Pv7RbK2aYc"


@pytest.fixture
def waiter():
    return Hurrier()


@pytest.fixture
def ask(models, stub, agent_at, waiter):
    async def ask(*answers, request=ASK, **fields):
        stub.will(*answers)
        return await models.complete(agent_at(stub.url, **fields), request, waiter)

    return ask


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (fails(401, "bad\nkey"), "HTTP 401: bad key"),
        (fails(403), "HTTP 403"),
        (Answer(b"Not Found", 404), "HTTP 404: Not Found"),
        (fails(429, "Out of money", code="insufficient_quota"), "Out of money"),
        (fails(200, "Who are you?", code=401), "Who are you?"),
        (fails(200, "Out of money", type="insufficient_quota"), "Out of money"),
        (fails(400, "Your credit balance is too low"), "credit balance"),
        (fails(400, "Only 1 is supported", param="temperature"), "check params.temperature"),
        (Answer({"detail": [{"loc": ["body", "temperature"], "msg": "too low"}]}, 422), "params.temperature"),
        (fails(400, '"auto" tool choice requires --enable-auto-tool-choice'), "actions: json"),
        (fails(400, "This response_format type is unavailable"), "json_schema: false"),
    ],
)
async def test_what_stops_the_run(ask, stub, answer, cause, capfd):
    with pytest.raises(Unusable, match=cause) as caught:
        await ask(answer, params={"temperature": 0})
    assert stub.url in str(caught.value) and "\n" not in str(caught.value)
    assert len(stub.seen) == 1
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "answer", [fails(400, "messages[0] is malformed"), lambda: Answer(b" " * (MAX_REPLY_BYTES + 1))]
)
async def test_what_fails_only_its_episode(ask, stub, answer):
    with pytest.raises(EpisodeError) as caught:
        await ask(answer)
    assert (caught.type, len(stub.seen)) == (EpisodeError, 1)


@pytest.mark.parametrize(
    "answer",
    [
        fails(500),
        fails(503),
        fails(408),
        fails(200, code=502),
        fails(200),
        Answer({"choices": []}),
        Answer({"choices": [{"finish_reason": "stop"}]}),
        Answer({"id": "c"}),
        Answer(b"<html>"),
        Answer(b""),
        says("half", finish="error"),
    ],
)
async def test_server_errors_are_retried_a_bounded_number_of_times(ask, stub, waiter, answer):
    with pytest.raises(EpisodeError, match="gave up after 8 attempts") as caught:
        await ask(answer)
    assert (caught.type, len(stub.seen), len(waiter.waits)) == (EpisodeError, 8, 7)
    assert waiter.waits[0] <= 0.25 and 4 <= waiter.waits[-1] <= 8
    assert (await ask(answer, says("back"))).text == "back"


@pytest.mark.parametrize(
    "answer", [fails(429, "Quota: retry in 2.4031s"), fails(429, "prompt is too long"), fails(200, code=429)]
)
async def test_throttling_does_not_use_up_attempts(ask, answer):
    def count():
        return REGISTRY.get_sample_value("sluicegate_model_retries_total", {"reason": "throttled"}) or 0

    before = count()
    assert (await ask(*[answer] * 10, says("through"))).text == "through"
    assert count() == before + 10


async def test_throttling_is_bounded_in_time(ask, stub):
    await ask(says())
    with pytest.raises(EpisodeError, match="HTTP 429") as caught:
        await ask(fails(429, headers={"retry-after": "60"}))
    assert caught.type is EpisodeError and len(stub.seen) <= 12


@pytest.mark.parametrize(
    ("headers", "shortest", "longest"),
    [
        ({"retry-after": "1"}, 1, 1.25),
        ({"retry-after-ms": "1500", "retry-after": "2"}, 1.5, 1.875),
        ({"retry-after": "86400"}, 60, 75),
        *(({"retry-after": text}, 0.125, 0.25) for text in ("soon", "nan", "-1", "0")),
    ],
)
async def test_retry_after(ask, waiter, headers, shortest, longest):
    await ask(fails(429, headers=headers), says())
    assert shortest <= waiter.waits[0] <= longest


async def test_retry_after_as_a_date(ask, waiter):
    await ask(lambda: fails(503, headers={"retry-after": formatdate(time.time() + 30, usegmt=True)}), says())
    assert 25 <= waiter.waits[0] <= 37.5


@pytest.mark.parametrize(
    "answer",
    [
        fails(400, "Too much.", code="context_length_exceeded"),
        fails(400, "Your input exceeds the context window of this model."),
        Answer({"object": "error", "message": "This model's maximum context length is 4096 tokens."}, 400),
        fails(400, "The decoder prompt (length 9000) is longer than the maximum model length of 4096."),
        fails(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        fails(400, "the request exceeds the available context size, try increasing it"),
        fails(400, "Please reduce the length of the messages or completion."),
        fails(400, "Your request exceeded model token limit: 8192"),
        fails(400, "The input token count (1200000) exceeds the maximum number of tokens allowed"),
    ],
)
async def test_context_overflow(ask, stub, answer):
    reply = await ask(answer, params={"max_tokens": 9})
    assert (reply.failure, reply.message, reply.spend) == (StopReason.CONTEXT_OVERFLOW, None, None)
    assert len(stub.seen) == 1


async def test_a_filtered_prompt_is_the_models_failure(ask):
    reply = await ask(fails(400, "The prompt was filtered", code="content_filter"))
    assert (reply.failure, reply.text) == (StopReason.CONTENT_FILTER, "")


@pytest.mark.parametrize("status", [302, 307])
async def test_redirects_are_not_followed(ask, stub, status):
    with pytest.raises(Unusable, match="redirects are not followed"):
        await ask(Answer({}, status, {"location": f"{stub.url}/elsewhere"}), says())
    assert len(stub.seen) == 1


async def test_a_slow_reply_times_out(make_models, stub, agent_at):
    stub.will(says(delay=2))
    models = make_models(call_timeout_seconds=0.2, policy=RetryPolicy(attempts=2))
    with pytest.raises(EpisodeError, match=r"no reply within 0\.2 s"):
        await models.complete(agent_at(stub.url), ASK, Hurrier())


async def test_a_server_that_never_answered_is_given_up_quickly(models, agent_at, waiter):
    gone = await Stub().start()
    await gone.stop()
    with pytest.raises(Unusable, match="connection refused"):
        await models.complete(agent_at(gone.url), ASK, waiter)
    assert sum(waiter.waits) < 10


async def test_a_restart_is_ridden_out(models, stub, agent_at):
    class Restarter(Hurrier):
        async def wait(self, seconds):
            await super().wait(seconds)
            if seconds and len(self.waits) == 20:
                await stub.start()

    await models.complete(agent_at(stub.url), ASK, Sleeper())
    await stub.stop()
    stub.will(*[fails(503, "Loading model")] * 10, says("back"))
    assert (await models.complete(agent_at(stub.url), ASK, Restarter())).text == "back"


async def test_an_interrupted_episode_sends_nothing(models, stub, agent_at):
    class Stopper:
        async def wait(self, seconds):
            raise Interrupted

    with pytest.raises(Interrupted):
        await models.complete(agent_at(stub.url), ASK, Stopper())
    await asyncio.sleep(0.05)
    assert not stub.seen


async def test_a_missing_key_is_named(ask, stub):
    with pytest.raises(Unusable, match="NO_SUCH_KEY is not set"):
        await ask(says(), api_key_env="NO_SUCH_KEY")
    assert not stub.seen


@pytest.mark.parametrize(
    "echo",
    [KEY, quote(KEY, safe=""), f"{KEY[:8]}******{KEY[-4:]}", f"...{KEY[-4:]}", KEY[4:20], "x" * 345 + KEY],
)
async def test_an_echoed_key_goes_no_further(ask, stub, monkeypatch, echo, caplog):
    monkeypatch.setenv("MY_KEY", KEY)
    with pytest.raises(Unusable) as caught:
        await ask(fails(401, f"Wrong key: {echo}."), api_key_env="MY_KEY")
    assert stub.seen[0].headers["authorization"] == f"Bearer {KEY}"
    assert caught.value.__context__ is None and caught.value.__cause__ is None
    said = await ask(says(f"I got {echo}", reasoning_content=echo), api_key_env="MY_KEY")
    called = await ask(calls({"got": echo}), request=ASK_WITH_TOOLS, api_key_env="MY_KEY")
    for text in ("".join(traceback.format_exception(caught.value)), repr(said), repr(called)):
        assert "[redacted]" in text
        assert not any(part in text + caplog.text for part in ("canar", "Zq81", "2aYc"))


async def test_text_that_is_not_the_key_is_left_alone(ask, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    text = "Well... ***sk-...*** is how a canary key starts."
    assert (await ask(says(text), api_key_env="MY_KEY")).text == text


async def test_a_short_key_is_taken_out_of_errors_but_not_of_answers(ask, monkeypatch):
    monkeypatch.setenv("MY_KEY", "EMPTY")
    assert (await ask(says("It is EMPTY"), api_key_env="MY_KEY")).text == "It is EMPTY"
    with pytest.raises(Unusable, match=r"Not \[redacted\]"):
        await ask(fails(401, "Not EMPTY"), api_key_env="MY_KEY")
