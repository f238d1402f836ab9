"""What the reports, the terminal and the pages say alike about a gate."""

from sluicegate.agent_wording import changed_settings, told_apart
from sluicegate.core.gate import SignalResult
from sluicegate.core.gate.advice import these_cases
from sluicegate.core.gate.measures import in_units, ratio_as_change
from sluicegate.core.text.wording import count, delta, dollars, percent, score
from sluicegate.resources import Gate, GateCase, PairJudgement

_TOUCHING = 0.01
"""An interval that ends this near the tolerance looks as if it reached it."""


def outcome(gate: Gate) -> str:
    """The verdict, or else the status that says why there is none."""
    return gate.verdict or gate.status


def reason(gate: Gate) -> str:
    return gate.reason or f"No verdict yet, after {progress(gate)}."


def progress(gate: Gate) -> str:
    if gate.policy["rule"] == "rounds" and not gate.parts:
        return f"{count(gate.rounds_used or 0, 'round')} on {these_cases(gate.cases_total)}"
    return f"{gate.cases_used:,} of {gate.cases_total:,} cases"


def side_names(gate: Gate, most: int) -> tuple[str, str]:
    return told_apart(gate.baseline_name, gate.candidate_name, most)


def what_differs(gate: Gate) -> str:
    """Between the sides, apart from their names."""
    return changed_settings(gate.baseline_agent, gate.candidate_agent)


def part_suffix(gate: Gate) -> str:
    """For a title, which mustn't let a part pass for the whole."""
    return f", part {gate.spec['part_of']['name']}" if "part_of" in gate.spec else ""


def signal_name(signal: SignalResult, *, marks_advisory: bool = False) -> str:
    name = signal.score if signal.tag is None else f"{signal.score} on tag {signal.tag}"
    name += " (cases worse)" if signal.max_regressions is not None else ""
    return f"{name} (advisory)" if marks_advisory and signal.advisory else name


def figure(signal: SignalResult | None, value: float | None, unknown: str = "-") -> str:
    """One of a signal's values, in its own units."""
    is_ratio = signal is not None and signal.scale == "ratio"
    return (
        in_units(signal.score, value) if signal and is_ratio and value is not None else score(value, unknown)
    )


def change(signal: SignalResult, unknown: str = "-") -> str:
    if signal.regressions is not None:
        return f"{signal.regressions:,} worse"
    if signal.scale == "ratio":
        return (
            unknown if not signal.ratio or signal.ratio.total is None else ratio_as_change(signal.ratio.total)
        )
    return delta(signal.delta, unknown)


def interval(signal: SignalResult, unknown: str = "-") -> str:
    if signal.max_regressions is not None:
        return f"{signal.max_regressions:,} allowed"
    if signal.ratio:
        return f"typically {ratio_as_change(signal.ratio.lower)} to {ratio_as_change(signal.ratio.upper)}"
    return unknown if signal.lower is None else f"{_bound(signal.lower)} to {_bound(signal.upper)}"


def _bound(value: float | None) -> str:
    """Rounding must not move it to 0, or across."""
    return f"{value:+.6f}" if value and round(value, 6) and not round(value, 3) else delta(value)


def grounds(gate: Gate) -> list[str]:
    """The figures that each block rests on, wherever the interval alone would seem to allow the candidate."""
    blocked = [
        s for s in gate.signals if s.verdict == "block" and not s.advisory and s.max_regressions is None
    ]
    told = (f"{signal_name(s)}: {_ground(gate, s)}" for s in blocked if _reaches_tolerance(s))
    return list(told) if gate.verdict == "block" else []


def _reaches_tolerance(signal: SignalResult) -> bool:
    low, high = (
        (signal.ratio.lower - 1, signal.ratio.upper - 1) if signal.ratio else (signal.lower, signal.upper)
    )
    least_loss = (low or 0) if signal.better == "lower" else -(high or 0)
    return least_loss < signal.tolerance + _TOUCHING


def _ground(gate: Gate, signal: SignalResult) -> str:
    tolerance = percent(signal.tolerance) if signal.scale == "ratio" else f"{signal.tolerance:g}"
    if signal.evidence and (last := signal.evidence[-1]).block >= 1:
        read = count(last.cases, "case" if gate.rounds_used is None else "pair")
        return (
            f"a test decided, not the interval. After {read}, the evidence for a loss past the tolerance of "
            f"{tolerance} stood at {last.block:.2f}, where 1 blocks. The test ends as soon as it gets there, "
            "so the interval can reach the tolerance."
        )
    if signal.minimum and signal.candidate is not None and signal.candidate < signal.minimum:
        return (
            f"the minimum decided, not the interval. The candidate's mean is {signal.candidate:.4g}, "
            f"and the minimum {signal.minimum:g}."
        )
    means = f"{figure(signal, signal.baseline)} to {figure(signal, signal.candidate)} ({change(signal)})"
    margin = "" if gate.policy["rule"] == "threshold" else " and the margin"
    past = f"past the tolerance of {tolerance}{margin}"
    return f"the means decided, not the interval. They went from {means}, {past}."


def headline_signal(gate: Gate) -> SignalResult | None:
    """For a list: one that blocked, or else the first that decides."""
    return min((s for s in gate.signals if not s.advisory), key=lambda s: s.verdict != "block", default=None)


def signal_of(gate: Gate, name: str | None) -> SignalResult | None:
    """The first that compares this score, and of those one that decides."""
    return min((s for s in gate.signals if s.score == name), key=lambda s: s.advisory, default=None)


def case_figures(gate: Gate, case: GateCase) -> str:
    """Both sides' values of the score that changed most."""
    name = case.score or "task"
    old, new = (figure(signal_of(gate, name), side.get(name)) for side in (case.baseline, case.candidate))
    return f"{name} {old} to {new}"


def case_change(gate: Gate, case: GateCase, unknown: str = "-") -> str:
    """A bare delta only where it is in the score's own units."""
    signal = signal_of(gate, case.score)
    is_plain = signal is None or (signal.scale, signal.better) == ("difference", "higher")
    return delta(case.delta, unknown) if is_plain else case_figures(gate, case)


def preferences(gate: Gate) -> str | None:
    """What the pairwise judge said, and how far it can be believed."""
    said = gate.pairwise
    if said is None or not said.wins + said.ties + said.losses:
        return None
    checks = [
        said.orders_agreed is not None and f"Its two orders agreed in {said.orders_agreed:.0%}.",
        said.longer_won is not None and f"The longer reply won {said.longer_won:.0%} of its choices.",
        said.controls and f"It passed {said.controls_passed:,} of {count(said.controls, 'control')}.",
    ]
    counts = f"{count(said.wins, 'win')}, {count(said.ties, 'tie')} and {said.losses:,} loss"
    told = f"By the judge {said.judge}, the candidate has {counts}{'' if said.losses == 1 else 'es'}."
    return " ".join([told, *(check for check in checks if isinstance(check, str))])


def judgement_name(judgement: PairJudgement) -> str:
    """Such as "Baseline first: tie"."""
    order = (judgement.order or "judge").replace("_", " ").capitalize()
    winner = judgement.winner
    return f"{order}: {'no verdict' if winner is None else 'tie' if winner == 'tie' else f'{winner} wins'}"


def case_texts(case: GateCase) -> dict[str, str]:
    """What was asked and answered, and the judge's reasons, where the gate has them."""
    texts = {"Input": case.input, "Baseline": case.baseline_reply, "Candidate": case.candidate_reply}
    reasons = {judgement_name(each): each.reason for each in case.judgements}
    return {name: text for name, text in texts.items() if text} | reasons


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
