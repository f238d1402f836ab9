"""Brings stored plays and scores into today's form."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_AT_ONCE = 500
_QUOTED_END = 80
_BLIND_TO_PROMPTS = "0"
"""As a judge's version: it didn't see what an app showed its model."""


def _table(name: str, plain: Sequence[str], documents: Sequence[str]) -> sa.TableClause:
    as_json = (sa.column(each, sa.JSON(none_as_null=True)) for each in documents)
    return sa.table(name, *map(sa.column, plain), *as_json)


_runs = _table("runs", ["id", "environment", "suite_id", "source_run_id"], ["spec", "score_sources"])
_episodes = _table("episodes", ["id", "run_id", "position", "case_id", "source_id"], ["scores", "reasons"])
_turns = _table("turns", ["episode_id", "number", "kind"], ["messages", "steps", "details"])
_cases = _table("cases", ["suite_id", "id"], ["content"])


def convert() -> None:
    op.add_column("episodes", sa.Column("source_id", _KEY))
    connection = op.get_bind()
    for (run_id,) in connection.execute(sa.select(_runs.c.id)).all():
        run = connection.execute(sa.select(_runs).where(_runs.c.id == run_id)).one()
        if run.source_run_id is not None:
            _name_sources(connection, run)
        _mark_judges_of_apps(connection, run)
        for episodes in _episodes_of(connection, run):
            chosen = sa.select(_turns).where(_turns.c.episode_id.in_([episode.id for episode in episodes]))
            turns = connection.execute(chosen.order_by(_turns.c.episode_id, _turns.c.number)).all()
            _store_turns_once(connection, turns)
            if run.environment == "answer":
                _give_reasons(connection, run, episodes, turns)


def _episodes_of(connection: sa.Connection, run: Any) -> Iterator[Sequence[Any]]:
    """A few at a time, so that memory doesn't grow with the run."""
    of_run, after = sa.select(_episodes).where(_episodes.c.run_id == run.id), -1
    ordered = of_run.order_by(_episodes.c.position).limit(_AT_ONCE)
    while episodes := connection.execute(ordered.where(_episodes.c.position > after)).all():
        yield episodes
        after = episodes[-1].position


def _name_sources(connection: sa.Connection, run: Any) -> None:
    """A rescoring took each play from the episode at the same position."""
    source_id = sa.literal(f"ep_{run.source_run_id.removeprefix('run_')}_") + sa.cast(
        _episodes.c.position, sa.Text
    )
    connection.execute(sa.update(_episodes).where(_episodes.c.run_id == run.id).values(source_id=source_id))


def _mark_judges_of_apps(connection: sa.Connection, run: Any) -> None:
    """So that no gate compares these grades with those of a judge that sees the app's prompts."""
    agent, sources = run.spec["agent"], run.score_sources
    judged = [source for source in sources.values() if source["scorer"] == "judge"]
    if not (judged and agent.get("app") and agent.get("model")):
        return
    for source in judged:
        source["version"] = _BLIND_TO_PROMPTS
    if "judge_version" in (composite := sources.get("trajectory", {}).get("settings", {})):
        composite["judge_version"] = _BLIND_TO_PROMPTS
    connection.execute(sa.update(_runs).where(_runs.c.id == run.id).values(score_sources=sources))


def _store_turns_once(connection: sa.Connection, turns: Sequence[Any]) -> None:
    """0.1.0 stored a reply again along with its late steps, and an answer's text again in its step."""
    changes, waiting = [], None
    for turn in turns:
        if turn.kind in ("opening", "steps"):
            waiting = None
        if turn.kind != "reply":
            continue
        kind, messages = "reply", turn.messages
        if waiting is not None:
            kind, messages = "steps", messages[len(waiting.messages) :]
        waiting = turn if turn.steps is None and waiting is None else None
        steps = turn.steps and [_without_copy(step, turn.messages[0]) for step in turn.steps]
        if (kind, steps) != (turn.kind, turn.steps):
            place = {"episode": turn.episode_id, "at": turn.number}
            changes.append(place | {"kind": kind, "messages": messages, "steps": steps})
    if changes:
        at = _turns.c.episode_id == sa.bindparam("episode"), _turns.c.number == sa.bindparam("at")
        connection.execute(sa.update(_turns).where(*at), changes)


def _without_copy(step: dict[str, Any], reply: dict[str, Any]) -> dict[str, Any]:
    text = reply.get("content")
    if step["name"] != "answer" or not isinstance(text, str) or step["arguments"] != {"text": text}:
        return step
    digest = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
    return step | {"arguments": {"digest": digest}, "in_message": True}


def _give_reasons(connection: sa.Connection, run: Any, episodes: Sequence[Any], turns: Sequence[Any]) -> None:
    """0.1.0 stored none for a missed target."""
    missed = [e for e in episodes if (e.scores or {}).get("task", 1) < 1 and "task" not in (e.reasons or {})]
    if not missed:
        return
    chosen = _cases.c.suite_id == run.suite_id, _cases.c.id.in_([episode.case_id for episode in missed])
    cases = {case.id: case.content for case in connection.execute(sa.select(_cases).where(*chosen))}
    answers = {t.episode_id: t.messages[0].get("content") for t in turns if t.kind == "reply" and t.steps}
    match, changes = run.spec["environment"]["options"]["match"], []
    for episode in missed:
        instead = "the agent gave no answer"
        if episode.id in answers:
            instead = f"the reply was {_quoted(answers[episode.id])} (match: {match})"
        reason = f"expected {_quoted(cases[episode.case_id].get('target'))}, but {instead}"
        changes.append({"episode": episode.id, "reasons": {"task": reason} | (episode.reasons or {})})
    connection.execute(sa.update(_episodes).where(_episodes.c.id == sa.bindparam("episode")), changes)


def _quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 2 * _QUOTED_END else f"{text[:_QUOTED_END]}…{text[-_QUOTED_END:]}"
