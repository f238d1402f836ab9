"""Notes when a deployment's code was last known, as earlier releases recorded only its main file."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

_TIME = sa.DateTime(timezone=True)
_changes = sa.table(
    "deployment_changes",
    *map(sa.column, ["name", "revision", "kind", "gate_id"]),
    sa.column("agent", sa.JSON()),
    sa.column("created_at", _TIME),
)
_gates = sa.table("gates", sa.column("id"), sa.column("candidate_run_id"))
_runs = sa.table("runs", sa.column("id"), sa.column("created_at", _TIME))


def convert() -> None:
    connection = op.get_bind()
    changes = connection.execute(
        sa.select(_changes, _runs.c.created_at.label("played_at"))
        .outerjoin(_gates, _gates.c.id == _changes.c.gate_id)
        .outerjoin(_runs, _runs.c.id == _gates.c.candidate_run_id)
    ).all()
    for change in changes:
        identity = change.agent.get("app_identity") or {}
        if identity.get("file_sha256") and (known_at := _known_at(change, changes)):
            as_of = known_at.replace(tzinfo=known_at.tzinfo or UTC).isoformat()
            agent = change.agent | {"app_identity": identity | {"files_as_of": as_of}}
            is_change = _changes.c.name == change.name, _changes.c.revision == change.revision
            connection.execute(_changes.update().where(*is_change).values(agent=agent))


def _known_at(change: Any, changes: Any) -> datetime | None:
    """A gate applies the code that it played, and a rollback that of an earlier change."""
    if change.kind == "rollback":
        earlier = (each for each in changes if each.name == change.name and each.kind != "rollback")
        times = (_known_at(each, changes) for each in earlier if each.agent == change.agent)
        return min(filter(None, times), default=None)
    known_at: datetime | None = change.created_at if change.kind == "set" else change.played_at
    return known_at
