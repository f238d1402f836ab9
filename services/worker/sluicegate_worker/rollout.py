"""Plays an episode to its outcome. Stored replies are replayed first, so none is paid for twice."""

from collections.abc import Callable, Sequence

from sluicegate.core.case import Case
from sluicegate.core.environment import as_tool
from sluicegate.core.metrics import trajectory_metrics
from sluicegate.core.trajectory import Step, StopReason
from sluicegate.core.values import JsonObject, Message
from sluicegate.store.turns import Turn
from sluicegate.telemetry.spans import action_span
from sluicegate_worker.assignments import Assignment
from sluicegate_worker.calls import Calls
from sluicegate_worker.dialogue import Dialogue, Move
from sluicegate_worker.journal import Journal, reply_of, turn_of
from sluicegate_worker.models.types import Reply
from sluicegate_worker.sessions.types import Opening, Session, SessionLost
from sluicegate_worker.slots import Slot

_MOST_SESSIONS = 3
_NOT_RUN = {"error": "Not run: the episode had ended."}


class _Diverged(Exception):
    """The environment didn't answer a stored action as it did the first time."""


class Rollout:
    def __init__(
        self, assignment: Assignment, case: Case, journal: Journal, calls: Calls, slot: Slot
    ) -> None:
        self._assignment = assignment
        self._case = case
        self._journal = journal
        self._calls = calls
        self._slot = slot
        self._messages: list[Message] = []
        self._steps: list[Step] = []
        self.started_over = False
        self.on_new_turn: Callable[[], None] = lambda: None

    async def play(self, open_session: Callable[[], Session]) -> list[Step]:
        """Leaves the outcome in the journal, and returns the steps that led to it."""
        lost, resume = 0, True
        while True:
            session = open_session()
            try:
                await self._play(session, resume=resume)
                return self._steps
            except _Diverged:
                resume = False
            except SessionLost:
                lost += 1
                if lost == _MOST_SESSIONS:
                    raise
            finally:
                self._slot.restarts_if_handed_back = False
                await session.close()
            await self._slot.wait(lost)

    async def _play(self, session: Session, *, resume: bool) -> None:
        opening = await session.reset(self._case)
        dialogue = self._assignment.dialogue(opening)
        self._messages, self._steps = dialogue.first_messages(opening.observation), []
        stored = self._stored_replies(opening, resume=resume and session.replayable)
        stop = StopReason.DONE if opening.done else None
        for number in range(self._assignment.spec.limits.max_turns):
            if stop is not None:
                break
            if number < len(stored):
                stop = await self._replay(session, dialogue, stored[number])
                continue
            if number or self.started_over:
                await self._journal.save()
            reply = await self._calls.ask_agent(dialogue.request(self._messages, first=number == 0))
            self._slot.restarts_if_handed_back = not session.replayable
            stop = await self._take_turn(session, dialogue, reply, turn_of(reply))
            self.on_new_turn()
        scores = {**await session.scores(), **trajectory_metrics(self._steps, opening.actions, self._case)}
        outcome = {"stop_reason": stop or StopReason.TURN_LIMIT, "scores": scores}
        self._journal.add(Turn("outcome", [], details=outcome))
        if dialogue.uses_tools and self._steps:
            called = any(message["role"] == "tool" for message in self._messages)
            self._journal.notes = {"with_tool_calls" if called else "without_tool_calls": 1}

    def _stored_replies(self, opening: Opening, *, resume: bool) -> list[Turn]:
        play = self._journal.play
        if play is not None and play.opening.messages == self._messages and (resume or not play.replies):
            return list(play.replies)
        self.started_over = play is not None
        details: JsonObject = {"has_actions": bool(opening.actions), "bare": opening.bare}
        if (opening.bare or opening.served_tools) and self._assignment.spec.agent.actions == "tools":
            details["tools"] = [as_tool(action) for action in opening.actions]  # Only the server knows them.
        self._journal.add(Turn("opening", list(self._messages), details=details))
        return []

    async def _replay(self, session: Session, dialogue: Dialogue, stored: Turn) -> StopReason | None:
        reply = reply_of(stored)
        if stored.steps is None:
            return await self._take_turn(session, dialogue, reply, turn_of(reply))
        again = turn_of(reply)
        stop = await self._carry_out(session, dialogue, reply, again)
        if (again.messages, again.steps) != (stored.messages, stored.steps):
            raise _Diverged
        return stop

    async def _take_turn(
        self, session: Session, dialogue: Dialogue, reply: Reply, turn: Turn
    ) -> StopReason | None:
        try:
            return await self._carry_out(session, dialogue, reply, turn)
        finally:
            # Also when the environment fails: the reply was paid for, and a retry can use it.
            self._journal.add(turn)

    async def _carry_out(
        self, session: Session, dialogue: Dialogue, reply: Reply, turn: Turn
    ) -> StopReason | None:
        """Make the reply's moves, and complete `turn` with what came of them."""
        moves = dialogue.moves(reply)
        steps = await _make_moves(session, moves)
        results, stored = [], []
        for move, step in zip(moves, steps, strict=False):
            stored.append(_stored_step(step))
            if step.done and move.call_id is None:
                stored[-1]["observation"] = step.observation  # No model will read it, so it is no message.
            else:
                results.append(dialogue.result(move, step.observation))
        results += [dialogue.result(move, _NOT_RUN) for move in moves[len(steps) :]]
        turn.messages, turn.steps = turn.messages + results, stored
        self._messages += turn.messages
        self._steps += steps
        if not steps:
            return reply.failure
        return StopReason.DONE if steps[-1].done else None


async def _make_moves(session: Session, moves: Sequence[Move]) -> list[Step]:
    steps = []
    for move in moves:
        with action_span(move.action.name[:100] or "(unreadable)") as span:
            seen = await (session.reject(move.problem) if move.problem else session.step(move.action))
            span.acted(seen.reward, seen.error is not None)
        steps.append(Step(move.action, seen.observation, seen.reward, seen.done, seen.error))
        if seen.done:
            break
    return steps


def _stored_step(step: Step) -> JsonObject:
    stored = {
        "name": step.action.name,
        "arguments": step.action.arguments,
        "reward": step.reward,
        "done": step.done,
    }
    return stored if step.error is None else stored | {"error": step.error}
