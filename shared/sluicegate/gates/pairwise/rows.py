"""The two runs that hold a gate's pairwise judge's calls: one for its pairs, and one for its controls."""

from collections.abc import Collection

from sqlmodel import col, select

from sluicegate.core.errors import EpisodeError
from sluicegate.core.scoring.pairwise import CONTROL_POOL, ORDERS, SHARES
from sluicegate.core.text.conversations import readable
from sluicegate.core.values import JsonObject
from sluicegate.lanes.lifecycle import fetch
from sluicegate.lanes.state import EpisodeState, episodes_of_cases, planned_cases
from sluicegate.resources import PairJudgement
from sluicegate.store.database import Session, among
from sluicegate.store.plays.turns import Play, plays_of, read_turns
from sluicegate.store.tables import EpisodeRow, GateRow
from sluicegate.wording.agents import clipped

_LONGEST_TEXT = 10_000
_WINNERS = {share: winner for winner, share in SHARES.items()}


async def control_pool(session: Session, gate: GateRow) -> list[EpisodeState]:
    """The baseline's first episodes, in reading order."""
    order = [case.case_id for case in await planned_cases(session, gate.id, 0, CONTROL_POOL)]
    episodes = await episodes_of_cases(session, gate.baseline_run_id or "", order, range(1))
    return sorted(episodes, key=lambda episode: order.index(episode.case_id))


async def control_plays(session: Session, gate_id: str) -> list[Play]:
    pool = await control_pool(session, await fetch(session, GateRow, gate_id))
    return await _last_plays(session, [episode.id for episode in pool if episode.status == "scored"])


async def plays_of_pair(session: Session, gate_id: str, case_id: str, repeat: int) -> list[Play]:
    gate = await fetch(session, GateRow, gate_id)
    episodes = [
        episode
        for run_id in (gate.baseline_run_id, gate.candidate_run_id)
        for episode in await episodes_of_cases(session, run_id or "", [case_id], range(repeat, repeat + 1))
    ]
    if [episode.status for episode in episodes] != ["scored"] * 2:
        raise EpisodeError("a side's episode is being played again")
    return await _last_plays(session, [episode.id for episode in episodes])


async def _last_plays(session: Session, episode_ids: list[str]) -> list[Play]:
    turns = await read_turns(session, episode_ids)
    return [plays_of(turns[episode_id])[-1] for episode_id in episode_ids]


async def judged_cases(session: Session, gate: GateRow, case_ids: Collection[str]) -> dict[str, JsonObject]:
    """The fields of `GateCase` that the judge gives. Of several repeats, the candidate's worst is shown."""
    if (pairwise := gate.record.pairwise) is None:
        return {}
    name = pairwise.name
    ended = select(EpisodeRow).where(
        EpisodeRow.run_id == pairwise.pairs_run_id,
        among(session, EpisodeRow.case_id, case_ids),
        col(EpisodeRow.status).in_(("scored", "errored")),
    )
    rows = sorted(await session.exec(ended), key=lambda r: ((r.scores or {}).get(name, -1), r.repeat))
    worst = {row.case_id: row for row in reversed(rows)}
    turns = await read_turns(session, [row.id for row in worst.values()], with_messages=False)
    return {
        case_id: {"judgements": _judgements(row, name), "judge_episode_id": row.id}
        | (_texts(turns[row.id][0].detail("shown")) if turns[row.id] else {})
        for case_id, row in worst.items()
    }


def _judgements(row: EpisodeRow, name: str) -> list[PairJudgement]:
    if row.status == "errored":
        return [PairJudgement(order=None, winner=None, reason=row.error or "")]
    scores, reasons = row.scores or {}, row.reasons or {}
    if name in reasons:
        return [PairJudgement(order=None, winner=_WINNERS[scores[name]], reason=reasons[name])]
    return [
        PairJudgement(order=order, winner=_WINNERS[scores[key]], reason=reasons.get(key, ""))
        for order in ORDERS
        if (key := f"{name}.{order}") in scores
    ]


def _texts(shown: JsonObject) -> JsonObject:
    asked = next((m.get("content") for m in reversed(shown["request"]) if m.get("role") == "user"), None)
    texts = {"input": asked, "baseline_reply": shown["baseline"], "candidate_reply": shown["candidate"]}
    return {name: clipped(readable(text), _LONGEST_TEXT) for name, text in texts.items() if text is not None}
