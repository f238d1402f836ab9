"""Notices a server that silently drops part of a long prompt, as Ollama does, by its count of tokens."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from sluicegate.core.values import Message

_PUNCTUATION = r"!-/:-@\[-`{-~"
_HAN, _KANA = "\u4e00-\u9fff", "\u3040-\u30ff"
# Tokenizers cut text at least this finely. Other scripts count a word as one, which is too few.
_PIECE = re.compile(
    rf"[{_HAN}]{{1,2}}|[{_KANA}]{{1,4}}|\d{{1,3}}"
    rf"|[{_PUNCTUATION}]?[^\s\d{_PUNCTUATION}{_HAN}{_KANA}]+|[{_PUNCTUATION}]+"
)
_LEAST_TOKENS_PER_PIECE = 0.7
_USUAL_BYTES_PER_TOKEN = 5
"""A prompt that is no larger needs no closer look."""
_SMALLEST_WINDOW = 512
_SMALLEST_KEPT = _SMALLEST_WINDOW // 2
"""Cutting a prompt leaves at least half a window. A lower count is a made-up one."""
_PROMPTS_AT_A_CEILING, _SIZES_AT_A_CEILING = 3, 1.1
"""So many prompts, the largest this much larger than the smallest, don't all fill a window by chance."""
_REMEDY = "serve a longer context; for Ollama, raise OLLAMA_CONTEXT_LENGTH, or num_ctx in the Modelfile"
_ANTHROPIC_CACHE_FIELDS = ("cache_read_input_tokens", "cache_creation_input_tokens")


class PromptWatch:
    """Of one model at one address."""

    def __init__(self) -> None:
        self._most_read = 0
        self._sizes_at_most: set[int] = set()
        """In bytes, of the prompts that were counted as `_most_read`."""

    def complaint(self, messages: Sequence[Message], counted: int | None, reply: Any) -> str | None:
        """`counted` is the number of input tokens in `reply`, which is the body that the server sent."""
        # Ollama also drops whole messages, which may leave next to nothing.
        if not counted or (counted < _SMALLEST_KEPT and not _is_from_ollama(reply)):
            return None
        if counted > self._most_read:
            self._most_read, self._sizes_at_most = counted, set()
        texts = list(_texts(messages))
        size = sum(len(text.encode(errors="replace")) for text in texts)
        if _is_from_ollama(reply) and self._is_a_ceiling(counted, size):
            return (
                f"the server read only {counted:,} tokens of several prompts of different lengths, so it "
                f"dropped the rest ({_REMEDY})"
            )
        if size <= counted * _USUAL_BYTES_PER_TOKEN:
            return None
        if _may_count_cache_apart(reply):
            return None
        pieces = sum(1 for text in texts for _ in _PIECE.finditer(text))
        # If the server has read as much before, it has only left its cached tokens out of the count.
        if pieces <= max(self._most_read, _SMALLEST_WINDOW) or counted >= pieces * _LEAST_TOKENS_PER_PIECE:
            return None
        return (
            f"the server read only {counted:,} tokens of a prompt of about {pieces:,} or more, so it dropped "
            f"the rest ({_REMEDY})"
        )

    def _is_a_ceiling(self, counted: int, size: int) -> bool:
        """Ollama cuts a prompt to its window, or to one token less, which shows even a small loss."""
        if counted != self._most_read or (counted + 1) % _SMALLEST_WINDOW > 1:
            return False
        sizes = self._sizes_at_most
        sizes.add(size)
        return len(sizes) >= _PROMPTS_AT_A_CEILING and max(sizes) >= _SIZES_AT_A_CEILING * min(sizes)


def _is_from_ollama(reply: Any) -> bool:
    match reply:
        case {"system_fingerprint": "fp_ollama"} | {"prompt_eval_count": _}:
            return True
    return False


def _may_count_cache_apart(reply: Any) -> bool:
    """Gateways to Anthropic's models may leave these tokens out of `prompt_tokens`."""
    usage = reply.get("usage") if isinstance(reply, dict) else None
    return isinstance(usage, dict) and any(map(usage.get, _ANTHROPIC_CACHE_FIELDS))


def _texts(messages: Sequence[Message]) -> Iterator[str]:
    """Those that every chat template passes on: no tools, calls, images or earlier reasoning."""
    for message in messages:
        content = message.get("content")
        for part in content if isinstance(content, list) else [content]:
            text = part.get("text") if isinstance(part, dict) else part
            if isinstance(text, str):
                yield text.rpartition("</think>")[2] if message.get("role") == "assistant" else text
