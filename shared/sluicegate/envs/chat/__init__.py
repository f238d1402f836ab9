"""Your own tools and conversations, from data alone."""

from sluicegate.envs.chat.environment import ChatEnvironment
from sluicegate.envs.chat.options import ChatOptions
from sluicegate.envs.chat.profile import ChatProfile

__all__ = ["ChatEnvironment", "ChatOptions", "ChatProfile"]
