from collections.abc import Sequence
from itertools import groupby
from typing import Any

from sluicegate.core.episode.environment import REPLY
from sluicegate.core.episode.logged import logged_facts
from sluicegate.core.text import wording
from sluicegate.core.text.conversations import conversation_lines, is_conversation
from sluicegate.core.values import Message
from sluicegate.resources import ComparedReplies, Episode, EpisodeStep, EpisodeSummary
from sluicegate.wording.episodes import stop_words, target_of
from sluicegate.wording.moves import moves_of, news
from sluicegate_cli.output.terminal import Part, out
from sluicegate_cli.session import Session
from sluicegate_cli.views import words

_SHORT = 300


def episode_header(score: str) -> list[str]:
    return ["Episode", "Case", "Status", score.capitalize(), "Reward", "Tags", "Stop reason or error"]


def episode_row(episode: EpisodeSummary, score: str) -> list[Part]:
    return [
        episode.id,
        words.short(episode.case_id, 40) + (f" (repeat {episode.repeat + 1})" if episode.repeat else ""),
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
        out.message(episode.error)
    if episode.ending:
        out.prose(episode.ending)
    target = target_of(episode)
    no_calls = "no call was answered" if episode.status == "errored" else "no calls"
    facts = {
        "Case": episode.case_id,
        "Tags": words.short(", ".join(episode.tags), most) or None,
        "Target": None if target is None or episode.compared else words.short(target, most),
        "Run": episode.run_id,
        "Served by": words.served(episode.served_models),
        "From a log": None if episode.logged is None else logged_facts(episode.logged),
        "Stop reason": episode.stop_reason,
        "Reward": None if episode.total_reward is None else wording.score(episode.total_reward),
        "Used": words.spending(episode.usage, no_calls) if episode.usage else None,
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
    for name, value in news(observation, before):
        out.block(f"{name}: {words.short(value, most)}" if name else words.short(value, most))


def _show_compared(compared: ComparedReplies, most: int | None) -> None:
    out.heading("Request")
    _show_messages(compared.request, most and 5 * most)
    second = "Its reply to another request, as the candidate's" if compared.control else "Candidate's reply"
    for title, reply in (("Baseline's reply", compared.baseline), (second, compared.candidate)):
        out.heading(title)
        if is_conversation(reply):
            _show_messages(reply, most and 5 * most)
        else:
            out.block("no complete answer" if reply is None else words.short(reply, most and 5 * most))


def _show_messages(messages: Sequence[Message], most: int | None) -> None:
    for line in conversation_lines(messages):
        out.block(words.short(line, most))


def _show_turns(episode: Episode, most: int | None) -> None:
    seen, user = episode.first_observation, "simulated user" if episode.user_turns else "user"
    if seen is not None:
        out.heading("First observation")
        show_observation(seen, most=most and 5 * most)
    for turn, numbered in groupby(enumerate(moves_of(episode), 1), lambda each: each[1].turn):
        call, moves = episode.turns[turn], list(numbered)
        if episode.app_turns:
            _show_app_turn(episode, turn, most)
        reply = (call.message or {}).get("content")
        if call.reasoning:
            out.heading("Reasoning")
            out.block(words.short(call.reasoning, most), "dim")
        if reply and not any(move.step and move.words == reply for _, move in moves):
            out.heading(f"Reply ({stopped})" if (stopped := stop_words(call.failure)) else "Reply")
            out.block(words.short(reply, most and 5 * most))
        for number, move in moves:
            if move.step:
                _show_step(number, move.step, move.words, seen, most, user)
                seen = move.step.observation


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
            stopped = stop_words(call.failure)
            out.heading(f"Model call {number}" + (f" ({stopped})" if stopped else ""))
            _show_messages([*call.sent, *filter(None, [call.message])], most)


def _show_step(
    number: int, step: EpisodeStep, said: str | None, before: Any, most: int | None, user: str
) -> None:
    name, unreadable = step.action.get("action_type"), step.unreadable_call
    done = name if said is not None else words.action(step.action, most)
    if unreadable:
        done = f"{words.short(unreadable.name, most)}, which couldn't be read"
    out.line()
    out.prose((f"Step {number}", "bold"), f": {done} ", (f"(reward {step.reward:+g})", "dim"))
    if said is not None:
        out.block(words.short(said, most and 5 * most))
    if unreadable and unreadable.arguments:
        out.block(f"the model wrote: {words.short(unreadable.arguments, most and 5 * most)}")
    if step.error:
        out.block(words.short(step.error, most), "red")
    if name == REPLY and isinstance(step.observation, str):
        out.block(f"{user}: {words.short(step.observation, most)}")
    else:
        show_observation(step.observation, before, most=most)
