"""An app's cache can't pass one model's replies off as another's."""

import json

import pytest

from sluicegate.gates.side_guards.app_calls import AppCalls
from sluicegate.lanes.state import EpisodeState
from sluicegate.store.plays.app_usage import SWAPPED_CALLS, SWAPPED_TURNS
from tests.apps.conftest import PROGRAMS, cases
from tests.support.cluster import Api, Process

ALL = {"rule": "threshold"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("caching")
    app = {"python": "caching.py:answer", "directory": str(PROGRAMS), "concurrency": 2}
    (folder / "config.json").write_text(json.dumps({"apps": {"caching": app}}))
    env = {
        "SLUICEGATE_DATA_DIR": str(folder / "data"),
        "SLUICEGATE_CONFIG": str(folder / "config.json"),
        "CACHE_FOLDER": str(folder),
    }
    with Process("serve", env=env) as server, Api(server.url) as client:
        yield client


def numbered(word, count):
    return [f"{word} {n}" for n in range(count)]


def gate_on(api, swapped, suite, candidate="n", **policy):
    sides = {"baseline": swapped("caching"), "candidate": swapped("caching", candidate)}
    return api.gate(**sides, cases=suite, policy=ALL | policy)


def test_a_cache_of_most_replies_fails_the_gate(api, swapped):
    gate = gate_on(api, swapped, cases(*numbered("cached", 24)), "worse")
    assert (gate["status"], gate["verdict"]) == ("failed", None)
    assert "without calling its model; it may have a cache" in gate["error"]


def test_a_pair_in_which_one_side_called_is_errored_wherever_it_comes(api, swapped):
    gate = gate_on(api, swapped, cases(*numbered("fresh", 30), *numbered("cached too", 10)))
    assert (gate["verdict"], gate["cases_errored"]) == ("inconclusive", 10)
    assert "In 10 pairs only one side's app called its model" in gate["reason"]
    assert "cache" in gate["advice"]


@pytest.mark.parametrize(("candidate", "verdict"), [("n", "approve"), ("worse", "block")])
def test_a_cache_that_keeps_the_models_apart_may_serve_repeats(api, swapped, upstream, candidate, verdict):
    sides = {"baseline": swapped("caching"), "candidate": swapped("caching", candidate)}
    gate = api.gate(**sides, cases=cases(*numbered("cached apart", 20)), repeats=3, policy=ALL)
    assert (gate["verdict"], gate["cases_errored"]) == (verdict, 0)
    assert len(upstream.seen) < 2 * 20 * 3


def test_a_cached_repeat_never_lends_a_side_the_other_models_score():
    def episode(score, calls):
        usage = {SWAPPED_TURNS: 1, SWAPPED_CALLS: calls}
        return EpisodeState("id", "run", "case", 0, "scored", "done", None, {"task": score}, usage)

    sides = [episode(1, 1), episode(1, 0)], [episode(1, 0), episode(0, 1)]
    assert AppCalls(same_app=True).screen(sides)
    assert [[each.scores["task"] for each in side] for side in sides] == [[1, 1], [0, 0]]


@pytest.mark.parametrize(("asked", "verdict"), [(20, "approve"), (15, "inconclusive")])
def test_a_pair_in_which_neither_called_counts_towards_no_test(api, swapped, asked, verdict):
    suite = cases(*numbered("fresh", asked), *numbered("canned", 10))
    for case in suite[asked:]:
        case["target"] = "canned"
    gate = gate_on(api, swapped, suite)
    assert (gate["verdict"], gate["cases_errored"]) == (verdict, 0)
    assert "In 10 pairs neither side's app called its model" in gate["reason"]
