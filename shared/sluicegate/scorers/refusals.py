"""What several scorers turn down alike: cases that can't be scored, and episodes without an answer."""

from collections.abc import Iterable, Sequence

from sluicegate.core.case import Case
from sluicegate.core.episode.trajectory import Score, StopReason, Trajectory
from sluicegate.matching.targets import refuse_cases


def no_answer(trajectory: Trajectory) -> Score | None:
    """0 for an episode that ended without one."""
    if trajectory.stop_reason != StopReason.DONE:
        return Score(0.0, f"the agent gave no final answer ({trajectory.stop_reason})")
    return None if trajectory.answer.strip() else Score(0.0, "the reply is empty")


def refuse_faults(cases: Sequence[Case], faults: Iterable[str | None]) -> None:
    """Raise `InvalidInput` for the first fault, naming each case that has it. `faults` follow the cases."""
    by_case = {id(case): fault for case, fault in zip(cases, faults, strict=True)}
    if first := next(filter(None, by_case.values()), None):
        refuse_cases(cases, lambda case: by_case[id(case)] == first, first, columns=True)
