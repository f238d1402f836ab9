"""What the reports, the terminal and the pages say alike about a gate."""

from sluicegate.core.gate import SignalResult
from sluicegate.core.text.wording import count, delta, dollars
from sluicegate.resources import Gate


def outcome(gate: Gate) -> str:
    """The verdict, or else the status that says why there is none."""
    return gate.verdict or gate.status


def reason(gate: Gate) -> str:
    return gate.reason or f"No verdict yet, after {gate.cases_used:,} of {gate.cases_total:,} cases."


def part_suffix(gate: Gate) -> str:
    """For a title, which mustn't let a part pass for the whole."""
    return f", part {gate.spec['part_of']['name']}" if "part_of" in gate.spec else ""


def signal_name(signal: SignalResult, *, marks_advisory: bool = False) -> str:
    name = signal.score if signal.tag is None else f"{signal.score} on tag {signal.tag}"
    return f"{name} (advisory)" if marks_advisory and signal.advisory else name


def interval(signal: SignalResult, unknown: str = "-") -> str:
    return unknown if signal.lower is None else f"{delta(signal.lower)} to {delta(signal.upper, unknown)}"


def savings(gate: Gate) -> str | None:
    """What stopping early saved, if anything."""
    if not (gate.saved and gate.saved.episodes):
        return None
    estimates = (f"about {amount}" for amount in _priced(gate.saved.tokens, gate.saved.cost_usd))
    return ", ".join([count(gate.saved.episodes, "episode"), *estimates])


def spending(gate: Gate) -> list[str]:
    """What the gate spent and saved. One that played nothing has nothing to say."""
    usage, saved = gate.usage, savings(gate)
    amounts = [count(gate.episodes_played, "episode"), count(usage.calls, "model call")]
    spent = f"Spent {', '.join(amounts + _priced(usage.total_tokens, usage.cost_usd))}."
    return ([spent] if usage.calls else []) + ([f"Stopping early saved {saved}."] if saved else [])


def _priced(tokens: int | None, cost_usd: float | None) -> list[str]:
    return ([count(tokens, "token")] if tokens else []) + ([dollars(cost_usd)] if cost_usd else [])
