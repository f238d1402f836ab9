"""One episode with an app: its turns, their time limit, and whose failure a failure is."""

import asyncio
import secrets
from collections.abc import Sequence
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.values import Message, clean_json, clean_text
from sluicegate.specs.app import App, CodeApp
from sluicegate_worker.agents.apps.answers import answer_in, as_step, steps_in, tokens_in
from sluicegate_worker.agents.apps.clock import AppClock
from sluicegate_worker.agents.apps.players import AppFailed, Question
from sluicegate_worker.agents.apps.pool import Seat
from sluicegate_worker.agents.apps.programs import KEPT_OUTPUT
from sluicegate_worker.agents.apps.proxy.swap import Swap
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.models.types import AppTurn, Reply, Spend

_GRACE_SECONDS = 2
"""For an app to return after its episode was stopped, which saves importing it again."""
_SHORTEST_WAIT = 0.05
_LONGEST_WAIT = 1


class Conversation:
    def __init__(self, episode: Episode, app: App, seat: Seat, case: Case) -> None:
        self.seat = seat
        self._episode, self._app, self._player = episode, app, seat.player
        self._case = case
        self._clock = AppClock()
        self._swap = None
        if seat.address is not None:
            self._swap = seat.address.swap = Swap(episode, self._clock)
        self._id = f"{episode.id}-{secrets.token_hex(4)}"

    async def catch_up(self) -> None:
        """After a resume. A server remembers the earlier turns, but a new process has to be told them."""
        play = self._episode.journal.play
        assert play is not None
        messages = list(play.opening.messages)
        for turn in play.replies:
            if isinstance(self._app, CodeApp):
                await self.reply(messages)
            else:
                self._id = turn.detail("app")["conversation_id"]
            messages += turn.messages

    async def reply(self, messages: Sequence[Message]) -> Reply:
        await self._episode.wait(0)
        whole, failure = None, None
        try:
            whole = clean_json(await self._ask(Question(list(messages), self._id, self._case)))
            answer = answer_in(whole, self._app)
            reported = steps_in(whole, self._app.tool_calls) if self._app.tool_calls else None
        except AppFailed as failed:
            answer, reported, failure = "", None, failed
        latency_ms = self._clock.seconds * 1000
        seen = await self._end_turn(failed=failure is not None)
        turn = AppTurn(
            self._id,
            latency_ms,
            swapped=self._swap is not None,
            reply=None if whole == answer else whole,
            error=clean_text(str(failure))[:2000] if failure else None,
            output=self._output(failure) if failure else None,
        )
        self._episode.slot.progressed()
        stop = StopReason.APP_ERROR if failure else None if answer.strip() else StopReason.EMPTY_REPLY
        spend = None if self._swap else self._reported_spend(whole, latency_ms)
        steps = [as_step(step) for step in (seen if reported is None else reported)]
        return Reply(
            {"role": "assistant", "content": answer}, failure=stop, spend=spend, own_steps=steps, app=turn
        )

    async def close(self) -> None:
        if self._swap is not None and self.seat.address is not None:
            self.seat.address.swap = None
            await self._swap.abandon()

    async def _ask(self, question: Question) -> Any:
        if self._swap:
            self._swap.begin_turn()
        asking = None
        try:
            await self._player.prepare()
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

    async def _end_turn(self, *, failed: bool) -> list[Any]:
        """The tool calls that the proxy saw. Raises the infrastructure's failure, which is never scored."""
        if (swap := self._swap) is None:
            return []
        await swap.end_turn()
        if swap.fault.done():
            raise swap.fault.result()
        if failed and swap.excuse:
            raise swap.excuse
        return swap.recording.take_steps()

    def _output(self, failure: AppFailed) -> str | None:
        parts = (part.rstrip()[-KEPT_OUTPUT:] for part in (self._player.last_output(), failure.output))
        return clean_text("\n".join(filter(None, parts))) or None

    def _reported_spend(self, whole: Any, latency_ms: float) -> Spend:
        """An app that calls its own model counts as one call, of unknown size unless it says."""
        sent, received = tokens_in(whole, self._app)
        price = self._episode.run.spec.agent.price
        cost = None if price is None or sent is None or received is None else price.of(sent, received)
        return Spend(sent, received, cost, latency_ms)
