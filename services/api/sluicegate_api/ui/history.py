"""A deployment's scores over time, from the gates that had it as their baseline, and from its checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sluicegate.deployments.arrivals import arrivals
from sluicegate.deployments.history import decided_against
from sluicegate.deployments.watches import latest_checks
from sluicegate.gates.parts.rows import parts_by_gate
from sluicegate.resources import Deployment, DeploymentChange
from sluicegate.stats import SignalResult
from sluicegate.store.database import Session
from sluicegate.store.tables import GateRow
from sluicegate.wording.gates import signal_name
from sluicegate_api.ui.plots import Axis

MOST_GATES = 40
_MOST_SERIES = 6
_LEFT, _WIDTH = 2, 96
"""Of the plot, in per cent."""

Point = tuple[float, float]
"""How far across, and the score."""


@dataclass(frozen=True, slots=True)
class Trial:
    """One gate, at its place in the chart."""

    gate_id: str
    verdict: str | None
    """For a check, the status that it gave the watch."""
    candidate_name: str
    created_at: datetime
    applied: bool
    across: float
    signals: dict[str, SignalResult]
    serving: int
    """Its baseline, by the revision that brought that into service."""
    doubt: str | None = None
    """Why its approval no longer stands."""


@dataclass(frozen=True, slots=True)
class Move:
    """A change of the model in service, at its place in the chart."""

    change: DeploymentChange
    across: float
    serving: int


@dataclass(frozen=True, slots=True)
class Chart:
    moments: Sequence[Trial | Move]
    """Oldest first."""

    @property
    def trials(self) -> list[Trial]:
        return [each for each in self.moments if isinstance(each, Trial)]

    @property
    def moves(self) -> list[Move]:
        return [each for each in self.moments if isinstance(each, Move)]

    @property
    def times(self) -> list[datetime]:
        return [(each if isinstance(each, Trial) else each.change).created_at for each in self.moments]

    @property
    def series(self) -> list["Series"]:
        """One for each signal, those of the latest gates first."""
        names = dict.fromkeys(name for trial in reversed(self.trials) for name in trial.signals)
        return [Series(name, self) for name in [*names][:_MOST_SERIES]]


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    chart: Chart

    @property
    def points(self) -> list[tuple[Trial, SignalResult]]:
        return [
            (trial, trial.signals[self.name]) for trial in self.chart.trials if self.name in trial.signals
        ]

    @property
    def axis(self) -> Axis:
        """From the top. Its ticks are the highest and the lowest figure."""
        figures = [figure or 0.0 for _, each in self.points for figure in (each.baseline, each.candidate)]
        high, low = max(figures), min(figures)
        room = (high - low) * 0.15 or 1
        return Axis(high + room, low - room, sorted({high, low}))

    @property
    def lines(self) -> list[list[Point]]:
        """The latest score of whatever is in service. It breaks off while that has none."""
        by_gate: dict[str | None, SignalResult] = {trial.gate_id: signal for trial, signal in self.points}
        scores: dict[int, float | None] = {}
        lines: list[list[Point]] = [[]]
        for each in self.chart.moments:
            if isinstance(each, Move):
                if lines[-1]:
                    lines[-1].append((each.across, lines[-1][-1][1]))
                if applied := by_gate.get(each.change.gate_id):
                    scores[each.serving] = applied.candidate
            elif signal := by_gate.get(each.gate_id):
                scores[each.serving] = signal.baseline
            if (score := scores.get(each.serving)) is None:
                lines.append([])
            else:
                lines[-1].append((each.across, score))
        if lines[-1]:
            lines[-1].append((100, lines[-1][-1][1]))
        return [line for line in lines if line]


async def scores_of(session: Session, deployment: Deployment) -> Chart:
    """Each gate stands after the revision that it was made at, and so before its own apply."""
    gates = await decided_against(session, deployment.name, MOST_GATES)
    if not gates:
        return Chart([])
    serving, since = arrivals(deployment.history), min(gate.deployment_revision or 1 for gate in gates)
    moves = [
        each for each in deployment.history[since:] if serving[each.revision] != serving[each.revision - 1]
    ]
    applied, signals = {change.gate_id for change in moves}, await _signals(session, gates)
    moments: list[Trial | Move] = []
    ordered: list[DeploymentChange | GateRow] = [*moves, *gates]
    ordered.sort(key=_revision_of)
    for each, across in zip(ordered, _places(len(ordered)), strict=True):
        model = serving[_revision_of(each)]
        if isinstance(each, GateRow):
            doubt = None if each.may_ship else each.record.needs_override
            told = each.id, each.verdict, each.candidate_name, each.created_at
            moments.append(Trial(*told, each.id in applied, across, signals[each.id], model, doubt))
        else:
            moments.append(Move(each, across, model))
    return Chart(moments)


async def checks_of(session: Session, deployment: Deployment) -> Chart:
    checks = await latest_checks(session, deployment.name, MOST_GATES)
    signals = await _signals(session, [gate for gate, _ in checks])
    return Chart(
        [
            Trial(gate.id, outcome, gate.candidate_name, gate.created_at, False, across, signals[gate.id], 0)
            for (gate, outcome), across in zip(checks, _places(len(checks)), strict=True)
        ]
    )


def _revision_of(moment: DeploymentChange | GateRow) -> int:
    return moment.deployment_revision or 1 if isinstance(moment, GateRow) else moment.revision


def _places(count: int) -> list[float]:
    return [round(_LEFT + _WIDTH * (place + 0.5) / count, 2) for place in range(count)]


async def _signals(session: Session, gates: Sequence[GateRow]) -> dict[str, dict[str, SignalResult]]:
    """By gate. One that failed has none, as it may have read only a few cases."""
    parts = await parts_by_gate(session, gates)
    return {
        gate.id: {
            _line_name(row, signal): signal
            for row in parts[gate.id]
            for signal in row.decided.signals
            if gate.verdict and signal.baseline is not None and signal.candidate is not None
        }
        for gate in gates
    }


def _line_name(gate: GateRow, signal: SignalResult) -> str:
    part_of = gate.record.part_of
    return f"{part_of.name}: {signal_name(signal)}" if part_of else signal_name(signal)
