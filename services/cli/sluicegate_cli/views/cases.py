"""A gate's cases: as a list, and the worst of them in full."""

from contextlib import suppress
from itertools import islice

from sluicegate.client import Client
from sluicegate.core.errors import AccessDenied, NotFound
from sluicegate.resources import Episode, Gate, GateCase
from sluicegate.wording.cases import case_change, case_figures, story_of
from sluicegate_cli.output.terminal import Part, out
from sluicegate_cli.session import command
from sluicegate_cli.views import words

CASE_HEADER = ("Case", "Change", "Delta", "Part at step", "Baseline episode", "Candidate episode", "Tags")
WORST_CASES = 3


def case_row(gate: Gate, case: GateCase) -> list[Part]:
    return [
        case.case_id,
        words.coloured(case.change) if case.compared else ("not compared", "dim"),
        case_change(gate, case) if case.compared else "-",
        str(case.first_difference or "-"),
        case.baseline_episode_id or words.short(case.baseline_error or "-", 40),
        case.candidate_episode_id or words.short(case.candidate_error or "-", 40),
        words.short(", ".join(case.tags), 40),
    ]


def show_worst_cases(client: Client, gate: Gate) -> None:
    out.heading("Worst cases")
    for case in islice(client.list_gate_cases(gate.id, change="worse"), WORST_CASES):
        _show_case(client, gate, case)


def _show_case(client: Client, gate: Gate, case: GateCase) -> None:
    episodes = (_episode(client, one) for one in (case.baseline_episode_id, case.candidate_episode_id))
    story = story_of(case, *episodes, is_brief=True)
    out.line(
        "  ",
        (words.short(case.case_id, 60), "bold"),
        f": {case_figures(gate, case)}",
        f"; they part at step {story.parting_step}" if story.parting_step else "",
    )
    longest = 2 * max(80, out.console.width - 16)
    facts = {name[0].lower() + name[1:]: text for name, text in story.texts(longest).items()}
    facts["worse in"] = words.short(", ".join(case.regressed_checks), longest)
    facts |= {
        f"{crash.role}'s output": command("episodes", "show", crash.episode_id) for crash in story.crashes
    }
    out.facts(facts, indent=4)


def _episode(client: Client, episode_id: str | None) -> Episode | None:
    with suppress(NotFound, AccessDenied):  # Its run was deleted since, or the key reads only gates.
        return client.get_episode(episode_id) if episode_id else None
    return None
