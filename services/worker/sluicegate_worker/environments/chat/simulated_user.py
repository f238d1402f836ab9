"""A model that plays the user. It sees the text of the conversation, and none of the calls."""

import re
import string
from collections.abc import Sequence

from sluicegate.core.errors import EpisodeError
from sluicegate.core.values import Message
from sluicegate.specs.agent import Agent
from sluicegate_worker.episode.episode import RoleCalls
from sluicegate_worker.models.types import ChatRequest

_NAME = "user"
_DONE = re.compile(r"\[\s*done\s*\]|\A\W*(?-i:DONE)\W*\Z", re.IGNORECASE)
_AROUND_DONE = "*_`\"'“([<"
_BRIEF = (
    "You play a person who is chatting with an assistant. Write only that person's next message, briefly. "
    "Never act as the assistant, and make up no facts beyond your goal. Once the assistant has met your "
    "goal, or clearly won't, reply with [DONE] and nothing else.\n\nYour goal: "
)


class SimulatedUser:
    def __init__(self, calls: RoleCalls, agent: Agent, goal: str, opening: str | Sequence[Message]) -> None:
        self._calls = calls
        self._agent = agent
        self._answered = 0
        self.has_left = False
        brief = "\n\n".join(filter(None, [agent.system_prompt, _BRIEF + goal]))
        # The roles are swapped, and some providers refuse a chat that the assistant begins.
        self._messages: list[Message] = [
            {"role": "system", "content": brief},
            {"role": "user", "content": "How can I help?"},
        ]
        for message in [{"role": "user", "content": opening}] if isinstance(opening, str) else opening:
            if message["role"] in ("user", "assistant") and (text := _text_of(message)):
                self._add("assistant" if message["role"] == "user" else "user", text)

    async def answer(self, agents_reply: str) -> str | None:
        """`None` when it is done. Words that come before `[DONE]` are its last message."""
        if self.has_left:
            return None
        self._add("user", agents_reply)
        stored = [reply for reply in self._calls.stored(_NAME) if reply.failure is None and reply.text]
        if self._answered < len(stored):
            reply = stored[self._answered]
        else:
            request = ChatRequest(list(self._messages), occasion="later_turn")
            try:
                reply = await self._calls.ask(_NAME, self._agent, request)
            except EpisodeError as error:
                error.args = (f"the simulated user: {error}",)
                raise
        if reply.failure is not None or not reply.text:
            raise EpisodeError(f"the simulated user gave no message ({reply.failure or 'it called a tool'})")
        self._answered += 1
        self._add("assistant", reply.text)
        if (done := _DONE.search(reply.text)) is None:
            return reply.text
        self.has_left = True
        last_words = reply.text[: done.start()].rstrip(_AROUND_DONE).strip()
        return last_words if last_words.strip(string.punctuation) else None

    def _add(self, role: str, text: str) -> None:
        if self._messages[-1]["role"] == role:
            text = f"{self._messages.pop()['content']}\n\n{text}"
        self._messages.append({"role": role, "content": text})


def _text_of(message: Message) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return content if isinstance(content, str) else ""
