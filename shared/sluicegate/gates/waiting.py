"""Gates that only people can take further. They are no work for the fleet."""

from collections.abc import Collection

from sluicegate.store.tables import ACTIVE, GateRow


def awaits_people(gate: GateRow, parts: Collection[GateRow]) -> bool:
    """`parts` include its unfinished ones, if it has any."""
    going = [part for part in parts if part.parent_id == gate.id and part.status in ACTIVE]
    return gate.status in ACTIVE and not gate.awaits_decoys and all(p.awaits_people for p in going or [gate])
