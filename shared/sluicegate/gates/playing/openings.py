"""Whether a gate's sides met the same problems. Some environments ignore a case's params."""

from sqlmodel import col, select

from sluicegate.envs.catalog import has_one_reply
from sluicegate.store.database import Session, among
from sluicegate.store.tables import GateCaseRow, GateRow, TurnRow

_PAIRS_CHECKED = 20


async def unlike_openings(session: Session, gate: GateRow) -> list[str]:
    """A warning, if most of the first pairs that it read began differently."""
    environment = gate.record.environment
    if not (environment and gate.baseline_run_id and gate.candidate_run_id) or has_one_reply(
        environment.name
    ):
        return []
    if "send_columns" in gate.record.baseline_options:  # They are meant to differ.
        return []
    episodes = select(GateCaseRow.baseline_episode_id, GateCaseRow.candidate_episode_id).where(
        GateCaseRow.gate_id == gate.id, col(GateCaseRow.position) < _PAIRS_CHECKED
    )
    pairs = (await session.exec(episodes)).all()
    wanted = among(session, TurnRow.episode_id, {each for pair in pairs for each in pair if each})
    firsts = await session.exec(
        select(TurnRow.episode_id, TurnRow.messages).where(wanted, TurnRow.number == 0)
    )
    seen = {episode_id: messages[-1].get("content") for episode_id, messages in firsts if messages}
    differ = [seen[old] != seen[new] for old, new in pairs if old in seen and new in seen]
    if 2 * sum(differ) <= len(differ):
        return []
    return [
        f"In {sum(differ)} of the first {len(differ)} cases, the sides' first observations differ. If the "
        "environment ignores a case's params, they were compared on different problems."
    ]
