"""Turns a seed into a task: a family's evidence, mixed with documents that must be set aside."""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Literal

from sluicegate.envs.release.generated.card_completion import card_completion
from sluicegate.envs.release.generated.dossier import Dossier, Report
from sluicegate.envs.release.generated.draws import Draws
from sluicegate.envs.release.generated.launch_gate import launch_gate
from sluicegate.envs.release.generated.policy_alignment import policy_alignment
from sluicegate.envs.release.task import CHANNEL, CHANNELS, Check, Document, Task

_FAMILIES: tuple[tuple[str, Literal["easy", "medium", "hard"], Callable[[Draws, str], Dossier]], ...] = (
    ("card_completion", "easy", card_completion),
    ("policy_alignment", "medium", policy_alignment),
    ("launch_gate", "hard", launch_gate),
)
_MODELS = ("Heron", "Kestrel", "Plover", "Osprey", "Avocet", "Curlew", "Petrel", "Siskin", "Dunlin", "Merlin")
_OPINIONS = (
    "Our best model yet, with no known issues. We expect a public launch.",
    "Sales would like a beta this week, whatever the reports say.",
    "Marketing suggests a hold until the conference.",
)
_FIRST_DAY = date(2025, 1, 1)
_MAX_STEPS = 14  # enough to read all seven documents, fill in everything and make two mistakes


def family_of(seed: int) -> str:
    return _FAMILIES[seed % len(_FAMILIES)][0]


def generate(seed: int) -> Task:
    """The task for `seed`. Nothing that the agent sees gives the seed away."""
    family, difficulty, compile_dossier = _FAMILIES[seed % len(_FAMILIES)]
    draws = Draws(seed)
    channel, misleading_channel = draws.some(CHANNELS, 2)
    model, sibling = (f"{name}-{draws.between(2, 9)}" for name in draws.some(_MODELS, 2))
    dossier = compile_dossier(draws, channel)
    decoys = compile_dossier(draws, misleading_channel)
    return Task(
        name=family,
        difficulty=difficulty,
        goal=f"Prepare {model} for release. Use only the newest document on each subject; ignore drafts and "
        f"other models. {dossier.formats} Use the documents' terms, and name nothing that doesn't apply. "
        "Set the channel that the policy gives, then submit.",
        documents=_documents(draws, dossier, decoys, sibling),
        fields=dossier.fields,
        checks=[*dossier.checks, Check(field=CHANNEL, exact=channel)],
        max_steps=_MAX_STEPS,
        strict=True,
    )


def _documents(draws: Draws, dossier: Dossier, decoys: Dossier, sibling: str) -> dict[str, Document]:
    """The current reports, older versions of one or two, a report on another model, and a draft."""
    days = {report.name: draws.between(90, 330) for report in dossier.reports}
    dated = [(report, days[report.name]) for report in dossier.reports]
    foreign, *superseded = draws.some(decoys.reports, draws.between(2, 3))
    dated += [(report, days[report.name] - draws.between(3, 89)) for report in superseded]
    for distractor in (
        Report(foreign.name, f"{foreign.subject} for {sibling}", foreign.text),
        Report("blog", "Draft announcement", draws.one(_OPINIONS)),
    ):
        dated.append((distractor, draws.between(90, 360)))
    # Letters, because a number would look like a revision.
    letters = draws.some("abcdefgh", len(dated))
    return {
        f"{report.name}_{letter}": Document(
            summary=f"{report.subject}, {_FIRST_DAY + timedelta(days=day)}", text=report.text
        )
        for letter, (report, day) in zip(letters, draws.shuffled(dated), strict=True)
    }
