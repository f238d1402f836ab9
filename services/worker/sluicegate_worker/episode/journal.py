"""One attempt's writes to an episode's log."""

from collections.abc import Sequence
from dataclasses import fields, replace
from datetime import datetime

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.values import JsonObject
from sluicegate.queue.jobs import Job
from sluicegate.store.plays.app_usage import SWAPPED_CALLS
from sluicegate.store.plays.batch import Append, Ending, Standing
from sluicegate.store.plays.turns import SPEND_DETAILS, Play, Role, Turn, plays_of, stored_step, usage_of
from sluicegate.store.plays.writer import GroupWriter
from sluicegate.store.served import storable_name
from sluicegate_worker.models.types import Reply
from sluicegate_worker.runtime.slots import Interrupted


class Journal:
    def __init__(self, writer: GroupWriter, job: Job, attempt: int, stored: Sequence[Turn]) -> None:
        self.play: Play | None = next(reversed(plays_of(stored)), None)
        self.usage = usage_of(stored)
        self.notes: dict[str, float] = {}
        self.clears_crashes = False
        self.copied_from: datetime | None = None
        """When the play that it copies was made."""
        self._writer = writer
        self._job = job
        self._attempt = attempt
        self._next_number = stored[-1].number + 1 if stored else 0
        self._unsaved: list[Turn] = []

    def add(self, turn: Turn) -> None:
        """It is stored by the next `save` or `end`."""
        turn.number, turn.attempt = self._next_number, self._attempt
        self._next_number += 1
        self._unsaved.append(turn)
        turn.count_in(self.usage)
        if turn.kind == "opening" or self.play is None:
            self.play = Play(turn)
        else:
            self.play.add(turn)

    async def save(self) -> None:
        """Returns once what was added is committed. Raises `Interrupted` if the episode may not go on."""
        if self._unsaved and await self._write(None) != "running":
            raise Interrupted

    async def end(self, ending: Ending) -> Standing:
        ending.usage = self.usage
        if self.play is not None and SWAPPED_CALLS in self.usage:
            # A gate asks whether the play that it scores called its model, not whether an earlier one did.
            ending.usage[SWAPPED_CALLS] = len(self.play.counted_calls)
        return await self._write(ending)

    async def _write(self, ending: Ending | None) -> Standing:
        turns, self._unsaved = self._unsaved, []
        notes = self.notes if ending else {}
        job = self._job
        return await self._writer.append(
            Append(
                job.episode_id,
                job.lane_id,
                self._attempt,
                turns,
                ending,
                self.clears_crashes,
                notes,
                self.copied_from,
            )
        )


def turn_of(reply: Reply, role: Role | None = None, *, scorer: str | None = None) -> Turn:
    """A reply as it is stored: the agent's, unless it has another `role`."""
    given = {
        "scorer": scorer,
        "reasoning": reply.reasoning,
        "failure": reply.failure,
        "unreadable_calls": reply.unreadable_calls,
        "written_arguments": reply.written_arguments,
        "unparsed": reply.unparsed,
        "logged": reply.logged,
        "served_model": reply.served_model and storable_name(reply.served_model),
        "only_model": reply.only_model and storable_name(reply.only_model),
        "left_out": reply.left_out and [storable_name(setting) for setting in reply.left_out],
        "own_steps": [stored_step(step) | {"observation": step.observation} for step in reply.own_steps],
        "app": reply.app and {field.name: getattr(reply.app, field.name) for field in fields(reply.app)},
    }
    details: JsonObject = {name: value for name, value in given.items() if value}
    turn = Turn(role or "reply", [reply.message] if reply.message else [])
    if (spend := reply.spend) is not None:
        turn.input_tokens, turn.output_tokens = spend.input_tokens, spend.output_tokens
        turn.cost_usd, turn.latency_ms = spend.cost_usd, spend.latency_ms
        for name in SPEND_DETAILS:
            if (value := getattr(spend, name)) is not None:
                details[name] = value
    turn.details = details or None
    return turn


def reply_of(turn: Turn) -> Reply:
    failure = turn.detail("failure")
    return Reply(
        message=next(iter(turn.messages), None),
        reasoning=turn.detail("reasoning"),
        failure=failure and StopReason(failure),
        unreadable_calls=turn.detail("unreadable_calls") or {},
        written_arguments=turn.detail("written_arguments") or {},
        unparsed=turn.detail("unparsed"),
        own_steps=tuple(replace(turn, steps=None).full_steps()),
    )
