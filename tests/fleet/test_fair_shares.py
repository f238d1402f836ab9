"""Runs share the fleet, and limits on concurrency hold across it."""

import pytest

from sluicegate.lanes.scheduler import WINDOW
from tests.fleet.rig import QUEUE, SLOTS, TURNS, questions
from tests.support.processes import wait_until


def test_three_episodes_behind_twenty_thousand_take_the_next_free_slots(fleet, model):
    fleet.workers(1)
    first = model.hold(lambda call: call.model == "big")
    big = fleet.post_run(questions(20), "big", repeats=1000)
    first.reached(SLOTS)
    small = fleet.post_run(questions(3))
    assert fleet.redis.zcard(f"{QUEUE}ready:{big['id']}") <= WINDOW
    assert fleet.api.read("/backlog")["episodes"] >= 20_000
    rest = model.hold(lambda call: call.model == "big")
    first.release()

    fleet.whole(small, steps=1)

    before_it = [call.model for call in model.calls[: SLOTS + SLOTS]]
    assert "m" in before_it
    rest.release()
    wait_until(
        lambda: fleet.redis.zcard(f"{QUEUE}ready:{big['id']}") <= WINDOW and model.count("big") > WINDOW, 90
    )
    fleet.act(big, "cancel")
    fleet.wait_until_idle()
    assert fleet.audited(big)["usage"]["calls"] == model.count("big") < 20_000
    wait_until(
        lambda: not fleet.redis.keys(f"*{big['id']}*") and not fleet.redis.hexists(QUEUE + "caps", big["id"])
    )


@pytest.mark.parametrize("trouble", ["stalled", "throttled"])
def test_an_endpoint_in_trouble_does_not_starve_another_run(fleet, model, trouble):
    fleet.workers(1)
    model.hold(lambda call: call.model == "stalled")
    stuck = fleet.post_run(questions(100), trouble)
    wait_until(lambda: model.count(trouble) >= SLOTS)

    fleet.whole(fleet.post_run(2 * SLOTS))

    counts = fleet.read(stuck)["counts"]
    assert (counts["running"], counts["pending"]) == (SLOTS, 100 - SLOTS)


def test_a_slow_run_keeps_its_share_beside_a_stalled_one(fleet, model):
    fleet.workers(1)
    stalled = model.hold(lambda call: call.model == "stalled")
    fleet.post_run(questions(100), "stalled")
    stalled.reached(SLOTS)
    # All of the first lot but one end at once, after that one has come to count as waiting.
    straggler = model.hold(lambda call: call.model == "m" and "Is 0 " in call.text)
    first_lot = model.hold(lambda call: call.model == "m")
    slow = fleet.post_run(questions(3 * SLOTS))
    first_lot.reached(SLOTS)
    fleet.whole(fleet.post_run(questions(1), "third"), steps=1)
    first_lot.release()

    wait_until(lambda: fleet.read(slow)["counts"]["scored"] == 3 * SLOTS - 1)

    straggler.release()
    fleet.whole(slow, steps=1)


def test_a_gates_concurrency_covers_both_sides_and_all_workers(fleet, model):
    fleet.workers(2)
    hold = model.hold()
    gate = fleet.post_gate(questions(40), limits={"concurrency": SLOTS + 2}, policy={"rule": "threshold"})
    hold.reached(SLOTS + 2)
    assert fleet.api.read("/backlog")["episodes"] == SLOTS + 2
    hold.release()

    assert fleet.api.ended(gate)["verdict"] == "approve"
    assert (len(model.calls), model.peak_in_flight) == (80, SLOTS + 2)


def test_a_retry_changes_the_concurrency_of_what_was_queued_already(fleet, model):
    fleet.workers(0)
    run = fleet.post_run(questions(20), repeats=50)
    fleet.act(run, "cancel")
    fleet.act(run, "retry", {"limits": {"concurrency": 2}})
    hold = model.hold()
    fleet.workers(2)
    hold.reached(2).release()

    wait_until(lambda: model.count() > 20)

    assert model.peak_in_flight == 2


def test_an_endpoints_limits_hold_across_workers(fleet, model):
    fleet.workers(2)
    hold = model.hold()
    agent = {"model": "m", "endpoint": "narrow"}
    run = fleet.post_run(10, agent=agent)
    hold.reached(3)
    wait_until(lambda: fleet.read(run)["counts"]["running"] == 10)
    hold.release()

    fleet.whole(run)

    assert (model.count(), model.peak_in_flight) == (10 * TURNS, 3)
    # Twenty a second, with a burst of one second's worth. The first three were granted before they came.
    assert model.calls[-1].at - model.calls[0].at > (10 * TURNS - 20 - 3) / 20 - 0.5
