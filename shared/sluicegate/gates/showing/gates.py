"""Reading gates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlmodel import col, select

from sluicegate.core.episode.environment import CHECK
from sluicegate.core.scoring.metrics import trajectory_caveat
from sluicegate.core.text.wording import listed
from sluicegate.core.values import JsonObject
from sluicegate.deployments.history import shipping_of
from sluicegate.gates.own_runs import own_run_ids
from sluicegate.gates.parts.rows import named_parts, parts_by_gate
from sluicegate.gates.rescoring import rescoring_of
from sluicegate.gates.showing.errors import errors_of
from sluicegate.gates.waiting import awaits_people
from sluicegate.lanes.lifecycle import STOPPED_SECONDS, fetch
from sluicegate.resources import EarlierGate, Gate, GatePart, Page
from sluicegate.runs.rows import REUSED, strict_match_warnings
from sluicegate.runs.totals import submitted_fields
from sluicegate.specs.requests import EnvironmentSpec
from sluicegate.stats.decision import Decision
from sluicegate.stats.other_scores import called_no_tool
from sluicegate.store.database import Session, among
from sluicegate.store.paging import cut_page, newest_first
from sluicegate.store.tables import ACTIVE, GateRow, RunRow
from sluicegate.store.tallies import Tally, read_tallies


def run_ids_of(gate: GateRow) -> list[str]:
    return sorted({run_id for run_id in (gate.baseline_run_id, gate.candidate_run_id) if run_id})


def mean_scores(repeats: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Each score's mean over the repeats that have it."""
    if len(repeats) == 1:
        return dict(repeats[0])
    tally = Tally()
    for scores in repeats:
        tally.add_result(None, scores)
    return {name: total / tally[f"count:{name}"] for name, total in tally.under("sum:").items()}


def check_changes(baseline: Mapping[str, float], candidate: Mapping[str, float]) -> dict[str, float]:
    """By how much each of the environment's checks moved."""
    shared = (name for name in baseline if name.startswith(CHECK) and name in candidate)
    return {name.removeprefix(CHECK): round(candidate[name] - baseline[name], 9) for name in shared}


async def read_gate(session: Session, gate_id: str) -> Gate:
    gate = await fetch(session, GateRow, gate_id)
    [shown] = await _resources(session, [gate])
    environment = gate.record.environment
    shown.earlier_gates = await earlier_gates(session, gate.fingerprint, environment, before=gate.id)
    shown.shipping = await shipping_of(session, gate)
    shown.rescoring = await rescoring_of(session, gate)
    shown.errors = await errors_of(session, gate) if shown.counts.errored or shown.cases_errored else []
    return shown


async def earlier_gates(
    session: Session, fingerprint: str, environment: EnvironmentSpec | None, *, before: str | None = None
) -> list[EarlierGate]:
    """The environment isn't in the fingerprint, which must stay that of the gates already stored."""
    shown = (getattr(GateRow, name) for name in EarlierGate.model_fields)
    query: Any = select(*shown, col(GateRow.spec)["environment"].label("environment"))  # type: ignore[call-overload]
    query = query.where(GateRow.fingerprint == fingerprint)
    if before is not None:
        query = query.where(col(GateRow.id) < before)
    rows = await session.exec(query.order_by(col(GateRow.id).desc()).limit(200))
    alike = [row for row in rows if _may_be_same(row.environment, environment)]
    return [EarlierGate.model_validate(row, from_attributes=True) for row in alike[:20]]


def _may_be_same(stored: JsonObject | None, environment: EnvironmentSpec | None) -> bool:
    """An option that only one of them has was added to the environment in between."""
    if stored is None or environment is None:
        return True
    earlier = EnvironmentSpec.model_validate(stored)
    shared = earlier.options.keys() & environment.options.keys()
    return earlier.name == environment.name and all(
        earlier.options[o] == environment.options[o] for o in shared
    )


async def gate_reading(session: Session, run_id: str) -> str | None:
    """An unfinished gate that has the run as a side."""
    is_side = (col(GateRow.baseline_run_id) == run_id) | (col(GateRow.candidate_run_id) == run_id)
    unfinished = select(GateRow.id).where(is_side, col(GateRow.status).in_(ACTIVE))
    return (await session.exec(unfinished.limit(1))).first()


async def holds_up_another(session: Session, gate_id: str) -> bool:
    """Whether another unfinished gate reads a run that this one drives."""
    driven = select(RunRow.id).where(RunRow.lane_id == gate_id, col(RunRow.status).in_(ACTIVE))
    reads = col(GateRow.baseline_run_id).in_(driven) | col(GateRow.candidate_run_id).in_(driven)
    others = select(GateRow.id).where(GateRow.id != gate_id, col(GateRow.status).in_(ACTIVE), reads)
    return await session.scalar(others.limit(1)) is not None


async def list_gates(
    session: Session,
    *,
    status: str | None,
    verdict: str | None,
    model: str | None,
    labels: Mapping[str, str],
    cursor: str | None,
    limit: int,
) -> Page[Gate]:
    query = select(GateRow).where(col(GateRow.parent_id).is_(None))
    if status is not None:
        query = query.where(GateRow.status == status)
    if verdict is not None:
        query = query.where(GateRow.verdict == verdict)
    if model is not None:
        query = query.where((col(GateRow.baseline_name) == model) | (col(GateRow.candidate_name) == model))
    found = (
        await session.exec(newest_first(query, GateRow, labels=labels, cursor=cursor, limit=limit))
    ).all()
    gates, next_cursor = cut_page(found, limit, lambda gate: gate.id)
    return Page(items=await _resources(session, gates), next_cursor=next_cursor)


