"""What results say of a case in words, as a gate keeps it beside their scores."""

from collections.abc import Mapping, Sequence

from sluicegate.core.values import JsonObject

Texts = Mapping[str, str]
"""Of one result: its `input`, `target`, `output` and `error`, where it has them."""

_OF_THE_CASE = ("input", "target")
_OF_A_REPEAT = {"output": "reply", "error": "error"}


def stored_texts(given: Mapping[str, Sequence[Texts]]) -> JsonObject | None:
    """`given` has each repeat's texts, by the side's role. The keys are fields of `GateCase`.

    Which of several repeats to show is known only once they are read, so all are kept, under the role.
    """
    stored: JsonObject = {}
    for role, repeats in given.items():
        for texts in reversed(repeats):
            stored |= {name: texts[name] for name in _OF_THE_CASE if texts.get(name)}
        own = [
            {f"{role}_{field}": texts[name] for name, field in _OF_A_REPEAT.items() if name in texts}
            for texts in repeats
        ]
        if any(own):
            stored |= {role: own} if len(own) > 1 else own[0]
    return stored or None


def shown_texts(stored: JsonObject, repeats: Mapping[str, int]) -> JsonObject:
    """The fields of `GateCase`, with the texts of the repeat that `repeats` gives for each role."""
    shown = {name: text for name, text in stored.items() if name not in repeats}
    for role, repeat in repeats.items():
        if role in stored:
            shown |= stored[role][repeat] | {f"{role}_repeat": repeat}
    return shown


def errors_in(stored: JsonObject, role: str) -> list[str]:
    """One for each of the side's repeats that gave one."""
    return [texts[f"{role}_error"] for texts in stored.get(role, [stored]) if f"{role}_error" in texts]
