"""The classes and tags that did worst."""

from collections.abc import Callable
from typing import TypeVar

from sluicegate.client import Client
from sluicegate.core.errors import Conflict
from sluicegate.resources import Gate, Run
from sluicegate.wording.breakdowns import Table, regressions, worst_classes
from sluicegate_cli.output.terminal import out

Classes = TypeVar("Classes")


def show_worst_classes(client: Client, run: Run) -> None:
    if run.ended and (classes := _if_it_has_classes(client.get_run_classes, run.id)):
        _show(worst_classes(classes))


def show_regressions(client: Client, gate: Gate) -> None:
    classes = _if_it_has_classes(client.get_gate_classes, gate.id)
    for table in regressions(gate, classes, client.list_gate_tags(gate.id)):
        _show(table)


def _if_it_has_classes(read: Callable[[str], Classes], work_id: str) -> Classes | None:
    try:
        return read(work_id)
    except Conflict:
        return None


def _show(table: Table) -> None:
    if table.rows:
        out.heading(table.title)
        out.table(table.header, table.rows, indent=2)
