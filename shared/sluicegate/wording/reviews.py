"""Sentences about overrides, and about how far a scorer agrees with people."""

from sluicegate.core.text.wording import count, delta, percent, score, shortened
from sluicegate.resources import Gate
from sluicegate.resources.reviews import Override, Rescoring
from sluicegate.stats.agreement import Agreement, Share

AGREEMENT_HEADER = ("Score", "Agrees", "Kappa", "False passes", "False fails", "Favours")


def agreement_row(agreement: Agreement) -> list[str]:
    favours = agreement.favours or ("neither" if agreement.flatters_candidate else "-")
    errors = map(_share, (agreement.false_passes, agreement.false_fails))
    return [agreement.score, _share(agreement.agreed), score(agreement.kappa), *errors, favours]


def _share(share: Share) -> str:
    if not share.of:
        return "-"
    lower, upper = (percent(round(end, 2)) for end in (share.lower, share.upper))
    return f"{share.count:,} of {share.of:,} ({lower} to {upper})"


def overridden(override: Override) -> str:
    by = f" by {override.by}" if override.by else ""
    return f"Overridden{by} on {override.at:%Y-%m-%d at %H:%M} UTC: {override.reason}"


def standing(gate: Gate) -> list[str]:
    """What the verdict alone doesn't say about whether the candidate may ship, and where it came from."""
    told = []
    if gate.override:
        told.append(overridden(gate.override))
    elif gate.needs_override and gate.verdict in (None, "approve"):
        told.append(f"An approval of this gate ships only with an override, because {gate.needs_override}.")
    if gate.review_of:
        told.append(f"People review the plays of gate {gate.review_of}.")
    if gate.rescoring:
        told.append(f"Rescored from gate {gate.rescored_from}. {_changes(gate, gate.rescoring)}")
    return told


def _changes(gate: Gate, rescoring: Rescoring) -> str:
    cases = {
        "edited": rescoring.cases_edited,
        "added": rescoring.cases_added,
        "removed": rescoring.cases_removed,
    }
    changes = [f"{count(number, 'case')} {how}" for how, number in cases.items() if number]
    changes += [f"the scorer of {name} changed or dropped" for name in rescoring.scorers_changed]
    told = [f"What differs: {', '.join(changes)}."] if changes else []
    if gate.verdict:
        told.append(f"The verdict was {rescoring.verdict_before or 'missing'}, and is {gate.verdict}.")
        told += [
            f"The delta of {signal.score} was {delta(before)}, and is {delta(signal.delta)}."
            for signal in gate.signals
            if signal.tag is None and (before := rescoring.deltas_before.get(signal.score)) is not None
        ]
    if rescoring.cases_moved:
        examples = ", ".join(shortened(case_id, 40) for case_id in rescoring.moved_cases[:5])
        told.append(f"{count(rescoring.cases_moved, 'case')} came out differently, such as {examples}.")
    return " ".join(told)
