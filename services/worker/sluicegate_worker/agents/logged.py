"""Replies with what the case's system said in service, at no cost."""

from dataclasses import replace

from sluicegate.core.episode.logged import logged_in
from sluicegate.core.episode.pricing import best_known_cost
from sluicegate.core.errors import Unusable
from sluicegate_worker.agents.driver import Driver
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.models.completions import read_reply
from sluicegate_worker.models.redaction import Redactor
from sluicegate_worker.models.types import ChatRequest, Reply


class LoggedDriver(Driver):
    async def reply(self, episode: Episode, request: ChatRequest) -> Reply:
        if request.occasion != "first_turn":
            raise Unusable(f"case {episode.case.id!r} goes on after the one reply that was logged")
        logged, price = logged_in(episode.case), episode.run.spec.agent.price
        message = {"content": logged.reply} if isinstance(logged.reply, str) else logged.reply
        known = logged.model_dump(exclude={"reply", "cost_usd"}, exclude_none=True)
        cost, priced_by = best_known_cost(logged.tokens, price.rates if price else None, logged.cost_usd)
        if cost is not None:
            known |= {"cost_usd": cost, "priced_by": priced_by}
        return replace(read_reply({"message": message}, request, None, Redactor(())), logged=known)
