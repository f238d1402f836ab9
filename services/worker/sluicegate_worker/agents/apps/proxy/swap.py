"""Answers one episode's model calls, and keeps any failure that isn't the app's."""

import asyncio
import contextvars
import time
from collections.abc import Callable

from aiohttp import web

from sluicegate.core.errors import EpisodeError
from sluicegate.core.values import JsonObject
from sluicegate_worker.agents.apps.clock import AppClock
from sluicegate_worker.agents.apps.proxy import chat_completions
from sluicegate_worker.agents.apps.proxy.recording import Recording
from sluicegate_worker.agents.apps.proxy.responses import Responses
from sluicegate_worker.agents.apps.proxy.wire import error_response
from sluicegate_worker.episode.episode import Episode

MOST_CALLS_IN_A_TURN = 1000
_HARMLESS_DELAY_SECONDS = 1


class Swap:
    def __init__(self, episode: Episode, clock: AppClock) -> None:
        self.recording = Recording(episode)
        self.fault: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        """It ends the turn even if the app carries on: its "sorry, try later" is no answer of the model's."""
        self.excuse: EpisodeError | None = None
        """The cause, should the app fail in this turn."""
        self._clock = clock
        self._responses = Responses()
        self._context = contextvars.copy_context()  # For the episode's trace and logs.
        self._in_flight: set[asyncio.Task[web.Response]] = set()
        self._calls_left = 0

    def begin_turn(self) -> None:
        self._calls_left, self.excuse = MOST_CALLS_IN_A_TURN, None

    async def end_turn(self) -> None:
        """Calls that the app didn't wait for are paid for too, so they are finished and stored."""
        self._calls_left = 0
        if self._in_flight:
            await asyncio.wait(self._in_flight)

    async def abandon(self) -> None:
        for task in self._in_flight:
            task.cancel()
        await self.end_turn()

    async def answer(self, api: str, body: JsonObject, has_left: Callable[[], bool]) -> web.Response:
        if self.fault.done():
            return error_response(503, "the episode has been stopped")
        if self._calls_left == 0:
            return error_response(
                400, f"an app may call its model {MOST_CALLS_IN_A_TURN:,} times during a turn"
            )
        self._calls_left -= 1
        task = asyncio.create_task(self._answer(api, body, has_left), context=self._context.copy())
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        return await asyncio.shield(task)

    async def _answer(self, api: str, body: JsonObject, has_left: Callable[[], bool]) -> web.Response:
        wire = self._responses if api == "responses" else chat_completions
        pause, seconds = self._clock.pause(), 0.0
        try:
            try:
                request = wire.request_in(body)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                return error_response(400, f"the request is malformed: {error!r}")
            answered, seconds = await self.recording.answer(request)
        except Exception as error:
            if not self.fault.done():
                self.fault.set_result(error)
            known = isinstance(error, EpisodeError)
            return error_response(503, str(error) if known else "the episode has been stopped")
        finally:
            pause.end(seconds)
        if has_left() and time.monotonic() - pause.began - seconds > _HARMLESS_DELAY_SECONDS:
            self.excuse = EpisodeError("the app gave up on a model call that was waiting for its server")
        if answered.reply.message is None:
            return error_response(
                400, "the model's maximum context length is exceeded", "context_length_exceeded"
            )
        if answered.reply.unparsed:
            return error_response(400, answered.reply.unparsed, "tool_use_failed")
        return wire.response_to(body, answered)
