"""A stored play as the API tells it."""

from typing import Any

from sluicegate.core.episode.trajectory import Step
from sluicegate.core.text.terminal_codes import without_terminal_codes
from sluicegate.resources import EpisodeStep, Transcript, UnreadableCall
from sluicegate.store.plays.turns import Play, Turn
from sluicegate.store.tables import RunRow


def transcript_of(play: Play, run: RunRow) -> Transcript:
    bare, shown = bool(play.opening.detail("bare")), play.opening.detail("shown")
    is_logged = run.record.agent_json.get("logged") and play.replies
    return Transcript(
        messages=play.messages,
        first_observation=play.first_observation,
        steps=[step for n, turn in enumerate(play.replies) for step in _steps(turn, n, bare)],
        turns=[_call(turn) for turn in play.replies],
        judgements=[_call(turn) | {"scorer": turn.detail("scorer")} for turn in play.turns_of("judge")],
        app_turns=_app_turns(play),
        app_calls=[_app_call(turn) for turn in play.app_calls],
        tools=play.opening.detail("tools"),
        is_conversation=bool(play.opening.detail("as_text")),
        user_turns=[_call(turn) for turn in play.turns_of("user")],
        logged=(play.replies[0].detail("logged") or {}) if is_logged else None,
        compared=shown and shown | {"control": run.judging == "controls"},
    )


def _app_turns(play: Play) -> list[Any]:
    shown, before = [], play.opening
    for turn, reply in zip(play.replies, play.app_replies, strict=False):
        app = turn.detail("app")
        asked = next((m.get("content") for m in reversed(before.messages) if m.get("role") == "user"), None)
        printed = {name: without_terminal_codes(app[name]) for name in ("error", "output") if app[name]}
        shown.append(
            app
            | printed
            | {"input": asked, "reply": reply, "tool_calls": len(turn.detail("own_steps") or ())}
        )
        before = turn
    return shown


def _app_call(turn: Turn) -> Any:
    return _call(turn) | {name: turn.detail(name) for name in ("turn", "sent", "tools")}


def _steps(turn: Turn, number: int, bare: bool) -> list[EpisodeStep]:
    steps = [_step(step, number, bare) for step in turn.full_steps()]
    if unreadable := turn.detail("unreadable_calls"):
        written = turn.detail("written_arguments") or {}
        for step, call in zip(steps, turn.messages[0]["tool_calls"], strict=False):
            if call["id"] in unreadable and step.error:
                name = call["function"]["name"]
                step.unreadable_call = UnreadableCall(name=name, arguments=written.get(call["id"]))
    elif steps and (written := turn.detail("written_arguments")):
        steps[-1].unreadable_call = UnreadableCall(name="", arguments=written.get(""))
    return steps


def _step(step: Step, turn: int, bare: bool) -> EpisodeStep:
    named = {"action_type": step.action.name}
    action = step.action.arguments if bare else named | step.action.arguments | named
    return EpisodeStep(
        action=action,
        observation=step.observation,
        reward=step.reward,
        done=step.done,
        error=step.error,
        turn=turn,
    )


def _call(turn: Turn) -> Any:
    said = {"message": next(iter(turn.messages), None), "reasoning": turn.detail("reasoning")}
    return said | turn.spend | {name: turn.detail(name) for name in ("served_model", "failure")}
