"""Works the environment's scores and the trajectory metrics out again, from a play that is stored."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import ActionSpec
from sluicegate.core.episode.trajectory import Score, Step
from sluicegate.core.scoring.metrics import METRICS, call_metrics
from sluicegate.core.values import JsonObject
from sluicegate.envs.profile import Played
from sluicegate.store.plays.turns import Play, Turn
from sluicegate_worker.episode.active_runs import ActiveRun
from sluicegate_worker.episode.journal import reply_of
from sluicegate_worker.models.types import UNPARSED_CALL
from sluicegate_worker.runtime.threads import run_match


async def revised_outcome(run: ActiveRun, case: Case, play: Play) -> Turn | None:
    """`None` if the stored one still holds."""
    assert play.outcome is not None
    stored = play.outcome.details or {}
    details = stored | await _of_environment(run, case, play) if run.profile.scores_any_steps else {**stored}
    own = {name: value for name, value in details["scores"].items() if name not in METRICS}
    details["scores"] = own | _metrics(run, case, play, stored["scores"])
    return None if details == stored else Turn("outcome", [], details=details)


async def _of_environment(run: ActiveRun, case: Case, play: Play) -> JsonObject:
    tools = [ActionSpec(**tool["function"]) for tool in play.opening.detail("tools") or ()]
    from_user = [reply for reply in map(reply_of, play.turns_of("user")) if not reply.failure and reply.text]
    played = Played(play.steps, tools, len(from_user))
    score = partial(run.profile.score_played, run.options, case, played)
    match = run.profile.task_match(run.options)
    scores = await run_match(*match, score) if match else score()
    details: JsonObject = {
        "scores": {name: each.value for name, each in scores.items()},
        "reasons": {name: each.reason for name, each in scores.items() if each.reason},
    }
    if run.profile.one_reply and play.replies and play.replies[-1].steps:
        details["last_reward"] = scores.get("task", Score(0.0)).value
    return details


def _metrics(run: ActiveRun, case: Case, play: Play, stored: dict[str, float]) -> dict[str, float]:
    if "valid_actions" not in stored:
        return {}
    if run.spec.agent.app is not None:
        steps = [step for turn in play.replies for step in reply_of(turn).own_steps]
    else:
        steps = [step for turn in play.replies for step in _with_what_was_written(turn)]
    # Whether a call was valid is a fact of the play, as what was on offer isn't always stored.
    return call_metrics(steps, (), case) | {"valid_actions": stored["valid_actions"]}


def _with_what_was_written(turn: Turn) -> Iterator[Step]:
    """Malformed calls repeat each other only if the model wrote the same, which the reply has."""
    reply = reply_of(turn)
    arguments, calls = reply.written_arguments, (reply.message or {}).get("tool_calls") or ()
    written = [
        f"{call['function']['name']} {arguments[call['id']]}" if call["id"] in arguments else None
        for call in calls
    ] or [arguments.get(UNPARSED_CALL) if reply.unparsed else reply.text]
    for step, text in zip(turn.full_steps(), written, strict=False):
        yield step if step.action.name else replace(step, action=replace(step.action, written=text))
