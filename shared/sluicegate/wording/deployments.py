"""What a deployment carries, and how it has changed."""

from sluicegate.core.text.wording import count
from sluicegate.core.values import JsonObject
from sluicegate.resources import DeploymentChange
from sluicegate.specs.requests import SpendingLimits

_SOURCES = {"suite", "case_count"}


def own_gate_in_words(gate: JsonObject) -> str:
    """`gate` is as a deployment shows it, with a `case_count` in place of its cases."""
    parts = [
        f"{name} ({_cases_of(part if part.keys() & _SOURCES else gate)})"
        for name, part in (gate.get("parts") or {}).items()
    ]
    cases = f"the parts {', '.join(parts)}" if parts else _cases_of(gate)
    limits = SpendingLimits.model_construct(**gate.get("limits", {}))
    budgets = [
        limits.max_total_tokens and count(limits.max_total_tokens, "token"),
        limits.max_cost_usd and f"${limits.max_cost_usd:g}",
    ]
    budget = " and ".join(each for each in budgets if each)
    return f"Its own gate tests candidates on {cases}{f', with a budget of {budget}' if budget else ''}."


def _cases_of(spec: JsonObject) -> str:
    if spec.get("suite"):
        return f"the suite {spec['suite']}"
    return count(spec["case_count"], "case") if spec.get("case_count") else "the environment's own cases"


def guards_changed(before: DeploymentChange | None, change: DeploymentChange) -> list[str]:
    return [
        f"Its {name} was {'set' if getattr(change, name) else 'removed'}."
        for name in ("gate", "watch")
        if getattr(change, name) != (getattr(before, name) if before else None)
    ]
