"""A run's episodes as streams: chats for fine-tuning, and scores for spreadsheets."""

import csv
import io
from collections.abc import AsyncIterator, Iterable, Sequence

import orjson

from sluicegate.backend import Backend
from sluicegate.core.episode.environment import as_tool
from sluicegate.core.scoring.usage import USAGE
from sluicegate.core.values import JsonObject, Message
from sluicegate.files.records.columns import as_tags
from sluicegate.files.results.exported import EXPORT_COLUMNS, defuse
from sluicegate.resources import Episode
from sluicegate.runs.episodes import EpisodeFilter, episodes_in_full, list_episodes
from sluicegate.runs.rows import score_order
from sluicegate.store.database import Database
from sluicegate.store.images import messages_with_images
from sluicegate.store.paging import CHUNK
from sluicegate.store.plays.turns import TOKEN_DETAILS, Play
from sluicegate.store.plays.usage import agent_tokens, agent_usage, read_last_plays
from sluicegate.store.tables import RunRow
from sluicegate.store.tallies import read_tally

_TOKEN_COLUMNS = {f"usage.{name}": name for name in TOKEN_DETAILS}


async def chat_lines(
    backend: Backend, run: RunRow, wanted: EpisodeFilter, *, with_tags: bool
) -> AsyncIterator[bytes]:
    """A line for each episode that was played to its end, and in which the agent said something."""
    environment = backend.registry.environments.get(run.environment)
    uses_tools = run.record.agent_json.get("actions") != "json"
    declared = [as_tool(action) for action in environment.actions] if environment and uses_tools else []
    async for episode in episodes_in_full(backend.database, run.id, wanted):
        replies = [turn.message for turn in episode.turns if turn.message and _says_something(turn.message)]
        if replies and episode.stop_reason is not None:
            chat: JsonObject = _chat(episode, replies, declared) | (
                {"tags": episode.tags} if with_tags else {}
            )
            chat["messages"] = await messages_with_images(backend.database, chat["messages"])
            yield orjson.dumps(chat, option=orjson.OPT_APPEND_NEWLINE)


def _says_something(message: Message) -> bool:
    """One that doesn't can only be an episode's last."""
    return bool(message.get("content") or message.get("tool_calls"))


def _chat(episode: Episode, replies: Sequence[Message], declared: list[JsonObject]) -> JsonObject:
    messages = list(episode.messages)
    while messages[-1] != replies[-1]:  # Trainers want a chat to end with a reply to learn from.
        messages.pop()
    rewards = [0.0] * len(replies)
    for step in episode.steps:
        rewards[step.turn] = round(rewards[step.turn] + step.reward, 10)
    tools = episode.tools or declared
    return {
        "messages": messages,
        **({"tools": tools} if tools else {}),
        "episode_id": episode.id,
        **episode.model_dump(include={*EXPORT_COLUMNS, "scores"}),
        "rewards": rewards,
    }


async def score_rows(
    database: Database, run: RunRow, wanted: EpisodeFilter, *, with_usage: bool, with_tags: bool
) -> AsyncIterator[str]:
    """CSV, with a blank where an episode lacks a score."""
    async with database.read() as session:
        counted = (await read_tally(session, run.id)).under("count:")
    names = sorted({*run.score_sources, *(name for name in counted if counted[name])}, key=score_order)
    names += [name for name in (*USAGE, *_TOKEN_COLUMNS) if with_usage and name not in names]
    yield csv_text([[*EXPORT_COLUMNS, *names, *(["tags"] if with_tags else [])]])
    cursor = None
    while True:
        async with database.read() as session:
            page = await list_episodes(session, run.id, wanted, cursor=cursor, limit=CHUNK)
            if with_usage:
                plays = await read_last_plays(session, [e.id for e in page.items if e.stop_reason])
                for episode in page.items:
                    figures = _usage_columns(plays[episode.id]) if episode.id in plays else {}
                    episode.scores |= {n: figures[n] for n in figures.keys() - run.score_sources.keys()}
        yield csv_text(
            [e.id, *(getattr(e, column) for column in EXPORT_COLUMNS[1:]), *map(e.scores.get, names)]
            + ([_listed(e.tags)] if with_tags else [])
            for e in page.items
        )
        if (cursor := page.next_cursor) is None:
            return


def _usage_columns(play: Play) -> dict[str, float]:
    tokens = agent_tokens(play)
    counts = {column: getattr(tokens, name) for column, name in _TOKEN_COLUMNS.items()}
    return agent_usage(play) | {column: count for column, count in counts.items() if count is not None}


def _listed(tags: list[str]) -> str:
    """With commas, unless that would read back as other tags."""
    plain = ", ".join(tags)
    reads_back = not plain.startswith("[") and as_tags(defuse(plain)) == tags
    return plain if reads_back else orjson.dumps(tags).decode()


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([defuse(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue()
