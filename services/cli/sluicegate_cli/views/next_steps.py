from collections.abc import Sequence

from sluicegate.resources import Gate, Run
from sluicegate.wording.next_steps import next_steps
from sluicegate_cli.output.terminal import Screen, out
from sluicegate_cli.session import Session, command


def show_next_steps(work: Run | Gate, screen: Screen, file_flags: Sequence[str] = ()) -> None:
    """`file_flags` name a file that the candidate was written to, which a rollback must restore too."""
    for step in next_steps(work):
        screen.prose(step.text)
        if step.command:
            is_rollback = step.command[:2] == ("deployments", "rollback")
            screen.line(f"  {command(*step.command, *(file_flags if is_rollback else ()))}")


def show_how_to_go_on(session: Session, work: Run | Gate, file_flags: Sequence[str] = ()) -> None:
    if not work.ended and session.start_worker:
        group = "gates" if isinstance(work, Gate) else "runs"
        out.line(f"Nothing is playing it now. To go on: {command(group, 'retry', work.id)}")
    for cause in work.waiting_for:
        out.prose(f"Waiting to retry calls to {cause}")
    show_next_steps(work, out, file_flags)
