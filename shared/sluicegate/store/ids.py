"""Ids that sort by the time they were made, so that an id can be a cursor."""

import secrets
import time
from datetime import datetime

_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"


def new_id(kind: str) -> str:
    return _spelt(kind, time.time_ns() // 1000 << 28 | secrets.randbits(28))


def first_id_at(kind: str, moment: datetime) -> str:
    """Ids that were made earlier sort before it."""
    return _spelt(kind, int(moment.timestamp() * 1e6) << 28)


def _spelt(kind: str, number: int) -> str:
    return f"{kind}_" + "".join(_DIGITS[number >> shift & 31] for shift in range(75, -1, -5))


def episode_id(run_id: str, position: int) -> str:
    return f"ep_{run_id.removeprefix('run_')}_{position}"


def is_gate(lane_id: str) -> bool:
    return lane_id.startswith("gate_")


def counterpart_id(episode: str, other_run_id: str) -> str:
    """The episode at the same position in another run."""
    return episode_id(other_run_id, int(episode.rpartition("_")[2]))
