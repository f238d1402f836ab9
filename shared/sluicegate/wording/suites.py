"""What changed in a suite's version, and what became of its runs."""

from sluicegate.core.text.wording import count
from sluicegate.resources.suites import ChangeKind, SuiteChanges, SuiteRun

_KINDS: dict[ChangeKind, str] = {
    "edited": "edited",
    "added": "added",
    "removed": "removed",
    "renamed": "unchanged but for the id",
}

NO_RUNS = "No run has used this version."


def changes_in_words(changes: SuiteChanges) -> str:
    if changes.since is None:
        return "This is its first version."
    told = [f"{count(number, 'case')} {_KINDS[kind]}" for kind, number in changes.counts.items()]
    return f"Since version {changes.since}: {', '.join(told) or 'no case changed'}."


def left_unlisted(changes: SuiteChanges) -> str | None:
    more = sum(number for kind, number in changes.counts.items() if kind != "renamed") - len(changes.examples)
    return f"And {count(more, 'more case')}." if more else None


def state_of(run: SuiteRun) -> str:
    return "stopped early" if run.status == "cancelled" and run.stopped_by_gate else run.status
