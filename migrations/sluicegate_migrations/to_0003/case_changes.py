"""Regroups the cases that were listed as the same although a ratio, such as cost, was past its tolerance."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import log
from statistics import fmean
from typing import Any

import sqlalchemy as sa
from alembic import op

_AT_ONCE = 500
_CLIP = log(4)


def _documents(*names: str) -> list[sa.ColumnClause[Any]]:
    return [sa.column(name, sa.JSON(none_as_null=True)) for name in names]


_gates = sa.table("gates", sa.column("id"), *_documents("policy", "decision", "explanation"))
_cases = sa.table(
    "gate_cases",
    *map(sa.column, ("gate_id", "position", "change", "delta")),
    *_documents("tags", "baseline_scores", "candidate_scores"),
)


def convert() -> None:
    connection = op.get_bind()
    for gate_id, policy in connection.execute(sa.select(_gates.c.id, _gates.c.policy)).all():
        signals = (policy or {}).get("signals") or ()
        if ratios := [each for each in signals if each.get("scale") == "ratio" and not each.get("advisory")]:
            _regroup(
                connection, connection.execute(sa.select(_gates).where(_gates.c.id == gate_id)).one(), ratios
            )


def _regroup(connection: sa.Connection, gate: Any, ratios: Sequence[Mapping[str, Any]]) -> None:
    rounds, moved = (gate.decision or {}).get("rounds_used") or None, Counter[str]()
    for case in _not_worse(connection, gate.id):
        gains = [case.delta, *(_gain(signal, case, rounds) for signal in ratios)]
        if (delta := min(gains) if min(gains) < 0 else max(gains)) != case.delta:
            change = "worse" if delta < 0 else "better"
            moved.update([change])
            moved.subtract([case.change])
            is_it = _cases.c.gate_id == gate.id, _cases.c.position == case.position
            connection.execute(sa.update(_cases).where(*is_it).values(change=change, delta=delta))
    if moved and gate.explanation:
        changes = {change: cases + moved[change] for change, cases in gate.explanation["changes"].items()}
        explained = sa.update(_gates).values(explanation=gate.explanation | {"changes": changes})
        connection.execute(explained.where(_gates.c.id == gate.id))


def _not_worse(connection: sa.Connection, gate_id: str) -> Iterator[Any]:
    wanted = sa.select(_cases).where(_cases.c.gate_id == gate_id, _cases.c.change.in_(("same", "better")))
    ordered, after = wanted.order_by(_cases.c.position).limit(_AT_ONCE), -1
    while cases := connection.execute(ordered.where(_cases.c.position > after)).all():
        yield from cases
        after = cases[-1].position


def _gain(signal: Mapping[str, Any], case: Any, rounds: int | None) -> float:
    """0 within the tolerance. A figure of 0 on one side alone was never listed as the same."""
    tag, name = signal.get("tag"), signal["score"]
    if tag is not None and tag.strip().casefold() not in (each.strip().casefold() for each in case.tags):
        return 0.0
    old, new = (
        fmean([scores[name] for scores in side[:rounds] if name in scores] or [0])
        for side in (case.baseline_scores, case.candidate_scores)
    )
    if not (old and new):
        return 0.0
    sign = -1 if signal.get("better") == "lower" else 1
    gain = round(max(-1.0, min(1.0, sign * (log(new) - log(old)) / _CLIP)), 9)
    return gain if abs(gain) > -sign * log(1 - sign * signal["tolerance"]) / _CLIP else 0.0
