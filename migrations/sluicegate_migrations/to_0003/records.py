"""Brings stored gates into today's form."""

import sqlalchemy as sa
from alembic import op

from sluicegate_migrations.to_0003 import app_files, urls

_gates = sa.table(
    "gates",
    sa.column("id"),
    sa.column("spec", sa.JSON()),
    sa.column("baseline_run_id"),
    sa.column("candidate_run_id"),
)
_runs = sa.table("runs", sa.column("id"), sa.column("spec", sa.JSON()))


def convert() -> None:
    _fill_in_environments()
    urls.convert()
    app_files.convert()


def _fill_in_environments() -> None:
    """In 0.1.0, a gate in which no side had yet to play kept no environment. It is that of its first run."""
    connection = op.get_bind()
    first_run = sa.func.coalesce(_gates.c.baseline_run_id, _gates.c.candidate_run_id)
    lacking = (
        sa.select(_gates.c.id, _gates.c.spec, _runs.c.spec["environment"])
        .join(_runs, _runs.c.id == first_run)
        .where(_gates.c.spec[("environment", "name")].as_string().is_(None))
    )
    for gate_id, spec, environment in connection.execute(lacking).all():
        filled_in = spec | {"environment": environment}
        connection.execute(_gates.update().where(_gates.c.id == gate_id).values(spec=filled_in))
