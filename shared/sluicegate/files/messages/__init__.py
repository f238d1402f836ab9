"""Reads messages, tools and usage in every provider's shape, and gives them in that of OpenAI's chat.

Shapes are told apart piece by piece, since they mix: a LangChain message may hold Anthropic's blocks.
"""

from sluicegate.files.messages.chats import is_chat, read_chat
from sluicegate.files.messages.requests import Request, read_request
from sluicegate.files.messages.responses import Response, read_reply, read_response
from sluicegate.files.messages.tools import read_tools
from sluicegate.files.messages.usage import read_usage
from sluicegate.files.messages.values import Unreadable, text_of

__all__ = [
    "Request",
    "Response",
    "Unreadable",
    "is_chat",
    "read_chat",
    "read_reply",
    "read_request",
    "read_response",
    "read_tools",
    "read_usage",
    "text_of",
]
