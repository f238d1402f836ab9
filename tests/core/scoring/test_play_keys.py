import pytest

from sluicegate.config import Config
from sluicegate.core.case import Case
from sluicegate.registry import load_registry
from sluicegate.runs.rescoring.keys import play_keys, serving_cases
from sluicegate.specs.records import RunRecord

REGISTRY = load_registry(Config())
CASE = {"id": "1", "input": "Who?", "target": "Ann", "metadata": {"context": "Ann did.", "note": "easy"}}
APP = {"app": {"url": "http://app.invalid"}}


def key(environment="answer", options=None, agent=None, case=None, **stored):
    record = RunRecord(
        environment={"name": environment, "options": options or {}}, agent=agent or {"model": "m"}, **stored
    )
    [found] = play_keys(REGISTRY, record, [Case(**CASE | (case or {}))]).values()
    return found


@pytest.mark.parametrize("environment", ["answer", "chat"])
def test_only_what_a_model_is_shown_counts(environment):
    unseen = {"id": "2", "target": "Bo", "tags": ["x"], "metadata": {"context": "Ann did."}}
    assert key(environment, case=unseen | {"params": {"expected_calls": []}}) == key(environment)
    assert key(environment, {"match": "exact"}) == key(environment)
    others = [
        key(environment),
        key(environment, {"send_columns": ["context"]}),
        key(environment, case={"input": "What?"}),
        key(environment, case={"metadata": {"context": "Bo did."}}),
        key(environment, agent={"model": "m", "system_prompt": "Be brief."}),
    ]
    assert len(set(others)) == len(others)


def test_a_conversations_script_and_tools_count():
    tools = [{"name": "find"}]
    keys = [
        key("chat"),
        key("chat", {"tools": tools}),
        key("chat", case={"params": {"follow_ups": ["Why?"]}}),
    ]
    assert len({*keys, key("chat", limits={"max_turns": 2})}) == 4


def test_an_app_or_a_seed_makes_the_id_count():
    assert key(agent=APP, case={"target": "Bo"}) == key(agent=APP) != key(agent=APP, case={"id": "2"})
    assert key(paired_seed=1) != key(paired_seed=1, case={"id": "2"})


def test_a_play_serves_one_case_and_its_own_first():
    wanted, stored = {"new": "k", "b": "k", "extra": "k", "c": "j"}, {"a": "k", "b": "k", "c": "other"}
    assert serving_cases(wanted, stored) == {"b": "b", "new": "a"}
