"""What holds for all the steps of a transcript: who speaks in it, and how it began."""

from dataclasses import dataclass
from typing import Self

from sluicegate.core.episode.logged import logged_facts
from sluicegate.core.values import Message
from sluicegate.resources import Transcript


@dataclass(frozen=True, slots=True)
class Scene:
    is_conversation: bool
    has_simulated_user: bool
    logged: str | None
    """What the log says about the reply, if it came from one."""
    opening: list[Message]
    """For a conversation or an app: what was said before the first reply, without the system prompt."""

    @classmethod
    def of(cls, transcript: Transcript) -> Self:
        is_spoken_to = transcript.is_conversation or transcript.app_turns or transcript.app_calls
        return cls(
            transcript.is_conversation,
            bool(transcript.user_turns),
            None if transcript.logged is None else logged_facts(transcript.logged),
            _opening(transcript) if is_spoken_to else [],
        )


def _opening(transcript: Transcript) -> list[Message]:
    """A case may hold assistant messages of its own, so the agent's are counted from the end."""
    messages = transcript.messages
    spoken = [at for at, message in enumerate(messages) if message.get("role") == "assistant"]
    replies = sum(turn.message is not None for turn in transcript.turns)
    opening = messages[: spoken[-replies]] if replies else messages
    return opening[1:] if opening and opening[0].get("role") == "system" else opening
