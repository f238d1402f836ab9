from collections.abc import Mapping
from typing import Any

from sluicegate.core.episode.environment import ANSWER, REPLY
from sluicegate.core.episode.logged import logged_facts
from sluicegate.core.text import wording
from sluicegate.resources import ComparedReplies, Episode, EpisodeStep, EpisodeSummary
from sluicegate_cli.session import Session
from sluicegate_cli.terminal import Part, out
from sluicegate_cli.views import words

_SHORT = 300


def episode_header(score: str) -> list[str]:
    return ["Episode", "Case", "Status", score.capitalize(), "Reward", "Tags", "Stop reason or error"]


def episode_row(episode: EpisodeSummary, score: str) -> list[Part]:
    return [
        episode.id,
        words.short(episode.case_id, 40) + (f" (repeat {episode.repeat})" if episode.repeat else ""),
        words.coloured(episode.status),
        wording.score(episode.scores.get(score)),
        wording.score(episode.total_reward),
        words.short(", ".join(episode.tags), 40) or "-",
        (words.short(episode.error, 120), "red") if episode.error else episode.stop_reason or "-",
    ]


def show_episode(session: Session, episode: Episode, *, full: bool) -> None:
    most = None if full else _SHORT
    style = f"bold reverse {words.colour(episode.status)}"
    out.line((f" {episode.status.upper()} ", style), f" episode {episode.id}")
    if episode.error:
        out.prose(episode.error)
    target = episode.case.get("target")
    facts = {
        "Case": episode.case_id,
        "Tags": words.short(", ".join(episode.tags), most) or None,
        "Target": None if target is None or episode.compared else words.short(target, most),
        "Run": episode.run_id,
        "From a log": None if episode.logged is None else logged_facts(episode.logged),
        "Stop reason": episode.stop_reason,
        "Reward": None if episode.total_reward is None else wording.score(episode.total_reward),
        "Used": words.spending(episode.usage) if episode.usage else None,
        "Started over": wording.count(len(episode.abandoned), "time") if episode.abandoned else None,
        "Trace": episode.trace_url,
    }
    out.line()
    out.facts(facts)
    if episode.compared:
        _show_compared(episode.compared, most)
    _show_turns(episode, most)
    _show_app_calls(episode, len(episode.turns), most)
    if episode.scores:
        out.heading("Scores")
        scores = episode.scores.items()
        rows = (
            [name, wording.score(value), words.short(episode.reasons.get(name, ""), most)]
            for name, value in scores
        )
        out.table((), rows, indent=2)
    out.line()
    for line in session.where_to_see(f"episodes/{episode.id}"):
        out.line(line)


def show_observation(observation: Any, before: Any = None, *, most: int | None = None) -> None:
    """Of an object, only what differs from `before`."""
    for name, value in _differences(observation, before, ""):
        out.block(f"{name}: {words.short(value, most)}" if name else words.short(value, most))


def _differences(now: Any, before: Any, path: str) -> list[tuple[str, Any]]:
    if not (isinstance(now, Mapping) and now):
        is_news = now != before if path else now is not None
        return [(path, now)] if is_news else []
    earlier = before if isinstance(before, Mapping) else {}
    return [
        found
        for key, value in now.items()
        for found in _differences(value, earlier.get(key), f"{path}.{key}" if path else key)
    ]


def _show_compared(compared: ComparedReplies, most: int | None) -> None:
    out.heading("Request")
    for message in compared.request:
        out.block(f"{message['role']}: {words.short(message.get('content', ''), most and 5 * most)}")
    second = "Its reply to another request, as the candidate's" if compared.control else "Candidate's reply"
    for title, reply in (("Baseline's reply", compared.baseline), (second, compared.candidate)):
        out.heading(title)
        out.block("no answer" if reply is None else words.short(reply, most and 5 * most))


def _show_turns(episode: Episode, most: int | None) -> None:
    seen, user = episode.first_observation, "simulated user" if episode.user_turns else "user"
    if seen is not None:
        out.heading("First observation")
        show_observation(seen, most=most and 5 * most)
    for turn, call in enumerate(episode.turns):
        steps = [(number, step) for number, step in enumerate(episode.steps, 1) if step.turn == turn]
        if episode.app_turns:
            _show_app_turn(episode, turn, most)
        reply = (call.message or {}).get("content")
        if call.reasoning:
            out.heading("Reasoning")
            out.block(words.short(call.reasoning, most), "dim")
        if reply and not any(step.action.get("text") == reply for _, step in steps):
            out.heading("Reply")
            out.block(words.short(reply, most and 5 * most))
        for number, step in steps:
            _show_step(number, step, seen, most, user)
            seen = step.observation


def _show_app_turn(episode: Episode, turn: int, most: int | None) -> None:
    app = episode.app_turns[turn]
    _show_app_calls(episode, turn, most)
    if app.reply != (episode.turns[turn].message or {}).get("content"):
        out.heading("The app's whole reply")
        show_observation(app.reply, most=most and 5 * most)
    if app.error:
        out.heading("The app failed")
        out.block(app.error, "red")
    if app.output:
        out.heading("Its last output")
        out.block(app.output[-5 * most :] if most else app.output)


def _show_app_calls(episode: Episode, turn: int, most: int | None) -> None:
    for number, call in enumerate(episode.app_calls, 1):
        if call.turn == turn:
            out.heading(f"Model call {number}")
            for message in (*call.sent, *filter(None, [call.message])):
                called = (each["function"] for each in message.get("tool_calls") or ())
                parts = [message.get("content"), *(f"{f['name']}({f['arguments']})" for f in called)]
                for part in filter(None, parts):
                    out.block(f"{message['role']}: {words.short(part, most)}")


def _show_step(number: int, step: EpisodeStep, before: Any, most: int | None, user: str) -> None:
    name, unreadable = step.action.get("action_type"), step.unreadable_call
    is_answer = name in (ANSWER, REPLY) and step.action.keys() == {"action_type", "text"}
    done = name if is_answer else words.action(step.action, most)
    if unreadable:
        done = f"{words.short(unreadable.name, most)}, which couldn't be read"
    out.line()
    out.prose((f"Step {number}", "bold"), f": {done} ", (f"(reward {step.reward:+g})", "dim"))
    if is_answer:
        out.block(words.short(step.action["text"], most and 5 * most))
    if unreadable and unreadable.arguments:
        out.block(f"the model wrote: {words.short(unreadable.arguments, most and 5 * most)}")
    if step.error:
        out.block(words.short(step.error, most), "red")
    if name == REPLY and isinstance(step.observation, str):
        out.block(f"{user}: {words.short(step.observation, most)}")
    else:
        show_observation(step.observation, before, most=most)
