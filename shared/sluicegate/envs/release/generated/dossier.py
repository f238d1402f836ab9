"""What a family of tasks supplies, and the wording that the families share."""

from collections.abc import Sequence
from dataclasses import dataclass

from sluicegate.envs.release.generated.draws import Draws
from sluicegate.envs.release.task import Check


@dataclass(frozen=True, slots=True)
class Report:
    """A document, before it is given a number and a date."""

    name: str
    subject: str
    text: str


@dataclass(frozen=True, slots=True)
class Dossier:
    """One consistent set of evidence, and the package that follows from it."""

    formats: str
    """Tells the agent what each field must hold."""
    reports: Sequence[Report]
    fields: dict[str, str]
    checks: Sequence[Check]


def prose(draws: Draws, *sentences: str) -> str:
    """The sentences in any order, so that position says nothing about which one matters."""
    return " ".join(draws.shuffled(sentences))


def listing(draws: Draws, labels: Sequence[str], items: Sequence[str]) -> str:
    return f"{draws.one(labels)}: {', '.join(items) or 'none'}."


def review_status(draws: Draws, review: str, channel: str) -> str:
    """A review that is pending for beta and over for public. A hold has another cause, so either will do."""
    pending = draws.one((True, False)) if channel == "hold" else channel == "beta"
    states = ("pending", "still under way", "not finished") if pending else ("complete", "signed off", "done")
    return f"{review} is {draws.one(states)}."


def channel_rule(draws: Draws, *, hold: str, beta: str) -> str:
    return draws.one(
        (
            f"Hold if {hold}. Otherwise use beta if {beta}, and public if not.",
            f"Choose hold when {hold}. Failing that, choose beta when {beta}; otherwise public.",
            f"The channel is hold if {hold}; else beta if {beta}; else public.",
        )
    )
