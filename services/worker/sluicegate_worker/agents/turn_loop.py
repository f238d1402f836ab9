"""Plays an episode to its outcome. Stored replies are replayed first, so none is paid for twice."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sluicegate.core.episode.environment import ActionSpec
from sluicegate.core.episode.trajectory import Step, StopReason
from sluicegate.core.scoring.metrics import TRAJECTORY, call_metrics
from sluicegate.core.values import JsonObject, Message
from sluicegate.store.plays.turns import Turn, stored_step, without_copy
from sluicegate.telemetry.spans import action_span
from sluicegate_worker.agents.apps.answers import actions_in
from sluicegate_worker.agents.dialogue import Dialogue, Requested, dialogue_for
from sluicegate_worker.agents.driver import Driver
from sluicegate_worker.environments.types import Opening, Session, SessionLost
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.episode.journal import reply_of, turn_of
from sluicegate_worker.models.types import Reply

_MOST_SESSIONS = 3
_NOT_RUN = {"error": "Not run: the episode had ended."}


class _Diverged(Exception):
    """The environment didn't answer a stored action as it did the first time."""


class TurnLoop:
    def __init__(self, episode: Episode, driver: Driver) -> None:
        self._episode = episode
        self._driver = driver
        self._journal = episode.journal
        self._spec = episode.run.spec
        self._messages: list[Message] = []
        self._steps: list[Step] = []
        self._own_steps: list[Step] = []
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
                self._episode.slot.restarts_if_handed_back = False
                await session.close()
                await self._driver.release(self._episode)
            await self._episode.slot.wait(lost)

    async def _play(self, session: Session, *, resume: bool) -> None:
        episode = self._episode
        is_plugin = episode.run.profile.session == "plugin"
        opening = await session.reset(await episode.case_with_images() if is_plugin else episode.case)
        dialogue = dialogue_for(self._episode.run, opening)
        self._messages, self._steps, self._own_steps = dialogue.first_messages(opening.observation), [], []
        stored = self._stored_replies(opening, dialogue, resume=resume and session.replayable)
        stop = StopReason.DONE if opening.done else None
        for number in range(self._spec.limits.max_turns):
            if stop is not None:
                break
            if number < len(stored):
                stop = await self._replay(session, dialogue, stored[number])
                continue
            if number or self.started_over:
                await self._journal.save()
            request = dialogue.request(self._messages, first=number == 0)
            reply = await self._driver.reply(self._episode, request)
            self._episode.slot.restarts_if_handed_back = not session.replayable
            stop = await self._take_turn(session, dialogue, reply)
            self.on_new_turn()
        outcome = {"stop_reason": stop or StopReason.TURN_LIMIT, **await _scores_and_reasons(session)}
        outcome["scores"] |= self._metrics(opening)
        self._journal.add(Turn("outcome", [], details=outcome))
        if dialogue.uses_tools and self._steps and self._spec.agent.kind == "model":
            called = any(message["role"] == "tool" for message in self._messages)
            self._journal.notes = {"with_tool_calls" if called else "without_tool_calls": 1}

    def _metrics(self, opening: Opening) -> dict[str, float]:
        if self._spec.agent.app is not None:
            return self._app_metrics()
        if not (opening.actions or opening.takes_replies):
            return {}
        return call_metrics(self._steps, opening.actions, self._episode.case)

    def _app_metrics(self) -> dict[str, float]:
        """Of its own calls, against the tools that it offered its model. A tool that it only lists fits."""
        if TRAJECTORY not in self._episode.run.row.score_sources or (play := self._journal.play) is None:
            return {}
        tools = {a.name: a for call in play.app_calls for a in actions_in(call.detail("tools") or ())}
        listed = [ActionSpec(step.action.name) for step in self._own_steps if step.action.name]
        return call_metrics(self._own_steps, [*tools.values()] or listed, self._episode.case)

    def _stored_replies(self, opening: Opening, dialogue: Dialogue, *, resume: bool) -> list[Turn]:
        play = self._journal.play
        if play is not None and play.opening.messages == self._messages and (resume or not play.replies):
            return list(play.replies)
        self.started_over = play is not None
        details: JsonObject = {"has_actions": bool(opening.actions), "bare": opening.bare}
        if opening.takes_replies:
            details["as_text"] = True
        if (opening.bare or opening.served_tools or opening.takes_replies) and dialogue.uses_tools:
            details["tools"] = dialogue.tools  # The environment's class doesn't have them.
        self._journal.add(Turn("opening", list(self._messages), details=details))
        return []

    async def _replay(self, session: Session, dialogue: Dialogue, stored: Turn) -> StopReason | None:
        reply = reply_of(stored)
        if stored.steps is None:
            return await self._add_steps(session, dialogue, reply)
        again = turn_of(reply)
        stop = await self._carry_out(session, dialogue, reply, again)
        if (again.messages, again.steps) != (stored.messages, stored.steps):
            raise _Diverged
        return stop

    async def _take_turn(self, session: Session, dialogue: Dialogue, reply: Reply) -> StopReason | None:
        turn = turn_of(reply)
        if session.steps_slowly:
            # Committed first, so that a kill during the step doesn't pay for the reply again.
            self._journal.add(turn)
            await self._journal.save()
            return await self._add_steps(session, dialogue, reply)
        try:
            return await self._carry_out(session, dialogue, reply, turn)
        finally:
            # Also when the environment fails: the reply was paid for, and a retry can use it.
            self._journal.add(turn)

    async def _add_steps(self, session: Session, dialogue: Dialogue, reply: Reply) -> StopReason | None:
        """For a reply that is stored already."""
        turn = turn_of(reply)
        said = len(turn.messages)
        stop = await self._carry_out(session, dialogue, reply, turn)
        self._journal.add(Turn("steps", turn.messages[said:], turn.steps))
        return stop

    async def _carry_out(
        self, session: Session, dialogue: Dialogue, reply: Reply, turn: Turn
    ) -> StopReason | None:
        """Take the reply's steps, and complete `turn` with what came of them."""
        for step in reply.own_steps:
            session.witness(step)
            self._own_steps.append(step)
            self._steps.append(step)
        requested = dialogue.requested_actions(reply)
        steps = await _take_steps(session, requested)
        results, stored = [], []
        for asked, step in zip(requested, steps, strict=False):
            stored.append(without_copy(stored_step(step), turn.messages[0]))
            if step.done and asked.call_id is None:
                stored[-1]["observation"] = step.observation  # No model will read it, so it is no message.
            else:
                results.append(dialogue.result(asked, step.observation))
                if dialogue.goes_as_text(step.observation):
                    stored[-1]["as_text"] = True
        results += [dialogue.result(asked, _NOT_RUN) for asked in requested[len(steps) :]]
        turn.messages, turn.steps = turn.messages + results, stored
        self._messages += turn.messages
        self._steps += steps
        if not steps:
            return reply.failure
        return StopReason.DONE if steps[-1].done else None


async def _scores_and_reasons(session: Session) -> JsonObject:
    scores = dict(await session.scores())
    reasons = {name: reason for name, reason in (await session.score_reasons()).items() if name in scores}
    return {"scores": scores, "reasons": reasons}


async def _take_steps(session: Session, requested: Sequence[Requested]) -> list[Step]:
    steps, closing = [], False
    for asked in requested:
        with action_span(asked.action.name[:100] or "(unreadable)") as span:
            seen = await (session.reject(asked.problem) if asked.problem else session.step(asked.action))
            span.acted(seen.reward, seen.error is not None)
        steps.append(Step(asked.action, seen.observation, seen.reward, seen.done, seen.error))
        if seen.done:
            break
        closing |= seen.closing
    if closing:
        steps[-1] = replace(steps[-1], done=True)
    return steps
