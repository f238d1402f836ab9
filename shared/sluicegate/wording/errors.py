"""What errored in a run or gate, the commonest cause first."""

from collections.abc import Mapping
from typing import NamedTuple

from sluicegate.core.text.wording import count, listed, shortened
from sluicegate.resources import Episode, Gate, Run, Submitted

_CAUSES_IN_A_GATE = 3
_NAMED_TAGS = 10
_LONGEST_CAUSE = 400


class Counted(NamedTuple):
    episodes: int
    cause: str


def commonest_first(causes: Mapping[str, int], errored: int, most: int | None = None) -> list[Counted]:
    """The counts add up to `errored`: a last entry stands for the causes that aren't named."""
    named = sorted(causes.items(), key=lambda cause: (-cause[1], cause[0]))[:most]
    counted = [Counted(episodes, shortened(cause, _LONGEST_CAUSE)) for cause, episodes in named]
    others = errored - sum(each.episodes for each in counted)
    return [*counted, Counted(others, "other causes")] if others > 0 else counted


def causes_by_role(gate: Gate) -> dict[str, list[Counted]]:
    return {each.role: commonest_first(each.causes, each.episodes, _CAUSES_IN_A_GATE) for each in gate.errors}


def error_lines(gate: Gate) -> list[str]:
    return [
        f"{role}, {count(episodes, 'episode')}: {cause}"
        for role, causes in causes_by_role(gate).items()
        for episodes, cause in causes
    ]


def errored_tags(run: Run) -> str | None:
    """They have no mean, and so are in no ranking."""
    tags = sorted(run.errored_tags.items(), key=lambda each: (-each[1], each[0]))
    named = [f"{shortened(tag, 60)} ({episodes:,} errored)" for tag, episodes in tags[:_NAMED_TAGS]]
    if tags[_NAMED_TAGS:]:
        return f"No episode was scored in over {_NAMED_TAGS} tags. The largest are {listed(named)}."
    return f"No episode was scored in {count(len(tags), 'tag')}: {listed(named)}." if tags else None


def no_calls(work: Submitted) -> str:
    """Usage counts only the calls that were answered."""
    return "no call was answered" if work.counts.errored else "no calls"


def what_was_tried(episode: Episode) -> str:
    """For an errored episode that has no transcript."""
    if episode.cause and (model := episode.cause.facts.get("model")):
        return f"The model {model} was called, but no call was answered: {episode.error}"
    return f"It errored before the agent's first reply: {episode.error}"
