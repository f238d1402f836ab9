"""Gates in a service that many share: their order, what waiting costs, and episodes that change hands."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fleet.rig import QUEUE, SLOTS, frozen, questions
from tests.support.processes import wait_until

EVERY_CASE = {"rule": "threshold", "min_cases": 1}


def test_gates_posted_together_end_in_turn_and_a_run_passes_them(fleet, model):
    with frozen(*fleet.workers(1)):
        gates = [fleet.post_gate(questions(10), f"old{n}", f"new{n}", policy=EVERY_CASE) for n in range(16)]
        run = fleet.post_run(questions(2))

    assert {fleet.api.ended(gate)["verdict"] for gate in gates} == {"approve"}

    fleet.whole(run, steps=1)
    called = [call.model for call in model.calls]
    assert len(called) == 16 * 20 + 2
    assert called[: 3 * SLOTS].count("m") == 2
    for n in range(8, 16):
        # Four play at a time, so by then all but three of the older ones have been handed out.
        older = called[: called.index(f"old{n}") + SLOTS]
        assert sum(older.count(f"old{k}") + older.count(f"new{k}") == 20 for k in range(n)) >= n - 4


def test_a_gate_that_waits_for_its_model_is_not_read_again(fleet, model):
    fleet.workers(1)
    hold = model.hold()
    gate = fleet.post_gate(questions(100))
    hold.reached(SLOTS)
    wait_until(lambda: fleet.sql("SELECT 1 FROM gates WHERE id = $1 AND status = 'running'", gate["id"]))

    with fleet.locked("gate_cases"):
        # A sweep puts back a limit that Redis has lost, and would hang if it read the pairs first.
        fleet.redis.hdel(QUEUE + "caps", gate["id"])
        wait_until(lambda: fleet.redis.hexists(QUEUE + "caps", gate["id"]))

    hold.release()
    assert fleet.api.ended(gate)["verdict"] == "approve"


def test_a_large_gate_that_is_being_stored_holds_up_nobody(fleet, model):
    fleet.workers(1)
    with ThreadPoolExecutor() as pool, fleet.locked("gate_cases"):
        posted = pool.submit(fleet.post_gate, questions(2500), "old", "new")
        wait_until(lambda: fleet.sql("SELECT 1 FROM pg_locks WHERE NOT granted"), 60)
        fleet.whole(fleet.post_run(questions(2)), steps=1)

    gate = fleet.api.ended(posted.result())
    assert (gate["verdict"], gate["counts"]["total"]) == ("approve", 5000)
    stored = fleet.sql("SELECT position FROM gate_cases WHERE gate_id = $1 ORDER BY position", gate["id"])
    assert [row["position"] for row in stored] == list(range(2500))


@pytest.mark.parametrize("taker", ["another gate", "a retry of the gate", "a retry of the run"])
def test_an_episode_that_is_taken_up_keeps_its_call_in_flight(fleet, model, taker):
    fleet.workers(2)
    slow = model.hold(lambda call: call.model == "m" and "Is 0 " in call.text)
    first = fleet.post_gate(questions(4), policy=EVERY_CASE)
    baseline = {"id": first["baseline_run_id"]}
    slow.reached(1)
    wait_until(lambda: fleet.read(first)["counts"]["scored"] == 7)
    fleet.act(first, "cancel")

    if taker == "another gate":
        sides = {"baseline": {"run": baseline["id"]}, "candidate": model.agent("third")}
        taken = fleet.api.submit("/gates", {**sides, "policy": EVERY_CASE})
    else:
        taken = fleet.act(first if taker == "a retry of the gate" else baseline, "retry")
    # Idle workers have been through all that is ready by the time a later run has ended.
    fleet.whole(fleet.post_run(questions(1), "later"), steps=1)
    slow.release()

    assert fleet.api.ended(taken)["status"] == "completed"
    assert fleet.whole(baseline, steps=1)["usage"]["calls"] == model.count("m") == 4