async def _resources(session: Session, gates: Sequence[GateRow]) -> list[Gate]:
    parts = await parts_by_gate(session, gates)
    rows = [row for gate in gates for row in (gate, *parts[gate.id])]
    owners = [owner for row in rows for owner in (row.id, *run_ids_of(row), *own_run_ids(row))]
    tallies = await read_tallies(session, owners)
    is_baseline = among(session, RunRow.id, {row.baseline_run_id for row in rows if row.baseline_run_id})
    agents = dict((await session.exec(select(RunRow.id, col(RunRow.spec)["agent"]).where(is_baseline))).all())
    shown = [_with_parts(gate, parts[gate.id], tallies) for gate in gates]
    for gate, resource in zip(gates, shown, strict=True):
        resource.baseline_agent = agents.get(parts[gate.id][0].baseline_run_id or "")
    return shown


def _with_parts(gate: GateRow, parts: Sequence[GateRow], tallies: Mapping[str, Tally]) -> Gate:
    whole = _resource(gate, parts, tallies)
    statistics: dict[str, list[str]] = defaultdict(list)
    for name, row in named_parts(gate, parts).items():
        part = _resource(row, [row], tallies)
        told = part.model_dump(include={"status", "verdict", "reason"})
        whole.parts.append(GatePart(name=name, gate_id=part.id, **told))
        whole.warnings += [f"Part {name}: {warning}" for warning in part.warnings]
        whole.guards += [
            guard.model_copy(update={"detail": f"Part {name}: {guard.detail}"}) for guard in part.guards
        ]
        whole.reused = [*whole.reused, *part.reused]
        whole.cases_used += part.cases_used
        whole.cases_errored += part.cases_errored
        if whole.status == "queued" and part.status != "queued":
            whole.status = "running"
        if part.statistics and part.verdict == whole.verdict:
            statistics[part.statistics].append(name)
    if statistics:
        whole.statistics = " ".join(
            f"Part{'s' if names[1:] else ''} {listed(names)}: {words}" for words, names in statistics.items()
        )
    return whole


def _resource(gate: GateRow, parts: Sequence[GateRow], tallies: Mapping[str, Tally]) -> Gate:
    episodes, spent, decision = Tally(), Tally(), gate.decided
    for row in {row.id: row for row in (gate, *parts)}.values():
        spent.add(tallies[row.id])
        for run_id in own_run_ids(row):  # Its calls count, but they aren't episodes that a side played.
            spent.add(
                {status: -min(tallies[run_id][status], spent[status]) for status in ("scored", "errored")}
            )
        for run_id in run_ids_of(row):
            episodes.add(tallies[run_id])
    copied = ("verdict", "policy", "baseline_name", "candidate_name", "baseline_run_id", "candidate_run_id")
    fields = submitted_fields(gate, episodes=episodes, spent=spent)
    fields["stopped_seconds"] = round(tallies[gate.id][STOPPED_SECONDS], 3)  # Its own, not its parts' sum.
    if gate.verdict:
        strict = (one for run_id in run_ids_of(gate) for one in strict_match_warnings(tallies[run_id]))
        fields["warnings"] = [*gate.warnings, *dict.fromkeys(strict), *_caveats(decision)]
    elif gate.reach_warning:
        fields["warnings"] = [*gate.warnings, gate.reach_warning]
    explanation = gate.explanation or {}
    if gate.record.review_of:  # What its runs never played, the gate under review saved.
        explanation = explanation | {"saved": None}
    return Gate(
        **fields,
        **{name: getattr(gate, name) for name in (*copied, "candidate_agent", "deployment")},
        **explanation,
        reason=decision.reason if gate.verdict else gate.error,
        statistics=decision.statistics if gate.verdict else None,
        advice=decision.advice if gate.verdict else None,
        remedies=decision.remedies if gate.verdict else [],
        candidate_is_better=decision.candidate_is_better if gate.verdict else None,
        cases_used=decision.cases_used,
        cases_total=gate.case_count,
        rounds_used=decision.rounds_used,
        cases_errored=decision.cases_errored,
        signals=decision.signals,
        other_scores=decision.other_scores,
        abnormal_stops=decision.abnormal_stops,
        guards=decision.guards,
        episodes_played=int(spent["scored"] + spent["errored"] - spent[REUSED]),
        earlier_gates=[],
        override=gate.override,
        needs_override=gate.record.needs_override,
        review_of=gate.record.review_of,
        awaits_people=awaits_people(gate, parts),
        rescored_from=gate.record.rescoring.of if gate.record.rescoring else None,
    )


def _caveats(decision: Decision) -> Iterator[str]:
    for side in () if called_no_tool(decision.other_scores) else ("baseline", "candidate"):
        means = {signal.score: getattr(signal, side) for signal in decision.signals if signal.tag is None}
        if caveat := trajectory_caveat(means, side):
            yield caveat
