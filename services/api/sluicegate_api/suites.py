"""A run's successful episodes, as the cases of a new suite."""

from sluicegate.backend import Backend
from sluicegate.core.case import Case
from sluicegate.core.episode.environment import ANSWER, REPLY
from sluicegate.core.errors import InvalidInput, NotFound
from sluicegate.core.scoring.paths import REFERENCE_PATH
from sluicegate.lanes.lifecycle import fetch
from sluicegate.resources import Episode
from sluicegate.runs.episodes import EpisodeFilter, episodes_in_full
from sluicegate.store.tables import RunRow


async def successful_cases(backend: Backend, run_id: str, min_score: float) -> list[Case]:
    async with backend.database.read() as session:
        try:
            await fetch(session, RunRow, run_id)
        except NotFound as error:
            raise InvalidInput(str(error), field="run") from None
    cases: dict[str, Case] = {}
    wanted = EpisodeFilter(status="scored", min_score=min_score)
    async for episode in episodes_in_full(backend.database, run_id, wanted):
        if episode.case_id not in cases:
            cases[episode.case_id] = _with_path(episode)
    if not cases:
        raise InvalidInput(f"no episode of {run_id} has a task score of {min_score:g} or more", field="run")
    return list(cases.values())


def _with_path(episode: Episode) -> Case:
    case = Case.model_validate(episode.case)
    names = [step.action.get("action_type") for step in episode.steps if step.error is None]
    names = [name for name in names if name != REPLY and not (name == ANSWER and episode.app_turns)]
    if names and all(names) and names != [ANSWER]:
        case.metadata[REFERENCE_PATH] = names
    return case
