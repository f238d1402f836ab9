"""One episode with an app: its turns, their time limit, and whose failure a failure is."""

import asyncio
import secrets
from collections.abc import Sequence
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.values import Message, clean_json, clean_text
from sluicegate.specs.app import App, CodeApp
from sluicegate_worker.agents.apps.answers import answer_in, as_step, steps_in, usage_in
from sluicegate_worker.agents.apps.clock import AppClock
from sluicegate_worker.agents.apps.players import AppFailed, Question
from sluicegate_worker.agents.apps.pool import Seat
from sluicegate_worker.agents.apps.programs import KEPT_OUTPUT
from sluicegate_worker.agents.apps.proxy.swap import Swap
from sluicegate_worker.agents.apps.python_host import UNMARKED, mark_of
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.models.redaction import worker_secrets
from sluicegate_worker.models.spend import spend_of
from sluicegate_worker.models.types import AppTurn, Reply, Spend

_GRACE_SECONDS = 2
"""For an app to return after its episode was stopped, which saves importing it again."""
_SHORTEST_WAIT = 0.05
_LONGEST_WAIT = 1


class _Disturbed(Exception):
    """The app may have needed a call that was refused as an earlier episode's."""


class Conversation:
    def __init__(self, episode: Episode, app: App, seat: Seat, case: Case) -> None:
        self.seat = seat
        self._episode, self._app, self._player = episode, app, seat.player
        self._case = case
        self._clock = AppClock()
        self._swap: Swap | None = None
        self._id = f"{episode.id}-{secrets.token_hex(len(UNMARKED) // 2)}"
        self._has_begun = False

    async def reply(self, messages: Sequence[Message]) -> Reply:
        try:
            if not self._has_begun:
                await self._begin()
            return await self._play_turn(messages)
        except _Disturbed:
            # A thread that one episode started may work for all of them, as the reader of a queue does.
            await self._player.close()
            await self._begin()
            return await self._play_turn(messages)

    async def close(self) -> None:
        if self._swap is not None and self.seat.address is not None:
            self.seat.address.swap = None
            await self._swap.abandon()

    async def _begin(self) -> None:
        """After a resume, a server remembers the earlier turns, but a new process has to be told them."""
        self._has_begun = True
        if self.seat.address is not None:
            self._swap = self.seat.address.swap = Swap(self._episode, self._clock, mark_of(self._id))
        play = self._episode.journal.play
        assert play is not None
        messages = list(play.opening.messages)
        for turn in play.replies:
            if isinstance(self._app, CodeApp):
                await self._play_turn(messages)
            else:
                self._id = turn.detail("app")["conversation_id"]
            messages += turn.messages
        if self._swap:
            self._swap.recording.catch_up()

    async def _play_turn(self, messages: Sequence[Message]) -> Reply:
        await self._episode.wait(0)
        whole, failure = None, None
        try:
            given = await self._ask(Question(list(messages), self._id, self._case))
            whole = worker_secrets().json(clean_json(given))
            answer = answer_in(whole, self._app)
            reported = steps_in(whole, self._app.tool_calls) if self._app.tool_calls else None
        except AppFailed as failed:
            answer, reported, failure = "", None, failed
        latency_ms = self._clock.seconds * 1000
        seen = await self._end_turn(failed=failure is not None)
        await self._player.require_same_app()
        turn = AppTurn(
            self._id,
            latency_ms,
            swapped=self._swap is not None,
            reply=None if whole == answer else whole,
            error=worker_secrets().error(clean_text(str(failure)))[:2000] if failure else None,
            output=self._output(failure) if failure else None,
            abandoned_calls=self._swap.recording.abandoned_calls() if self._swap else (),
        )
        self._episode.slot.progressed()
        stop = StopReason.APP_ERROR if failure else None if answer.strip() else StopReason.EMPTY_REPLY
        spend = None if self._swap else self._reported_spend(whole, latency_ms, failed=failure is not None)
        steps = [as_step(step) for step in (seen if reported is None else reported)]
        return Reply(
            {"role": "assistant", "content": answer}, failure=stop, spend=spend, own_steps=steps, app=turn
        )

    async def _ask(self, question: Question) -> Any:
        if self._swap:
            self._swap.begin_turn()
        asking = None
        try:
            await self._prepare()
            if self._swap:
                # A worker that shuts down lets the turn finish, as its requests may differ another time.
                self._episode.slot.restarts_if_handed_back = True
            self._clock.restart()
            asking = asyncio.create_task(self._player.ask(question, self._clock, self._episode))
            await self._wait_for(asking)
            return asking.result()
        finally:
            if asking is None or not asking.done():  # Its process may still answer, and to the wrong turn.
                if asking is not None:
                    asking.cancel()
                    await asyncio.gather(asking, return_exceptions=True)
                await self._player.close()

    async def _prepare(self) -> None:
        if self._player.is_ready:
            return
        reporting = asyncio.create_task(self._episode.report_starting())
        try:
            await self._player.prepare()
        finally:
            reporting.cancel()

    async def _wait_for(self, asking: "asyncio.Task[Any]") -> None:
        limit = self._app.timeout_seconds
        awaited: list[asyncio.Future[Any]] = [asking, self._swap.fault] if self._swap else [asking]
        while not asking.done():
            if self._swap and self._swap.fault.done():
                if not (await asyncio.wait([asking], timeout=_GRACE_SECONDS))[0]:
                    raise AppFailed("it was stopped")
            elif (left := limit - self._clock.seconds) > 0:
                timeout = min(max(left, _SHORTEST_WAIT), _LONGEST_WAIT)
                await asyncio.wait(awaited, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            else:
                raise AppFailed(f"it didn't answer within {limit:g} s; `timeout_seconds` sets the limit")

    async def _end_turn(self, *, failed: bool) -> Any:
        """The tool calls that the proxy saw. Raises the infrastructure's failure, which is never scored."""
        if (swap := self._swap) is None:
            return []
        await swap.end_turn()
        if self.seat.address is not None and self.seat.address.refusal:
            raise self.seat.address.refusal
        swap.raise_unless_scorable(app_failed=failed)
        if swap.refused_a_late_call and (failed or not swap.calls_in_turn):
            raise _Disturbed
        return worker_secrets().json(swap.recording.take_steps())

    def _output(self, failure: AppFailed) -> str | None:
        parts = (part.rstrip()[-KEPT_OUTPUT:] for part in (self._player.last_output(), failure.output))
        return worker_secrets().error(clean_text("\n".join(filter(None, parts)))) or None

    def _reported_spend(self, whole: Any, latency_ms: float, *, failed: bool) -> Spend | None:
        """An app that calls its own model counts as one call, of unknown size unless it says."""
        spend = spend_of(usage_in(whole, self._app), latency_ms, self._episode.run.spec.agent.price)
        if failed and None in (spend.input_tokens, spend.output_tokens):
            return None  # A crash reports nothing. Taking it for a call of unknown size would void a budget.
        return spend
