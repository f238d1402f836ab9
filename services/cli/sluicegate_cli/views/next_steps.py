from sluicegate.next_steps import next_steps
from sluicegate.resources import Gate, Run
from sluicegate_cli.session import Session, command
from sluicegate_cli.terminal import Screen, out


def show_next_steps(work: Run | Gate, screen: Screen) -> None:
    for step in next_steps(work):
        screen.prose(step.text)
        if step.command:
            screen.line(f"  {command(*step.command)}")


def show_how_to_go_on(session: Session, work: Run | Gate) -> None:
    if not work.ended and session.start_worker:
        group = "gates" if isinstance(work, Gate) else "runs"
        out.line(f"Nothing is playing it now. To go on: {command(group, 'retry', work.id)}")
    for cause in work.waiting_for:
        out.prose(f"Waiting to retry calls to {cause}")
    show_next_steps(work, out)
