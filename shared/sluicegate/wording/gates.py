"""What the reports, the terminal and the pages say alike about a gate."""

from sluicegate.core.durations import in_words
from sluicegate.core.scoring.metrics import CALL_METRICS
from sluicegate.core.scoring.pair_costs import methods_in_words
from sluicegate.core.scoring.usage import COST, LATENCY, TOKENS, USAGE
from sluicegate.core.text.wording import count, dollars, score
from sluicegate.resources import Gate
from sluicegate.stats import SignalResult
from sluicegate.stats.advice import these_cases
from sluicegate.stats.decision import OtherScore
from sluicegate.stats.other_scores import called_no_tool
from sluicegate.stats.units import both_in_units, both_shares, in_units, ratio_as_change, share_as_change
from sluicegate.wording.agents import changed_settings, telling_setting, told_apart
from sluicegate.wording.reviews import standing


def outcome(gate: Gate) -> str:
    """The verdict, or else the status that says why there is none."""
    return gate.verdict or gate.status


def progress(gate: Gate) -> str:
    if gate.record.policy.replays and not gate.parts:
        return f"{count(gate.rounds_used or 0, 'round')} on {these_cases(gate.cases_total)}"
    return f"{gate.cases_used:,} of {gate.cases_total:,} cases"


def side_names(gate: Gate, most: int) -> tuple[str, str]:
    """With the request's `side_labels`, if they are the same."""
    labels = gate.record.side_labels if gate.baseline_name == gate.candidate_name else {}
    return _qualified(gate, labels.get("baseline"), labels.get("candidate"), most)


def report_names(gate: Gate, most: int) -> tuple[str, str]:
    """Where nothing else tells the sides apart, a setting does."""
    old, new = side_names(gate, most)
    if old == new and (settings := telling_setting(gate.baseline_agent, gate.candidate_agent)):
        return _qualified(gate, *settings, most)
    return old, new


def _qualified(gate: Gate, old: str | None, new: str | None, most: int) -> tuple[str, str]:
    baseline = f"{gate.baseline_name} ({old})" if old else gate.baseline_name
    return told_apart(baseline, f"{gate.candidate_name} ({new})" if new else gate.candidate_name, most)


def notices(gate: Gate) -> list[str]:
    """What a reader must know before trusting the verdict. It stands near the top of every report."""
    return [*standing(gate), *gate.record.notices]


def reused(gate: Gate) -> str | None:
    return f"Reused {plays}." if (plays := reused_plays(gate)) else None


def reused_plays(gate: Gate) -> str:
    """Which stored plays the verdict rests on, and how old they were."""
    clauses = []
    for side in ("baseline", "candidate"):
        if found := [each for each in gate.reused if each.side == side]:
            ages = min(each.newest_seconds for each in found), max(each.oldest_seconds for each in found)
            age = " to ".join(dict.fromkeys(map(in_words, ages)))
            plays = count(sum(each.episodes for each in found), "stored play")
            clauses.append(f"{plays} of the {side}, {age} old")
    return ", and ".join(clauses)


def what_differs(gate: Gate) -> str:
    """Between the sides, apart from their names."""
    return changed_settings(gate.baseline_agent, gate.candidate_agent)


def part_suffix(gate: Gate) -> str:
    """For a title, which mustn't let a part pass for the whole."""
    return f", part {part_of.name}" if (part_of := gate.record.part_of) else ""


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


def figures(
    signal: SignalResult | None, old: float | None, new: float | None, unknown: str = "-"
) -> tuple[str, str]:
    """Two of a signal's values, in its own units, with enough digits to show their difference."""
    if old is None or new is None:
        return figure(signal, old, unknown), figure(signal, new, unknown)
    if signal and signal.scale == "ratio":
        return both_in_units(signal.score, old, new)
    return both_shares(old, new)


def moved(signal: SignalResult | None, old: float | None, new: float | None, unknown: str = "-") -> str:
    """From one of a signal's values to another: "-0.250", or on the ratio scale "+18.1%". Never clipped."""
    if old is None or new is None:
        return unknown
    if not (signal and signal.scale == "ratio"):
        return share_as_change(new - old)
    return "up from 0" if new and not old else ratio_as_change(new / old if old else 1)


def means(signal: SignalResult, unknown: str = "-") -> tuple[str, str]:
    return figures(signal, signal.baseline, signal.candidate, unknown)


def change(signal: SignalResult, unknown: str = "-") -> str:
    if signal.regressions is not None:
        return f"{signal.regressions:,} worse"
    return unknown if signal.delta is None else moved(signal, signal.baseline, signal.candidate, unknown)


def interval(signal: SignalResult, unknown: str = "-") -> str:
    if signal.max_regressions is not None:
        return f"{signal.max_regressions:,} allowed"
    if signal.ratio:
        return f"typically {ratio_as_change(signal.ratio.lower)} to {ratio_as_change(signal.ratio.upper)}"
    if signal.lower is None or signal.upper is None:
        return unknown
    return f"{share_as_change(signal.lower)} to {share_as_change(signal.upper)}"


