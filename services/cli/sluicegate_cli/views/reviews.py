from collections.abc import Sequence

from sluicegate.core.text.wording import count
from sluicegate.resources import Gate
from sluicegate.resources.reviews import RunAgreement
from sluicegate.stats.agreement import Agreement
from sluicegate.wording.reviews import AGREEMENT_HEADER, agreement_row, standing
from sluicegate_cli.output.terminal import Screen, out
from sluicegate_cli.session import Session, command
from sluicegate_cli.views import words

_NAMED_CASES = 10


def show_waiting(session: Session, gate: Gate, screen: Screen) -> None:
    progress = session.client.get_review_progress(gate.id)
    screen.line(
        f"Gate {gate.id} waits for people: {progress.answered:,} answered, "
        f"about {progress.about_left:,} left."
    )
    for sentence in standing(gate):
        screen.prose(sentence)
    for line in session.where_to_see(f"reviews/{gate.id}"):
        screen.line(line)
    screen.line(f"Or fill in a spreadsheet: {command('gates', 'reviews', gate.id, '-o', 'pairs.csv')}")
    screen.line(f"and send it back: {command('gates', 'reviews', gate.id, '--answers', 'pairs.csv')}")


def show_agreement(agreement: Sequence[Agreement]) -> None:
    if agreement:
        out.line()
        out.table(AGREEMENT_HEADER, map(agreement_row, agreement))


def show_run_agreement(result: RunAgreement) -> None:
    out.line(f"{count(result.labelled, 'labelled episode')}. The intervals are 95% ones.")
    show_agreement(result.agreement)
    for each in result.agreement:
        if cases := [*dict.fromkeys(words.short(one.case_id, 40) for one in each.disagreements)]:
            out.prose(f"{each.score} disagrees in cases such as {', '.join(cases[:_NAMED_CASES])}.")
