"""An episode's model calls: each is stored before the app sees its reply, and replayed on resume."""

import hashlib
from collections import Counter, defaultdict, deque
from dataclasses import replace
from typing import Any

import orjson

from sluicegate.core.episode.action_check import action_problem
from sluicegate.core.episode.environment import Action
from sluicegate.core.values import JsonObject, Message, clean_json
from sluicegate.store.turns import Turn
from sluicegate_worker.agents.apps.answers import actions_in, as_data, step_of
from sluicegate_worker.agents.apps.proxy.wire import Answered
from sluicegate_worker.episode.episode import Episode
from sluicegate_worker.episode.journal import reply_of, turn_of
from sluicegate_worker.models.types import ChatRequest


class Recording:
    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._stored: dict[str, deque[Turn]] = defaultdict(deque)
        self._asked: Counter[str] = Counter()
        self._seen: set[str] = set()
        """Messages and lists of tools. Each is stored once, though every later request repeats it."""
        self._replies: dict[str, Message] = {}
        self._steps: list[JsonObject] = []
        self._unanswered: dict[str, JsonObject] = {}
        assert episode.journal.play is not None
        self._play = episode.journal.play
        for turn in self._play.app_calls:
            self._stored[turn.detail("request")].append(turn)
            self._seen.update(map(_message_digest, [*turn.detail("sent"), *turn.messages]))
            self._seen.add(_digest(turn.detail("tools")))

    async def answer(self, request: ChatRequest) -> tuple[Answered, float]:
        """With the seconds that the model took."""
        key = _digest([request.messages, request.tools, request.settings])
        self._asked[key] += 1
        call_id = f"{key}{self._asked[key]}"
        self._note_results(request)
        turn = self._stored[key].popleft() if self._stored.get(key) else await self._pay_for(request, key)
        for message in turn.messages:
            self._note_calls(message, request)
        answered = Answered(call_id, reply_of(turn), turn.input_tokens or 0, turn.output_tokens or 0)
        return answered, (turn.latency_ms or 0) / 1000

    def take_steps(self) -> list[JsonObject]:
        """The tool calls since the last time, with the results that the app sent on."""
        steps, self._steps, self._unanswered = self._steps, [], {}
        return steps

    async def _pay_for(self, request: ChatRequest, key: str) -> Turn:
        episode = self._episode
        digests = [_message_digest(message) for message in request.messages]
        # Clients drop the signed reasoning that some providers want back beside a tool call.
        whole = [self._replies.get(d, message) for d, message in zip(digests, request.messages, strict=True)]
        reply = await episode.call(episode.run.spec.agent, replace(request, messages=whole))
        sent = [m for d, m in zip(digests, request.messages, strict=True) if self._is_new(d)]
        details = {"request": key, "turn": len(self._play.replies), "sent": sent}
        if request.tools and self._is_new(_digest(request.tools)):
            details["tools"] = request.tools
        turn = turn_of(reply)
        turn.kind, turn.details = "app_call", (turn.details or {}) | clean_json(details)
        self._seen.update(map(_message_digest, turn.messages))
        episode.journal.add(turn)
        await episode.journal.save()
        return turn

    def _is_new(self, digest: str) -> bool:
        is_new = digest not in self._seen
        self._seen.add(digest)
        return is_new

    def _note_calls(self, message: Message, request: ChatRequest) -> None:
        for call in message.get("tool_calls") or ():
            self._replies[_message_digest(message)] = message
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
    return _digest([message["role"], message.get("content") or None, calls, message.get("tool_call_id")])


def _digest(value: Any) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:24]
