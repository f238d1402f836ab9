"""An episode's model calls: each is stored before the app sees its reply, and replayed on resume."""

import hashlib
from collections import Counter, defaultdict, deque
from dataclasses import replace
from typing import Any

import orjson

from sluicegate.core.episode.action_check import action_problem
from sluicegate.core.episode.environment import Action
from sluicegate.core.values import JsonObject, Message, clean_json
from sluicegate.store.plays.turns import TOKEN_DETAILS, Turn
from sluicegate_worker.agents.apps.answers import actions_in, as_data, step_of
from sluicegate_worker.agents.apps.proxy.wire import Answered, present
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.episode.journal import reply_of, turn_of
from sluicegate_worker.models.redaction import worker_secrets
from sluicegate_worker.models.types import ChatRequest
from sluicegate_worker.runtime.slots import Waiter


class Recording:
    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._stored: dict[str, deque[Turn]] = defaultdict(deque)
        self._asked: Counter[str] = Counter()
        self._seen: set[str] = set()
        """Messages and lists of tools. Each is stored once, though every later request repeats it."""
        self._used: set[int] = set()
        self._replies: dict[str, Message] = {}
        self._steps: list[JsonObject] = []
        self._unanswered: dict[str, JsonObject] = {}
        assert episode.journal.play is not None
        self._play = episode.journal.play
        for turn in self._play.app_calls:
            self._stored[turn.detail("request")].append(turn)

    def begin_turn(self) -> None:
        self._used.clear()

    def catch_up(self) -> None:
        """The stored turns have been played again. What that paid for is no part of the play."""
        self._seen.clear()
        for turn in self._play.counted_calls:
            if turn.detail("turn") < len(self._play.replies):
                self._note_seen(turn)

    def abandoned_calls(self) -> list[int]:
        """The places of the calls that were stored since the last reply, but not made in this turn."""
        return [
            place
            for place, turn in enumerate(self._play.app_calls)
            if turn.detail("turn") == len(self._play.replies) and turn.number not in self._used
        ]

    async def answer(self, request: ChatRequest, waiter: Waiter) -> tuple[Answered, float]:
        """With the seconds that the model took."""
        key = _digest([request.messages, request.tools, request.settings])
        self._asked[key] += 1
        call_id = f"{key}{self._asked[key]}"
        self._note_results(request)
        if self._stored.get(key):
            turn = self._stored[key].popleft()
            self._note_seen(turn)
        else:
            turn = await self._pay_for(request, key, waiter)
        self._used.add(turn.number)
        for message in turn.messages:
            self._replies[_message_digest(message)] = message
            self._note_calls(message, request)
        details = {name: turn.detail(name) or 0 for name in TOKEN_DETAILS}
        answered = Answered(
            call_id, reply_of(turn), turn.input_tokens or 0, turn.output_tokens or 0, **details
        )
        return answered, (turn.latency_ms or 0) / 1000

    def take_steps(self) -> list[JsonObject]:
        """The tool calls since the last time, with the results that the app sent on."""
        steps, self._steps, self._unanswered = self._steps, [], {}
        return steps

    async def _pay_for(self, request: ChatRequest, key: str, waiter: Waiter) -> Turn:
        episode = self._episode
        digests = [_message_digest(message) for message in request.messages]
        whole = [self._as_written(d, message) for d, message in zip(digests, request.messages, strict=True)]
        reply = await episode.call(episode.run.spec.agent, replace(request, messages=whole), waiter)
        sent = [m for d, m in zip(digests, request.messages, strict=True) if self._is_new(d)]
        details = {"request": key, "turn": len(self._play.replies), "sent": sent}
        if request.tools and self._is_new(_digest(request.tools)):
            details["tools"] = request.tools
        turn, secrets = turn_of(reply), worker_secrets()
        turn.kind, turn.messages = "app_call", secrets.json(turn.messages)
        turn.details = secrets.json((turn.details or {}) | clean_json(details))
        self._seen.update(map(_message_digest, turn.messages))
        episode.journal.add(turn)
        await episode.journal.save()
        return turn

    def _as_written(self, digest: str, message: Message) -> Message:
        """Clients drop a reply's reasoning, and some providers refuse a history without it."""
        written = self._replies.get(digest, message)
        return written if written.get("tool_calls") else written | present(message)

    def _note_seen(self, turn: Turn) -> None:
        self._seen.update(map(_message_digest, [*turn.detail("sent"), *turn.messages]))
        self._seen.add(_digest(turn.detail("tools")))

    def _is_new(self, digest: str) -> bool:
        is_new = digest not in self._seen
        self._seen.add(digest)
        return is_new

    def _note_calls(self, message: Message, request: ChatRequest) -> None:
        for call in message.get("tool_calls") or ():
            step = self._unanswered[call["id"]] = step_of(**call["function"])
            action = Action(step["name"], step["arguments"])
            if action.name and (problem := action_problem(action, actions_in(request.tools))):
                step["error"] = problem
            self._steps.append(step)

    def _note_results(self, request: ChatRequest) -> None:
        for message in reversed(request.messages):
            if step := self._unanswered.pop(message.get("tool_call_id", ""), None):
                result = message.get("content")
                step["observation"] = as_data(result) if isinstance(result, str) else result


def _message_digest(message: Message) -> str:
    """Equal for a reply and for what a client makes of it when it sends it back."""
    calls = [
        (c["id"], c["function"]["name"], as_data(c["function"]["arguments"]))
        for c in message.get("tool_calls") or ()
    ]
    content = message.get("content")
    content = content.strip() if isinstance(content, str) else content
    return _digest([message["role"], content or None, calls, message.get("tool_call_id")])


def _digest(value: Any) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:24]
