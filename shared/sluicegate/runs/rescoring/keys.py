"""What makes two plays the same: the agent, and all that it was shown or could notice."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

from sluicegate.agents.case_view import case_for_app
from sluicegate.core.case import Case
from sluicegate.core.episode.logged import LOGGED
from sluicegate.envs.catalog import profile_of
from sluicegate.registry import Registry
from sluicegate.specs.records import RunRecord
from sluicegate.store.suites import digest_of


def play_keys(registry: Registry, run: RunRecord, cases: Sequence[Case]) -> dict[str, str]:
    """By case id. Plays with one key can stand for each other, whichever runs they are in."""
    profile, agent = profile_of(registry.environment(run.environment.name)), run.agent
    options = profile.options_for_agent(profile.read_options(run.environment.options), agent)
    max_turns = None if profile.one_reply else run.limits.max_turns
    setting = digest_of([run.agent_json, run.environment.name, max_turns, run.paired_seed])

    def key(case: Case) -> str:
        parts = [setting, profile.shown(options, case)]
        if agent.app is not None:
            parts.append(case_for_app(case, is_conversation=profile.environment.takes_replies).model_dump())
        if agent.logged:
            parts.append(case.metadata.get(LOGGED))
        if run.paired_seed is not None:  # Each call's seed is made from the case's id.
            parts.append(case.id)
        return digest_of(parts)

    return {case.id: key(case) for case in cases}


def serving_cases(wanted: Mapping[str, str], stored: Mapping[str, str]) -> dict[str, str]:
    """For each wanted case that has one, a stored case with its key. Both are as `play_keys` gives them.

    No stored case serves two, as one play would then count as two.
    """
    serving = {case_id: case_id for case_id, key in wanted.items() if stored.get(case_id) == key}
    spare: dict[str, deque[str]] = defaultdict(deque)
    for case_id, key in stored.items():
        if case_id not in serving:
            spare[key].append(case_id)
    for case_id, key in wanted.items():
        if case_id not in serving and spare.get(key):
            serving[case_id] = spare[key].popleft()
    return serving
