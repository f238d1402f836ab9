"""Slows down whoever tries many wrong keys."""

import ipaddress
import math
import time
from collections import OrderedDict
from dataclasses import dataclass, field

import structlog
from fastapi import Request

from sluicegate.core.errors import Unavailable
from sluicegate_api.access.keys import Key

log = structlog.get_logger(__name__)

MOST_WRONG_KEYS = 20
_WINDOW_SECONDS = 60
_MOST_ADDRESSES = 10_000


class Throttled(Unavailable):
    def __init__(self, address: str, seconds: int) -> None:
        super().__init__(f"too many wrong keys came from {address}; try again in {seconds} s")
        self.seconds = seconds


@dataclass(slots=True)
class _Record:
    wrong: dict[int, float] = field(default_factory=dict)
    """When each wrong key was first tried, by its hash. A job that repeats one stale key counts once."""
    accepted: set[Key] = field(default_factory=set)


class Throttle:
    def __init__(self) -> None:
        self._records: OrderedDict[str, _Record] = OrderedDict()

    def admit(self, request: Request, offered: str, key: Key | None) -> None:
        """`key` is the one that `offered` matched. `Throttled` doesn't tell whether it did.

        A key that an address has used stays usable there, so a guesser can't lock out its neighbours.
        """
        address, now = _address(request), time.monotonic()
        record = self._records.setdefault(address, _Record())
        self._records.move_to_end(address)
        if len(self._records) > _MOST_ADDRESSES:
            self._records.popitem(last=False)
        if key in record.accepted:
            return
        record.wrong = {tried: at for tried, at in record.wrong.items() if now - at < _WINDOW_SECONDS}
        if len(record.wrong) >= MOST_WRONG_KEYS and hash(offered) not in record.wrong:
            raise Throttled(address, math.ceil(min(record.wrong.values()) + _WINDOW_SECONDS - now))
        if key is not None:
            record.accepted.add(key)
        elif hash(offered) not in record.wrong:
            record.wrong[hash(offered)] = now
            if len(record.wrong) == MOST_WRONG_KEYS:
                log.warning("throttling an address that tries wrong keys", address=address)


def _address(request: Request) -> str:
    """One IPv6 host commonly has a whole /64 to choose from."""
    host = request.client.host if request.client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host[:100]
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
