"""A case's input, as text or as a chat."""

from sluicegate.core.case import Case
from sluicegate.core.images import images_in
from sluicegate.core.values import Message
from sluicegate.matching.choices import Choices
from sluicegate.matching.matches import is_blank

_ROLES = ("system", "developer", "user", "assistant", "tool")
_ASK_FOR_A_LETTER = "Answer with the letter of the right option."


def messages_in(case: Case) -> list[Message]:
    """The input's chat messages, or none if it is something else."""
    items = case.input
    if isinstance(items, dict) and items.keys() == {"messages"}:
        items = items["messages"]
    return items if isinstance(items, list) and all(map(_is_message, items)) else []


def _is_message(item: object) -> bool:
    return (
        isinstance(item, dict) and item.get("role") in _ROLES and ("content" in item or "tool_calls" in item)
    )


def lacks_input(case: Case) -> bool:
    if case.input == "" and images_in(case.metadata):
        return False
    return is_blank(case.input) or case.input in ([], {}, {"messages": []})


def with_choices(prompt: str | list[Message], choices: Choices) -> str | list[Message]:
    """Followed by the options as lettered lines, if there are any."""
    if not choices.texts:
        return prompt
    text = f"{choices.lettered()}\n\n{_ASK_FOR_A_LETTER}"
    if isinstance(prompt, str):
        return f"{prompt}\n\n{text}"
    *earlier, last = prompt
    content = last.get("content")
    if last["role"] == "user" and isinstance(content, str):
        return [*earlier, {**last, "content": f"{content}\n\n{text}"}]
    if last["role"] == "user" and isinstance(content, list):
        return [*earlier, {**last, "content": [*content, {"type": "text", "text": text}]}]
    return [*prompt, {"role": "user", "content": text}]
