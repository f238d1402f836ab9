"""Answers one episode's model calls, and keeps any failure that isn't the app's."""

import asyncio
import contextvars
from collections.abc import Hashable

from aiohttp import web

from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.core.values import JsonObject
from sluicegate_worker.agents.apps.clock import AppClock
from sluicegate_worker.agents.apps.proxy.recording import Recording
from sluicegate_worker.agents.apps.proxy.waiting_call import GivenUp, WaitingCall
from sluicegate_worker.agents.apps.proxy.wire import Wire
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.models.redaction import worker_secrets

MOST_CALLS_IN_A_TURN = 1000
_STOPPED = "the episode has been stopped"
_GAVE_UP = (
    "the app gave up on a model call that sluicegate was holding for a rate limit or a retry; "
    "lower the concurrency, or raise the app's own timeout"
)


class Swap:
    def __init__(self, episode: Episode, clock: AppClock, mark: str) -> None:
        self.mark = mark
        """What a Python app's process puts on the calls that this episode started."""
        self.recording = Recording(episode)
        self.fault: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        """It ends the turn even if the app carries on: its "sorry, try later" is no answer of the model's."""
        self.unanswered: dict[Hashable, EpisodeError] = {}
        """This turn's requests that were passed on and failed, unless they succeeded later."""
        self.refused_a_late_call = False
        """In this turn, one came from a thread or task that an earlier episode had started."""
        self.calls_in_turn = 0
        self._episode, self._clock = episode, clock
        self._wires: dict[type[Wire], Wire] = {}
        self._context = contextvars.copy_context()  # For the episode's trace and logs.
        self._in_flight: dict[asyncio.Task[web.Response], WaitingCall] = {}
        self._in_a_turn = False

    def begin_turn(self) -> None:
        self._in_a_turn, self.calls_in_turn = True, 0
        self.unanswered, self.refused_a_late_call = {}, False
        self.recording.begin_turn()

    async def end_turn(self) -> None:
        """A call that the app didn't wait for is paid for once it is sent, so it is finished and stored."""
        self._in_a_turn = False
        for call in self._in_flight.values():
            call.give_up()
        if self._in_flight:
            await asyncio.wait(self._in_flight)

    def raise_unless_scorable(self, *, app_failed: bool) -> None:
        """After a turn, raises the infrastructure's failure."""
        if self.fault.done():
            raise self.fault.result()
        for failure in self.unanswered.values():
            # An app may probe for what it can do without, but an outage changes its answer by chance.
            if app_failed or not isinstance(failure, Unusable):
                raise failure

    async def abandon(self) -> None:
        for task in self._in_flight:
            task.cancel()
        await self.end_turn()

    async def answer(self, kind: type[Wire], body: JsonObject) -> web.Response:
        """Cancelling it means that the app has hung up."""
        error = kind.provider.error
        if self.fault.done():
            return error(503, _STOPPED)
        if not self._in_a_turn:
            return error(400, "the app has returned, so its model calls are no longer answered")
        if self.calls_in_turn == MOST_CALLS_IN_A_TURN:
            return error(400, f"an app may call its model {MOST_CALLS_IN_A_TURN:,} times during a turn")
        self.calls_in_turn += 1
        if kind not in self._wires:
            self._wires[kind] = kind(self._episode.run.spec.agent)
        call = WaitingCall(self._episode)
        task = asyncio.create_task(self._answer(self._wires[kind], body, call), context=self._context.copy())
        self._in_flight[task] = call
        task.add_done_callback(self._in_flight.pop)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            call.give_up()
            raise

    async def _answer(self, wire: Wire, body: JsonObject, call: WaitingCall) -> web.Response:
        error = wire.provider.error
        pause, seconds = self._clock.pause(), 0.0
        try:
            try:
                request = wire.request_in(body)
            except (LookupError, TypeError, ValueError, AttributeError) as malformed:
                return error(400, f"the request is malformed: {malformed!r}")
            answered, seconds = await self.recording.answer(request, call)
        except GivenUp:
            return error(400, "the app stopped waiting for this call, so it wasn't sent")
        except Exception as failure:
            self._fail(failure)
            known = isinstance(failure, EpisodeError)
            return error(503, worker_secrets().error(str(failure)) if known else _STOPPED)
        finally:
            pause.end(seconds)
            if call.was_lost_by_us(seconds):
                self._fail(EpisodeError(_GAVE_UP))
        if answered.reply.message is None:
            return error(400, "the model's maximum context length is exceeded", "context_length_exceeded")
        if answered.reply.unparsed:
            return error(400, answered.reply.unparsed, "tool_use_failed")
        return wire.response_to(body, answered)

    def _fail(self, failure: Exception) -> None:
        if not self.fault.done():
            self.fault.set_result(failure)
