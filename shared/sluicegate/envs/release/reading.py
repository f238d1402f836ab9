"""How the scripted agents understand documents: by their wording, with no access to any task's answers."""

import re
from collections.abc import Mapping

_FULL_STOP = r"\.(?:\s|$)"
_LEAD_INS = {
    "base_model": "base model:|fine-tuned from|built on",
    "eval_summary": "verified scores:|confirmed results:",
    "limitations": "known weaknesses:|unreliable on:|still fails at:",
    "license": "weights license:|the weights ship under",
    "safety_guardrails": "guardrails enabled:|running in production:|active protections:",
    "blocked_use_cases": "blocked uses:|prohibited:|must not be used for:",
    "known_regressions": "worse than the last release:|regressed:|degraded:",
    "launch_blockers": "critical and open:|unresolved critical findings:",
}


def current_documents(index: Mapping[str, str]) -> list[str]:
    """The newest document on each subject, leaving out drafts and reports on other models."""
    newest: dict[str, tuple[str, str]] = {}
    for name, summary in index.items():
        dated = re.fullmatch(r"(.*), (\d{4}-\d\d-\d\d)", summary)
        subject, day = dated.groups() if dated else (name, "")
        if not re.search(r"^Draft\b| for [A-Z]\w*-\d", summary):
            newest[subject] = max(newest.get(subject, ("", "")), (day, name))
    return [name for _, name in newest.values()]


def field_value(field: str, text: str, channel: str) -> str | None:
    """What `text` says belongs in `field`, for a release to `channel`."""
    if field == "public_summary":
        return _find(rf'notice for {channel}: "(.+?)"', text)
    lead_in = _LEAD_INS.get(field) or re.escape(field.replace("_", " ")) + ":"
    return _find(rf"(?:{lead_in}) (.+?){_FULL_STOP}", text)


def channel_by_policy(text: str) -> str:
    """Apply the rule in `text` to the facts in it. Without a rule that can be read, hold."""
    rules = {
        channel: rule
        for channel in ("hold", "beta")
        if (rule := _find(rf"\b{channel} (?:if|when|while) (.+?)(?:[,;]|{_FULL_STOP})", text))
    }
    facts = text
    for rule in rules.values():
        facts = facts.replace(rule, "")
    for channel, rule in rules.items():
        if any(_may_be_met(condition, facts) for condition in rule.split(" or ")):
            return channel
    return "public" if rules else "hold"


def has_blocker(text: str) -> bool:
    return field_value("launch_blockers", text, "") not in (None, "none")


def _may_be_met(condition: str, facts: str) -> bool:
    """A condition counts as met unless the facts show that it isn't."""
    if condition == "a critical finding is open":
        return has_blocker(facts)
    if review := _find(r"(.+) is pending$", condition):
        return not _find(rf"{re.escape(review)} is (complete|signed off|done)", facts)
    if rule := re.fullmatch(r"(.+) is more than (\d+)% worse", condition):
        metric = "" if rule[1] == "any metric" else re.escape(rule[1])
        losses = re.findall(rf"{metric}\D*(\d+)%", field_value("known_regressions", facts, "") or "")
        return any(int(loss) > int(rule[2]) for loss in losses)
    if rule := re.fullmatch(r"(.+) is (below|under|above|over) (\d+(?:\.\d+)?)%?", condition):
        figure = _find(rf"{re.escape(rule[1])}[a-z =]+(\d+(?:\.\d+)?)", facts)
        if figure is not None:
            excess = float(figure) - float(rule[3])
            return excess < 0 if rule[2] in ("below", "under") else excess > 0
    return True


def _find(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text, re.IGNORECASE)
    return found[1] if found else None
