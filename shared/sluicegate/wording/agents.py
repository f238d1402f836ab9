"""How two agents differ, in few words, and long names cut so that they can be told apart."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from sluicegate.core.text.json_text import as_text, same_json
from sluicegate.core.text.wording import shortened
from sluicegate.core.values import JsonObject
from sluicegate.specs.requests import EnvironmentSpec

_UNSET = object()
_LONGEST_VALUE = 36
_MOST_SETTINGS = 4


def clipped(name: str, most: int) -> str:
    """Cut in the middle, as checkpoints and versions differ at the end."""
    head = most // 3
    return name if len(name) <= most else f"{name[:head]}…{name[head + 1 - most :]}"


def told_apart(first: str, second: str, most: int) -> tuple[str, str]:
    """Each in `most` characters, which include the first place where they differ."""
    cut = clipped(first, most), clipped(second, most)
    if cut[0] != cut[1] or first == second:
        return cut
    head = most // 4
    shared = next(place for place in count() if first[place : place + 1] != second[place : place + 1])
    start = max(head, shared - head)
    old, new = (shortened(f"{text[:head]}…{text[start:]}", most) for text in (first, second))
    return old, new


def changed_settings(old: JsonObject | None, new: JsonObject | None) -> str:
    """Such as "params.temperature: 0 → 1", for all that a name doesn't show. Empty if either is unknown."""
    changes = [f"{path}: {before} → {after}" for path, before, after in _changes(old, new)]
    more = len(changes) - _MOST_SETTINGS
    return "; ".join(changes[:_MOST_SETTINGS]) + (f"; and {more:,} more" if more > 0 else "")


def telling_setting(old: JsonObject | None, new: JsonObject | None) -> tuple[str, str] | None:
    """The first setting in which they differ, as each has it."""
    return next(
        ((f"{path}: {before}", f"{path}: {after}") for path, before, after in _changes(old, new)), None
    )


def _changes(old: JsonObject | None, new: JsonObject | None) -> Iterator[tuple[str, str, str]]:
    if old is None or new is None or old.get("logged") or new.get("logged"):
        return
    implied = {"model"} if old.get("model") == new.get("model") else {"model", "price"}
    if ("app" in old) != ("app" in new):
        implied |= {"app", "app_identity"}
    identities = [agent.get("app_identity", {}) for agent in (old, new)]
    if (
        all(each.get("files") for each in identities)
        and len({each["definition"] for each in identities}) == 1
    ):
        implied.add("app")  # One definition in two folders. Its version tells what changed.
    before, after = (dict(_settings(agent, implied)) for agent in (old, new))
    for path in after | before:
        was, now = before.get(path, _UNSET), after.get(path, _UNSET)
        if _differ(was, now):
            yield shortened(path, _LONGEST_VALUE), *told_apart(_spelt(was), _spelt(now), _LONGEST_VALUE)


def _settings(agent: JsonObject, left_out: set[str]) -> Iterator[tuple[str, Any]]:
    """Those that change what it does come first."""
    for name in sorted(
        agent.keys() - left_out, key=lambda name: (name not in ("system_prompt", "params"), name)
    ):
        value = agent[name]
        if name == "app_identity":
            digest = value.get("files") or value.get("file_sha256") or ""
            yield "the app's version", value.get("version") or digest[:8]
        elif isinstance(value, dict):
            yield from ((f"{name}.{key}", item) for key, item in value.items())
        else:
            yield name, value


def _differ(old: Any, new: Any) -> bool:
    return old is _UNSET or new is _UNSET or not same_json(old, new)


def _spelt(value: Any) -> str:
    return "not set" if value is _UNSET else as_text(value).replace("\n", "↵") or "empty"


def match_of(environment: EnvironmentSpec | None) -> str | None:
    """How it compares replies with targets, if it does."""
    match = environment.options.get("match") if environment else None
    return match if isinstance(match, str) and match != "none" else None
