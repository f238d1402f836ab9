"""The plain sentences and figures that both kinds of report share."""

from sluicegate.core.gate import SignalResult
from sluicegate.resources import Gate, GateCase

UNKNOWN = "n/a"


def outcome(gate: Gate) -> str:
    """The verdict, or else the status that says why there is none."""
    return gate.verdict or gate.status


def reason(gate: Gate) -> str:
    return gate.reason or f"No verdict yet, after {gate.cases_used:,} of {gate.cases_total:,} cases."


def figure(value: float | None, form: str = ".3f") -> str:
    return UNKNOWN if value is None else format(value, form)


def dollars(value: float | None) -> str:
    return (
        UNKNOWN
        if value is None
        else f"${value:,.2f}"
        if value >= 1
        else f"${value:.6f}".rstrip("0").rstrip(".")
    )


def signal_name(signal: SignalResult) -> str:
    name = signal.score if signal.tag is None else f"{signal.score} on tag {signal.tag}"
    return f"{name} (advisory)" if signal.advisory else name


def interval(signal: SignalResult) -> str:
    return UNKNOWN if signal.lower is None else f"{signal.lower:+.3f} to {figure(signal.upper, '+.3f')}"


def parting(case: GateCase) -> str:
    """Where the two trajectories part."""
    if case.first_difference is not None:
        return f"step {case.first_difference}"
    return "same actions" if case.baseline_episode_id and case.candidate_episode_id else UNKNOWN


def spending(gate: Gate) -> list[str]:
    """What the gate spent and saved. One that played nothing has nothing to say."""
    sentences = []
    if gate.usage.calls:
        amounts = [f"{gate.episodes_played:,} episodes", f"{gate.usage.calls:,} model calls"]
        sentences.append(
            f"Spent {', '.join(amounts + _priced(gate.usage.total_tokens, gate.usage.cost_usd))}."
        )
    if gate.saved and gate.saved.episodes:
        estimates = [f"about {amount}" for amount in _priced(gate.saved.tokens, gate.saved.cost_usd)]
        sentences.append(
            f"Stopping early saved {', '.join([f'{gate.saved.episodes:,} episodes', *estimates])}."
        )
    return sentences


def _priced(tokens: int | None, cost_usd: float | None) -> list[str]:
    return ([f"{tokens:,} tokens"] if tokens else []) + ([dollars(cost_usd)] if cost_usd else [])
