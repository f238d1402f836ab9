"""The protocols that the proxy speaks."""

from sluicegate_worker.agents.apps.proxy.chat_completions import ChatCompletions
from sluicegate_worker.agents.apps.proxy.messages import Messages
from sluicegate_worker.agents.apps.proxy.responses import Responses
from sluicegate_worker.agents.apps.proxy.wire import Wire

WIRES: tuple[type[Wire], ...] = (ChatCompletions, Responses, Messages)
