"""An episode's paid calls: each within the budget, traced and counted."""

from collections.abc import Sequence
from dataclasses import replace

from sluicegate.providers import provider_name
from sluicegate.specs.agent import Agent
from sluicegate.telemetry.metrics import record_call
from sluicegate.telemetry.spans import chat_span
from sluicegate_worker.episode.active_runs import ActiveRun, ActiveRuns, once_available
from sluicegate_worker.episode.journal import Journal, reply_of, turn_of
from sluicegate_worker.models.gateway import Models
from sluicegate_worker.models.types import ChatRequest, Interrupted, Reply
from sluicegate_worker.runtime.slots import Slot


class Calls:
    def __init__(
        self, models: Models, active_runs: ActiveRuns, active: ActiveRun, slot: Slot, journal: Journal
    ) -> None:
        self._models = models
        self._active_runs = active_runs
        self._active = active
        self._slot = slot
        self._journal = journal

    async def ask_agent(self, request: ChatRequest) -> Reply:
        return await self._call(self._active.spec.agent, self._active.provider, request)

    async def ask(self, scorer_name: str, agent: Agent, request: ChatRequest) -> Reply:
        """A judge's reply, once it is stored."""
        reply = await self._call(agent, provider_name(agent), replace(request, occasion="judging"))
        self._journal.add(turn_of(reply, scorer=scorer_name))
        await self._journal.save()
        return reply

    def stored(self, scorer_name: str) -> Sequence[Reply]:
        judgements = self._journal.play.judgements if self._journal.play else ()
        return [reply_of(turn) for turn in judgements if turn.detail("scorer") == scorer_name]

    async def wait(self, seconds: float) -> None:
        """The model layer waits for 0 seconds right before it sends, which is when the budget counts."""
        await self._slot.wait(seconds)
        budget = self._active.budget
        if seconds == 0 and budget.is_limited and (cause := await once_available(budget.why_spent)):
            await self._active_runs.halt(self._active, cause)
            raise Interrupted

    async def _call(self, agent: Agent, provider: str, request: ChatRequest) -> Reply:
        with chat_span(agent.model, provider) as span:
            reply = await self._models.complete(agent, request, self)
            self._slot.progressed()
            if (spend := reply.spend) is not None:
                tokens = spend.input_tokens, spend.output_tokens
                record_call(agent.model, spend.latency_ms / 1000, *tokens, spend.cost_usd)
                called = "tool_calls" if reply.message and reply.message.get("tool_calls") else "stop"
                span.replied(str(reply.failure or called), *tokens)
            span.exchanged(request.messages, reply.message)
        return reply
