"""Ids that sort by the time they were made, so that an id can be a cursor."""

import itertools
import secrets
import time
from datetime import datetime

_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"
_made = itertools.count()


def id_at(kind: str, moment: datetime) -> str:
    """For a row, from the database's time. SQLite's is in milliseconds, so a count keeps ties in order."""
    return _spelt(kind, _microseconds(moment) << 28 | next(_made) % 2**12 << 16 | secrets.randbits(16))


def new_id(kind: str) -> str:
    """By this host's clock, so for a name whose order doesn't matter."""
    return _spelt(kind, time.time_ns() // 1000 << 28 | secrets.randbits(28))


def first_id_at(kind: str, moment: datetime) -> str:
    """Ids that were made earlier sort before it."""
    return _spelt(kind, _microseconds(moment) << 28)


def _microseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6)


def _spelt(kind: str, number: int) -> str:
    return f"{kind}_" + "".join(_DIGITS[number >> shift & 31] for shift in range(75, -1, -5))


def episode_id(run_id: str, position: int) -> str:
    return f"ep_{run_id.removeprefix('run_')}_{position}"


def run_of(episode: str) -> str:
    return "run_" + episode.split("_")[1]


def is_gate(lane_id: str) -> bool:
    return lane_id.startswith("gate_")


def position_of(episode: str) -> int:
    return int(episode.rpartition("_")[2])