def other_score_rows(gate: Gate, unknown: str = "-") -> list[tuple[str, str, str, str]]:
    """Each score that doesn't decide, with both means and the change. Those that changed come first."""
    others = sorted(gate.other_scores, key=lambda other: not other.delta)
    left_out = CALL_METRICS if called_no_tool(others) else ()
    shown = (other for other in others if other.delta or other.score not in left_out)
    return [(other.score, *_other_figures(other, unknown)) for other in shown]


def _other_figures(other: OtherScore, unknown: str) -> tuple[str, str, str]:
    old, new = other.baseline, other.candidate
    if other.score not in USAGE and all(0 <= (mean or 0) <= 1 for mean in (old, new)):
        return *figures(None, old, new, unknown), unknown if other.delta is None else moved(None, old, new)
    if old is None or new is None or other.delta is None:
        first, second = (unknown if mean is None else in_units(other.score, mean) for mean in (old, new))
        return first, second, unknown
    by = ("-" if other.delta < 0 else "+") + in_units(other.score, abs(other.delta))
    return *both_in_units(other.score, old, new), by


def guards_by_status(gate: Gate) -> str:
    """Such as "passed: decoy, tags; waived: same_model". The reason has the detail of one that failed."""
    names: dict[str, dict[str, None]] = {"failed": {}, "waived": {}, "passed": {}}
    for guard in gate.guards:
        names[guard.status][guard.name] = None
    return "; ".join(f"{status}: {', '.join(found)}" for status, found in names.items() if found)


def signal_verdict(gate: Gate, signal: SignalResult) -> str | None:
    """`None` if it is open, or was cut short. A gate that failed has no signal that may read as a verdict."""
    if gate.ended and not gate.verdict:
        return None
    was_cut_short = signal.verdict == "inconclusive" and gate.verdict != "inconclusive"
    return None if was_cut_short else signal.verdict


def episode_costs(gate: Gate, unknown: str = "-") -> dict[str, tuple[str, str, str]]:
    """For each of `USAGE` that either side has: both means for one episode, and the change."""
    found = {}
    for name, field in {TOKENS: "tokens", COST: "cost_usd", LATENCY: "latency_ms"}.items():
        old, new = (getattr(side, field, None) for side in (gate.baseline_cost, gate.candidate_cost))
        if old is None or new is None:
            if old or new:
                found[name] = USAGE[name](old, unknown), USAGE[name](new, unknown), unknown
        elif old or new:
            found[name] = *both_in_units(name, old, new), ratio_as_change(new / old) if old else unknown
    return found


def headline_signal(gate: Gate) -> SignalResult | None:
    """For a list: one that blocked, or else the first that decides."""
    return min((s for s in gate.signals if not s.advisory), key=lambda s: s.verdict != "block", default=None)


def signal_of(gate: Gate, name: str | None) -> SignalResult | None:
    """The first that compares this score, and of those one that decides."""
    return min((s for s in gate.signals if s.score == name), key=lambda s: s.advisory, default=None)


def preferences(gate: Gate) -> str | None:
    """What the pairwise judge said, and how far it can be believed."""
    said = gate.pairwise
    if said is None or not (pairs := said.wins + said.ties + said.losses + said.no_verdict):
        return None
    checks = [
        said.no_verdict and f"It gave no verdict on {said.no_verdict:,} of {count(pairs, 'pair')}.",
        said.orders_agreed is not None and f"Its two orders agreed in {said.orders_agreed:.0%} of pairs.",
        said.longer_won is not None and f"The longer reply won {said.longer_won:.0%} of its choices.",
        said.controls and f"It passed {said.controls_passed:,} of {count(said.controls, 'control')}.",
    ]
    counts = f"{count(said.wins, 'win')}, {count(said.ties, 'tie')} and {said.losses:,} loss"
    told = f"By the judge {said.judge}, the candidate has {counts}{'' if said.losses == 1 else 'es'}."
    return " ".join([told, *(check for check in checks if isinstance(check, str))])


def savings(gate: Gate) -> str | None:
    """What stopping early saved, if anything."""
    if not (gate.saved and gate.saved.episodes):
        return None
    estimates = (f"about {amount}" for amount in _priced(gate.saved.tokens, gate.saved.cost_usd))
    return ", ".join([count(gate.saved.episodes, "episode"), *estimates])


def spending(gate: Gate) -> list[str]:
    """What the gate spent and saved, if it played anything, and how it priced its sides."""
    usage, saved = gate.usage, savings(gate)
    amounts = [count(gate.episodes_played, "episode"), count(usage.calls, "model call")]
    spent = f"Spent {', '.join(amounts + _priced(usage.total_tokens, usage.cost_usd))}."
    sentences = [
        usage.calls and spent,
        saved and f"Stopping early saved {saved}.",
        methods_in_words(gate.cost_methods),
    ]
    return [sentence for sentence in sentences if sentence]


def _priced(tokens: int | None, cost_usd: float | None) -> list[str]:
    return ([count(tokens, "token")] if tokens else []) + ([dollars(cost_usd)] if cost_usd else [])
