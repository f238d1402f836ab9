"""Gates that ask the same of one candidate. Shipping whichever of them approves would void the error rate.

They are a deployment's own gates of that candidate, and the reviews and rescorings of any gate. An approval
among them needs an override if another contradicts it.
"""

from collections.abc import Sequence
from typing import Literal

from sqlmodel import col, select

from sluicegate.core.causes import Cause, CauseCode
from sluicegate.stats.decision import SignalResult
from sluicegate.store.database import Session, among
from sluicegate.store.tables import ACTIVE, DeploymentChangeRow, GateRow, TryRow

Setback = Literal["blocked", "behind", "undecided"]

_WORDS: dict[str | None, str] = {
    "blocked": "blocked the same candidate",
    "behind": "ended with the same candidate clearly behind",
    "undecided": "couldn't approve the same candidate",
}


def add_try(session: Session, gate_id: str, key: str) -> None:
    session.add(TryRow(gate_id=gate_id, key=key))


async def add_second_look(session: Session, gate_id: str, first: GateRow) -> None:
    if (known := await session.get(TryRow, first.id)) is None:
        known = TryRow(gate_id=first.id, key=first.id, ended_at=first.finished_at)
        session.add(known)
    add_try(session, gate_id, known.key)


def hold(gate: GateRow, why: str) -> None:
    """Make a locked gate's approval need an override. An earlier reason for that stays."""
    gate.spec = gate.record.replacing(needs_override=gate.record.needs_override or why).stored()


async def settle_try(session: Session, gate: GateRow) -> None:
    """For a locked gate that is ending, before anyone hears of its verdict."""
    if (own := await session.get(TryRow, gate.id)) is None:
        return
    # Locked, so that of two that end at once, one sees the other.
    alike = select(TryRow).where(TryRow.key == own.key).order_by(col(TryRow.gate_id)).with_for_update()
    rows = await session.exec(alike.execution_options(populate_existing=True))
    others = [row for row in rows if row is not own]
    own.setback, own.ended_at = await _setback(session, gate), gate.finished_at
    if gate.verdict == "approve":
        if why := await _objection(session, gate, others):
            hold(gate, why)
    elif own.setback in ("blocked", "behind"):
        await _hold_approvals(session, gate, own, [row.gate_id for row in others])


async def _hold_approvals(session: Session, gate: GateRow, own: TryRow, other_ids: Sequence[str]) -> None:
    is_other = among(session, GateRow.id, other_ids)
    approved = select(GateRow).where(is_other, GateRow.verdict == "approve").order_by(col(GateRow.id))
    for other in await session.exec(approved.with_for_update(key_share=True)):
        hold(other, _said_of(own))
    applied = select(DeploymentChangeRow).where(among(session, DeploymentChangeRow.gate_id, other_ids))
    told = [
        f"This candidate was applied to the deployment {change.name}, as revision {change.revision}. "
        "Nothing is rolled back by itself."
        for change in await session.exec(applied)
    ]
    gate.warnings = [*dict.fromkeys([*gate.warnings, *told])]


def stands_against(signal: SignalResult) -> bool:
    """Else a gate could be cancelled, or given too few cases, just short of its block."""
    loss = (signal.delta or 0) * (1 if signal.better == "lower" else -1)
    is_heading_there = signal.verdict != "approve" and loss > signal.tolerance + signal.margin
    return not signal.advisory and (signal.verdict == "block" or is_heading_there)


async def _setback(session: Session, gate: GateRow) -> Setback | None:
    """A failure or errors are the infrastructure's, and aren't held against the candidate."""
    if gate.verdict == "block":
        return "blocked"
    is_spent = Cause.model_validate(gate.cause or {}).code is CauseCode.BUDGET_SPENT
    if gate.verdict == "approve" or (gate.status == "failed" and not is_spent):
        return None
    parts = (await session.exec(select(GateRow).where(GateRow.parent_id == gate.id))).all() or [gate]
    if any(map(_is_behind, parts)):
        return "behind"
    had_errors = any(part.decided.cases_errored for part in parts)
    return "undecided" if gate.verdict and not (had_errors or _is_second_look(gate)) else None


def _is_behind(part: GateRow) -> bool:
    decision = part.decided
    pairs = max(decision.cases_used, part.case_count * (decision.rounds_used or 0))
    has_read_enough = part.verdict is not None or pairs >= part.record.policy.min_cases
    return has_read_enough and any(map(stands_against, decision.signals))


def _is_second_look(gate: GateRow) -> bool:
    return gate.record.review_of is not None or gate.record.rescoring is not None


async def _objection(session: Session, gate: GateRow, others: Sequence[TryRow]) -> str | None:
    if _is_second_look(gate):  # It is there to doubt what was found before it.
        since = [row for row in others if row.ended_at and row.ended_at > gate.created_at]
        return next((_said_of(row) for row in since if row.setback in ("blocked", "behind")), None)
    for row in others:
        if row.setback and (row.setback != "undecided" or row.gate_id < gate.id):
            return f"{_said_of(row)} (a new model under that name needs a `version`)"
    earlier = among(session, GateRow.id, [row.gate_id for row in others if row.gate_id < gate.id])
    for other in await session.exec(select(GateRow).where(earlier, col(GateRow.status).in_(ACTIVE))):
        if not _is_second_look(other):
            return f"gate {other.id} began on the same candidate first, and its verdict is the one to go by"
    return None


def _said_of(row: TryRow) -> str:
    return f"gate {row.gate_id} {_WORDS[row.setback]}"
