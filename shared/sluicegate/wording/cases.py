"""One case of a gate as text: what was asked, what was right, and what each side did."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sluicegate.core.text.conversations import readable
from sluicegate.core.text.wording import delta, percent, shortened
from sluicegate.resources import Episode, Gate, GateCase, PairJudgement
from sluicegate.wording.agents import clipped, told_apart
from sluicegate.wording.episodes import input_of, stop_words, target_of
from sluicegate.wording.gates import figures, moved, signal_name, signal_of
from sluicegate.wording.moves import Move, moves_of

ROLES = ("baseline", "candidate")
_EMPTY = "(empty)"


class Crash(NamedTuple):
    role: str
    episode_id: str
    output: str
    """The last that the app printed."""


class CaseStory(NamedTuple):
    case: GateCase
    asked: dict[str, str]
    """The input and the target, where it has them."""
    sides: tuple[str | None, str | None]
    """The baseline's answer or calls, and the candidate's. `None` if they weren't kept."""
    reasons: dict[str, str]
    """What ended play early, and what scorers and judges said."""
    crashes: Sequence[Crash] = ()
    has_steps: bool = True
    """False if neither side did more than answer, so that the step at which they part says nothing."""

    @property
    def parting_step(self) -> int | None:
        return self.case.first_difference if self.has_steps else None

    def texts(self, longest: int) -> dict[str, str]:
        """All of it by name. A long text keeps its ends, and two long answers a place where they differ."""
        old, new = told_apart(self.sides[0] or "", self.sides[1] or "", longest)
        answers = {name: text for name, text in (("Baseline", old), ("Candidate", new)) if text}
        shown = {name: clipped(text, longest) for name, text in (self.asked | answers).items()}
        # A reason quotes both a target and an answer, and makes no sense without its middle.
        return shown | {name: shortened(text, 2 * longest) for name, text in self.reasons.items()}

    def where_to_see_output(self) -> dict[str, str]:
        """For a report that gets posted, where all that an app printed doesn't belong."""
        return {
            f"{crash.role.capitalize()}'s output": f"sluicegate episodes show {crash.episode_id}"
            for crash in self.crashes
        }


def story_of(
    case: GateCase, old: Episode | None = None, new: Episode | None = None, *, is_brief: bool = False
) -> CaseStory:
    """An episode is `None` for results, and once its run is deleted.

    A brief story has only the step at which the sides part, and their last words.
    """
    episodes = dict(zip(ROLES, (old, new), strict=True))
    played = {role: episode for role, episode in episodes.items() if episode}
    moves = {role: moves_of(episode) for role, episode in played.items()}
    shared = (case.first_difference or 1) - 1 if old and new else 0
    deeds = [side[shared].deed for side in moves.values() if side[shared:]]
    has_other_result = bool(case.first_difference) and len(deeds) == 2 and deeds[0] == deeds[1]
    baseline, candidate = (
        _done(played[role], moves[role], shared, has_other_result, is_brief)
        if role in played
        else _given_reply(case, role)
        for role in ROLES
    )
    asked = (
        _asked(episode, is_brief) if (episode := new or old) else {"Input": case.input, "Target": case.target}
    )
    users_messages = [said for move in moves.get("candidate", ())[:shared] if (said := move.users_answer)]
    asked["Later the user said"] = users_messages[-1] if users_messages else None
    asked["Repeats shown"] = ", ".join(
        f"the {role}'s {shown}" for role in ROLES if (shown := repeat_shown(case, role, episodes[role]))
    )
    return CaseStory(
        case,
        {name: text for name, text in asked.items() if text},
        (baseline, candidate),
        _reasons(case, played),
        [crash for role, episode in played.items() for crash in _crashes(role, episode)],
        has_steps=any(
            side[1:] or (side and side[0].step and side[0].words is None) for side in moves.values()
        ),
    )


def case_figures(gate: Gate, case: GateCase) -> str:
    """Both sides' values of the score that changed most, and on the ratio scale the change too."""
    name = case.score or next((signal.score for signal in gate.signals if not signal.advisory), "task")
    signal, old, new = signal_of(gate, name), case.baseline.get(name), case.candidate.get(name)
    text = "{} {} to {}".format(name, *figures(signal, old, new))
    is_ratio = signal and signal.scale == "ratio" and old and new is not None
    return f"{text} ({moved(signal, old, new)})" if is_ratio else text


def case_change(gate: Gate, case: GateCase, unknown: str = "-") -> str:
    """A bare delta only where it is in the score's own units."""
    signal = signal_of(gate, case.score)
    is_plain = signal is None or (signal.scale, signal.better) == ("difference", "higher")
    return delta(case.delta, unknown) if is_plain else case_figures(gate, case)


