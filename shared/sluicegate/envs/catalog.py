"""The built-in environments."""

from collections.abc import Sequence

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Environment
from sluicegate.core.values import JsonObject
from sluicegate.envs.answer import AnswerEnvironment, AnswerProfile
from sluicegate.envs.chat import ChatEnvironment, ChatProfile
from sluicegate.envs.openenv import OpenEnvEnvironment, OpenEnvProfile
from sluicegate.envs.profile import Profile
from sluicegate.envs.release import ReleaseEnvironment, ReleaseProfile

BUILT_IN: dict[str, Profile] = {
    profile.environment.name: profile
    for profile in (
        ReleaseProfile(ReleaseEnvironment),
        AnswerProfile(AnswerEnvironment),
        ChatProfile(ChatEnvironment),
        OpenEnvProfile(OpenEnvEnvironment),  # type: ignore[type-abstract]
    )
}
DEFAULT = ReleaseEnvironment.name
UNPLAYED: JsonObject = {"name": AnswerEnvironment.name, "options": {"match": "none"}}
"""For a run that opens no session, as a pairwise judge's doesn't."""


def profile_of(environment: type[Environment]) -> Profile:
    built_in = BUILT_IN.get(environment.name)
    return built_in if built_in and built_in.environment is environment else Profile(environment)


def has_one_reply(name: str) -> bool:
    """By the name that a run has stored, whose plugin may be gone."""
    return name in BUILT_IN and BUILT_IN[name].one_reply


def calls_per_turn(name: str, options: JsonObject) -> int:
    """The most model calls in one turn of a stored run."""
    profile = BUILT_IN.get(name)
    return 1 + len(profile.agents(profile.read_options(options))) if profile else 1


def implied_environment(cases: Sequence[Case], options: JsonObject) -> str | None:
    """Of several that fit, the last in the list, which asks most of the cases."""
    return next((name for name in reversed(BUILT_IN) if BUILT_IN[name].is_implied_by(cases, options)), None)
