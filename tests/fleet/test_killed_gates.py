"""A gate with rounds, parts, usage and a pairwise judge, whose worker is killed."""

from itertools import count

import pytest

from tests.api.fake_models import HANGS, FakeModels, questions, solver
from tests.api.test_api_pairwise import fair
from tests.api.test_api_signals import noisy
from tests.fleet.rig import SHORT_LEASE, SLOTS
from tests.support.processes import wait_until

SIGNALS = [{"score": "task", "margin": 0.2}, {"score": "usage.tokens"}]


@pytest.fixture
def models():
    with FakeModels() as server:
        yield server


def test_a_kill_changes_no_part_of_the_verdict(fleet, models):
    [victim] = fleet.workers(1, **SHORT_LEASE)
    calls = count()
    judge = models.agent(lambda request: fair(request) if next(calls) < 25 else HANGS)
    polite = models.agent(lambda request: f"It is {solver()(request)}")
    candidate = models.agent(lambda request: noisy(request) if "seed" in request else solver()(request))
    spec = {
        "baseline": polite,
        "candidate": candidate,
        "environment": {"name": "answer", "options": {"match": "contains"}},
        "policy": {"early_stop": False},
        "parts": {
            "rounds": {
                "cases": questions(20),
                "policy": {"rule": "rounds", "paired_seeds": True, "signals": SIGNALS, "max_rounds": 4},
            },
            "judged": {"cases": questions(30), "scorers": [{"type": "pairwise", "agent": judge}]},
        },
    }
    killed = fleet.api.submit("/gates", spec)
    wait_until(lambda: len(models.requests(judge)) > 25, 60)
    victim.kill()
    models.change(judge, fair)
    fleet.workers(1, **SHORT_LEASE)
    killed = fleet.api.ended(killed)
    paid = sum(len(models.requests(agent)) for agent in (judge, polite, candidate))
    whole = fleet.api.gate(**spec)

    assert killed["verdict"] == whole["verdict"] is not None
    assert paid - killed["usage"]["calls"] <= SLOTS
    for parts in zip(killed["parts"], whole["parts"], strict=True):
        first, second = (fleet.api.read(f"/gates/{part['gate_id']}") for part in parts)
        for gate in (first, second):
            (gate["pairwise"] or {}).pop("controls_run_id", None)
        assert [first[name] for name in ("reason", "signals", "pairwise")] == [
            second[name] for name in ("reason", "signals", "pairwise")
        ]
