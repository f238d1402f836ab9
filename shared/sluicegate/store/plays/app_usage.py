"""What apps add to a tally, and the check that a model which should replace an app's own was used."""

from collections.abc import Mapping

APP_LATENCY = "app:latency_ms"
"""An app's own time, which includes its model calls."""
SWAPPED_TURNS = "app:swapped_turns"
SWAPPED_CALLS = "app:swapped_calls"

FIRST_EPISODES = 20
"""An app may answer some cases without a model, but not all of this many."""

NEVER_CALLED = (
    "the app never called the model that it was given, so its scores say nothing of that model. "
    "It must take its address from OPENAI_BASE_URL, not from a base_url of its own; `replaces`, if set, "
    "must name a model that it asks for; it must not answer from a cache; "
    "and if its episodes stop with app_error, they show why"
)


def never_called(usage: Mapping[str, float]) -> bool:
    return bool(usage.get(SWAPPED_TURNS)) and not usage.get(SWAPPED_CALLS)