def what_counts_as_regressed(gate: Gate) -> str | None:
    """For the signals whose figures are hardly ever equal."""
    tolerated = [
        f"{signal_name(signal)} is at most {percent(signal.tolerance)} worse"
        for signal in gate.signals
        if signal.scale == "ratio" and signal.tolerance and not signal.advisory
    ]
    return f"A case doesn't count as regressed just because {', or '.join(tolerated)}." if tolerated else None


def judgement_name(judgement: PairJudgement) -> str:
    """Such as "Baseline first: tie"."""
    winner = judgement.winner
    said = "no verdict" if winner is None else "tie" if winner == "tie" else f"{winner} wins"
    if judgement.order:
        return f"{judgement.order.replace('_', ' ').capitalize()}: {said}"
    return said.capitalize() if winner else f"Judge: {said}"  # With a winner, the judge wasn't asked.


def repeat_shown(case: GateCase, role: str, episode: Episode | None) -> str | None:
    """Such as "repeat 2 of 3", if the side has several."""
    repeat, repeats = (
        episode.repeat if episode else getattr(case, f"{role}_repeat"),
        case.repeats.get(role, 1),
    )
    return f"repeat {repeat + 1} of {repeats:,}" if repeat is not None and repeats > 1 else None


def why_it_scored(case: GateCase, episode: Episode) -> str | None:
    """The scorer's reason for the score that changed, unless that only repeats how play ended."""
    reason = episode.reasons.get(case.score or "")
    return None if reason == episode.ending else reason


def action_text(action: Mapping[str, Any]) -> str:
    """Such as `find id=1`."""
    arguments = dict(action)
    name = str(arguments.pop("action_type", "") or "")
    spelt = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items())
    return " ".join([name, *spelt]).strip() or "(no usable action)"


def _asked(episode: Episode, is_brief: bool) -> dict[str, str | None]:
    expected = [
        action_text({"action_type": pair.tool, **(pair.expected.get("arguments") or {})})
        for pair in episode.call_pairs or ()
        if pair.expected is not None
    ]
    given = None if is_brief and episode.case.get("input") is None else input_of(episode)
    return {"Input": given, "Target": target_of(episode), "Expected calls": ";\n".join(expected)}


def _given_reply(case: GateCase, role: str) -> str | None:
    reply: str | None = getattr(case, f"{role}_reply")
    if error := getattr(case, f"{role}_error"):
        return "\n".join(filter(None, [reply, f"(errored: {error})"]))
    return None if reply is None else reply.strip() or _EMPTY


def _done(
    episode: Episode, moves: Sequence[Move], shared: int, has_other_result: bool, is_brief: bool
) -> str:
    """Its moves after the `shared` ones, which both sides made."""
    lines = []
    for number, move in enumerate(moves[shared:], shared + 1):
        is_parting, is_last_word = number == shared + 1, number == len(moves) and move.words is not None
        if (text := _move(move, with_result=is_parting and has_other_result)) and (
            is_parting or is_last_word or not is_brief
        ):
            if is_brief:
                lines.append(text if is_parting else f"… and in the end: {text}")
            else:
                lines.append(f"Step {number}: {text}" if len(moves) > 1 else text)
    if stopped := stop_words(episode.stop_reason):
        lines.append(f"({stopped})")
    if episode.error:
        lines.append(f"(errored: {episode.error})")
    return "\n".join(lines) or f"(stopped after step {len(moves)})"


def _move(move: Move, *, with_result: bool) -> str | None:
    step = move.step
    if step is None:
        return move.words
    if move.words is not None:
        answered = f" → user: {move.users_answer or '(nothing)'}" if with_result else ""
        return (move.words.strip() or _EMPTY) + answered
    if step.unreadable_call:
        return f"{step.unreadable_call.name} {step.unreadable_call.arguments or ''} (unreadable)".strip()
    result = "(no result)" if move.lacks_result else readable(step.error or step.observation)
    return action_text(step.action) + (f" → {result}" if with_result else "")


def _reasons(case: GateCase, played: Mapping[str, Episode]) -> dict[str, str]:
    reasons = {f"{role.capitalize()} stopped": one.ending for role, one in played.items() if one.ending}
    reasons |= {judgement_name(each): each.reason for each in case.judgements}
    loser = played.get("baseline" if case.change == "better" else "candidate")
    if loser and (reason := why_it_scored(case, loser)):
        whose = "the baseline's " if case.change == "better" else ""
        reasons[f"Why ({whose}{case.score})"] = reason
    return reasons


def _crashes(role: str, episode: Episode) -> Iterator[Crash]:
    return (Crash(role, episode.id, turn.output) for turn in episode.app_turns if turn.output)
