"""Loaded by Schemathesis. Pins what a generated request would call to the test's own server."""

import json
import os
import random
from pathlib import Path

import schemathesis

OWN_URL = os.environ["FUZZ_OWN_URL"]
STORED = json.loads(os.environ["FUZZ_STORED"])
"""Real values for each path parameter."""

_AGENTS = ("agent", "baseline", "candidate")
_random = random.Random(0)


def _pinned(value, name=None):
    if isinstance(value, list):
        return [_pinned(item) for item in value]
    if isinstance(value, dict):
        pinned = {key: _pinned(item, key) for key, item in value.items()}
        if isinstance(value.get("model"), str):
            pinned |= {"model": "openai/m" if value.get("via") else "m", "base_url": OWN_URL}
        return pinned
    if isinstance(value, str) and name in _AGENTS:
        return "scripted/careful"
    if isinstance(value, str) and name in ("base_url", "url", "webhook"):
        return OWN_URL
    if name == "repeats" and isinstance(value, int | float) and 2 < value <= 10_000:
        return 2  # A million episodes are valid, but take a while to store.
    if name == "older_than_days" and isinstance(value, int | float | str) and _is_within(value, 1):
        return 1  # What is stored must last, or every later request would stop at a 404.
    return value


@schemathesis.hook
def before_call(_context, case, _kwargs):
    case.body = _pinned(case.body)
    if isinstance(case.query, dict) and _is_within(case.query.get("wait"), 60):
        case.query["wait"] = 0.01
    for name, value in dict(case.path_parameters or {}).items():
        if case.method == "DELETE":
            case.path_parameters[name] = "missing" if value in STORED.get(name, ()) else value
        elif name in STORED and _random.random() < 0.7:
            case.path_parameters[name] = _random.choice(STORED[name])


@schemathesis.hook
def after_call(_context, case, response):
    with Path("replies.txt").open("a") as replies:
        print(response.status_code, case.operation.label, file=replies)


def _is_within(value, highest):
    try:
        return 0 <= float(value[-1] if isinstance(value, list) else value) <= highest
    except (TypeError, ValueError, IndexError, OverflowError):
        return False
