"""An episode in play, and its paid calls: each within the budget, traced and counted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sluicegate.agents.providers import provider_name
from sluicegate.core.case import Case
from sluicegate.specs.agent import Agent
from sluicegate.store.images import case_with_images, messages_with_images
from sluicegate.store.plays.turns import Role
from sluicegate.telemetry.metrics import record_call
from sluicegate.telemetry.spans import chat_span
from sluicegate_worker.episode.active_runs import ActiveRun, ActiveRuns, once_available
from sluicegate_worker.episode.journal import Journal, reply_of, turn_of
from sluicegate_worker.models.gateway import Models
from sluicegate_worker.models.types import ChatRequest, Reply
from sluicegate_worker.runtime.slots import Interrupted, Slot, Waiter


@dataclass(slots=True, eq=False)
class Episode:
    id: str
    case: Case
    repeat: int
    run: ActiveRun
    journal: Journal
    slot: Slot
    _models: Models
    _active_runs: ActiveRuns

    async def call(self, agent: Agent, request: ChatRequest, waiter: Waiter | None = None) -> Reply:
        """For a reply that the caller stores. A `waiter` must pass its waits on to this episode."""
        request.verify_model = self.run.verifies_model and agent.model == self.run.spec.agent.model
        database = self.run.database
        messages = await once_available(lambda: messages_with_images(database, request.messages))
        sent = request if messages is request.messages else replace(request, messages=messages)
        with chat_span(agent.model, provider_name(agent)) as span:
            reply = await self._models.complete(agent, sent, waiter or self)
            self.slot.progressed()
            if (spend := reply.spend) is not None:
                tokens = spend.input_tokens, spend.output_tokens
                record_call(agent.model, spend.latency_ms / 1000, *tokens, spend.cost_usd)
                called = "tool_calls" if reply.message and reply.message.get("tool_calls") else "stop"
                span.replied(str(reply.failure or called), *tokens)
            span.exchanged(request.messages, reply.message)
        return reply

    async def case_with_images(self) -> Case:
        """For users' code, which can't read an image by its address."""
        return await once_available(lambda: case_with_images(self.run.database, self.case))

    async def report_wait(self, cause: str, seconds: float) -> None:
        await self._models.waits.report(self.run.row.id, self.run.row.lane_id, cause, seconds)

    async def report_starting(self) -> None:
        """Until it is cancelled."""
        await self._models.waits.report_starting(self.run.row.id, self.run.row.lane_id)

    async def wait(self, seconds: float) -> None:
        """The model layer waits for 0 seconds right before it sends, which is when the budget counts."""
        await self.slot.wait(seconds)
        budget = self.run.budget
        if seconds == 0 and budget.is_limited and (cause := await once_available(budget.why_spent)):
            await self._active_runs.halt(self.run, cause)
            raise Interrupted


@dataclass(frozen=True, slots=True)
class RoleCalls:
    """The calls of a role other than the agent's. Each is stored at once, under the name of who asked."""

    episode: Episode
    role: Role

    async def ask(self, name: str, agent: Agent, request: ChatRequest) -> Reply:
        reply = await self.episode.call(agent, request)
        self.episode.journal.add(turn_of(reply, self.role, scorer=name))
        await self.episode.journal.save()
        return reply

    def stored(self, name: str) -> Sequence[Reply]:
        """Those of earlier attempts at this play, to use in place of asking again."""
        play = self.episode.journal.play
        turns = play.turns_of(self.role) if play else ()
        return [reply_of(turn) for turn in turns if turn.detail("scorer") == name]
