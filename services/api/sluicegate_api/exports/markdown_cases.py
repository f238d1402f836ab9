"""A gate's regressed cases, for its Markdown report."""

from collections.abc import Sequence

from sluicegate.resources import Gate, GateCase
from sluicegate.wording.cases import CaseStory, case_change
from sluicegate_api.exports.markdown_text import UNKNOWN, table, text, title


def case_blocks(
    gate: Gate, stories: Sequence[CaseStory], *, listed: int, told: int, longest: int
) -> list[str]:
    """A table of the first `listed`, then the first `told` in full, with texts of up to `longest`."""
    return [
        _cases(gate, stories[:listed]),
        *(_story(story, longest) for story in stories[:told]),
    ]


def _cases(gate: Gate, regressed: Sequence[CaseStory]) -> str:
    name = title("Regressed cases", len(regressed), gate.changes.get("worse", 0))
    header = ["Case", "Delta", "Trajectories part at", "Regressed checks"]
    return table(name, header, (_row(gate, story.case) for story in regressed))


def _row(gate: Gate, case: GateCase) -> list[str]:
    return [case.case_id, case_change(gate, case, UNKNOWN), _parting(case), ", ".join(case.regressed_checks)]


def _story(story: CaseStory, longest: int) -> str:
    texts = story.texts(longest) | story.where_to_see_output()
    lines = [f"- **{text(name)}:** {text(said, longest)}" for name, said in texts.items()]
    return "\n".join([f"#### {text(story.case.case_id)}\n", *lines]) if lines else ""


def _parting(case: GateCase) -> str:
    if case.first_difference is not None:
        return f"step {case.first_difference}"
    return "same steps" if case.baseline_episode_id and case.candidate_episode_id else UNKNOWN
