"""Which model is in service at each revision. Two may have the same name, so the history must tell."""

from collections.abc import Sequence

from sluicegate.resources import DeploymentChange


def arrivals(history: Sequence[DeploymentChange]) -> dict[int, int]:
    """For each revision, the one that first brought its model into service. `history` is whole."""
    found: dict[int, int] = {}
    undoable: list[DeploymentChange] = []
    for change in history:
        if change.kind == "rollback":
            undoable.pop()
        elif change.kind == "apply" or not undoable:
            undoable.append(change)
        elif change.agent != undoable[-1].agent:
            earlier = (
                found[each.revision]
                for each in history[change.revision - 2 :: -1]
                if each.agent == change.agent
            )
            undoable.append(history[next(earlier, change.revision) - 1])
        found[change.revision] = undoable[-1].revision
    return found
