"""A deployment's scores over time, from the gates that had it as their baseline."""

from dataclasses import dataclass, field
from datetime import datetime

from sluicegate.core.gate import SignalResult
from sluicegate.gate_wording import signal_name
from sluicegate.resources import Deployment
from sluicegate.store.database import Session
from sluicegate.store.deployments import decided_against
from sluicegate.store.parts import parts_of
from sluicegate_api.ui.plots import Axis

MOST_GATES = 40
_MOST_SERIES = 6


@dataclass(frozen=True, slots=True)
class Trial:
    """One gate, at its place in the chart."""

    gate_id: str
    verdict: str | None
    candidate_name: str
    created_at: datetime
    applied: bool
    across: float
    signals: dict[str, SignalResult]


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    points: list[tuple[Trial, SignalResult]] = field(default_factory=list)

    @property
    def axis(self) -> Axis:
        """From the top. Its ticks are the highest and the lowest figure."""
        figures = [figure or 0.0 for _, each in self.points for figure in (each.baseline, each.candidate)]
        high, low = max(figures), min(figures)
        room = (high - low) * 0.15 or 1
        return Axis(high + room, low - room, sorted({high, low}))


async def trials_of(session: Session, deployment: Deployment) -> list[Trial]:
    gates = await decided_against(session, deployment.name, MOST_GATES)
    parts = await parts_of(session, gates)
    applied = {change.gate_id for change in deployment.history}
    trials = []
    for place, gate in enumerate(gates):
        signals = {
            f"{part}: " * bool(part) + signal_name(signal): signal
            for part, row in (parts[gate.id] or {"": gate}).items()
            for signal in map(SignalResult.model_validate, (row.decision or {}).get("signals", ()))
            if signal.baseline is not None and signal.candidate is not None
        }
        across = round(14 + 84 * (place + 0.5) / len(gates), 2)  # The axis's figures stand on the left.
        told = gate.id, gate.verdict, gate.candidate_name, gate.created_at
        trials.append(Trial(*told, gate.id in applied, across, signals))
    return trials


def series_of(trials: list[Trial]) -> list[Series]:
    """One for each signal, those of the latest gates first."""
    names = list(dict.fromkeys(name for trial in reversed(trials) for name in trial.signals))
    return [
        Series(name, [(trial, trial.signals[name]) for trial in trials if name in trial.signals])
        for name in names[:_MOST_SERIES]
    ]
