"""Runs and gates that are stopped, by a budget or on request, and then retried or deleted."""

import asyncio
import time

import asyncpg
import pytest

from tests.fleet.held_model import INPUT_TOKENS, OUTPUT_TOKENS
from tests.fleet.rig import SLOTS, TURNS, questions
from tests.support.cluster import classic_cases
from tests.support.processes import wait_until

PRICE = {"input": 10_000, "output": 10_000}
"""A dollar a call."""
PER_CALL = {"max_total_tokens": INPUT_TOKENS + OUTPUT_TOKENS, "max_cost_usd": 1}
EVERY_CASE = {"rule": "threshold", "min_cases": 1}


def sides(gate):
    return [{"id": gate[f"{side}_run_id"]} for side in ("baseline", "candidate")]


@pytest.mark.parametrize("limit", PER_CALL)
@pytest.mark.parametrize("kind", ["run", "gate"])
def test_a_budget_is_overshot_by_no_more_than_the_calls_in_flight(fleet, model, kind, limit):
    fleet.workers(2)
    agent, other = model.agent(price=PRICE), model.agent("other", price=PRICE)
    if kind == "run":
        body = {"agent": agent, "cases": classic_cases(24)}
    else:
        body = {"baseline": agent, "candidate": other, "cases": classic_cases(12), "policy": EVERY_CASE}
    posted = fleet.api.submit(f"/{kind}s", {**body, "limits": {limit: 60 * PER_CALL[limit]}})

    for calls in (60, 150):
        stopped = fleet.api.ended(posted)
        fleet.wait_until_idle()
        assert (stopped["status"], stopped.get("verdict")) == ("failed", None)
        assert f"the budget is spent ({limit} is {calls * PER_CALL[limit]})" in stopped["error"]
        assert calls <= fleet.read(posted)["usage"]["calls"] == len(model.calls) < calls + 2 * SLOTS
        fleet.act(posted, "retry", {"limits": {limit: (150 if calls == 60 else 1000) * PER_CALL[limit]}})

    finished = fleet.api.ended(posted)
    for run in sides(finished) if kind == "gate" else [finished]:
        fleet.whole(run)
    assert finished["status"] == "completed"
    assert (
        len(model.calls) == finished["usage"]["calls"] == round(finished["usage"]["cost_usd"]) == 24 * TURNS
    )


def test_slow_calls_on_both_sides_of_a_gate_are_kept_when_its_budget_runs_out(fleet, model):
    fleet.workers(2)
    slow = model.hold(lambda call: "risk_note" in call.text)
    quick = model.hold(lambda call: "risk_note" not in call.text)
    limits = {"max_total_tokens": 4 * PER_CALL["max_total_tokens"]}
    gate = fleet.post_gate(classic_cases(2), limits=limits, policy=EVERY_CASE)
    slow.reached(2)
    quick.release()
    assert fleet.api.ended(gate)["status"] == "failed"
    time.sleep(4)  # Longer than calls get after a cancel.
    slow.release()

    gate = fleet.api.ended(fleet.act(gate, "retry", {"limits": {"max_total_tokens": None}}))

    for run in sides(gate):
        fleet.whole(run)
    assert len(model.calls) == 4 * TURNS


def test_cancel_stops_calls_that_would_never_end_and_retry_goes_on(fleet, model):
    fleet.workers(2)
    hold = model.hold(lambda call: call.turn == 2)
    run = fleet.post_run(3 * SLOTS)
    hold.reached(2 * SLOTS)

    cancelled = fleet.act(run, "cancel")

    assert (cancelled["status"], cancelled["counts"]["cancelled"]) == ("cancelled", 3 * SLOTS)
    fleet.wait_until_idle()
    assert (model.count(), fleet.audited(run)["usage"]["calls"]) == (3 * 2 * SLOTS, 2 * 2 * SLOTS)
    hold.release()
    fleet.whole(fleet.act(run, "retry"))
    assert model.count() == 3 * SLOTS * TURNS + 2 * SLOTS


def test_cancel_and_retry_in_quick_succession_lose_nothing(fleet, model):
    fleet.workers(2)
    run = fleet.post_run(4 * SLOTS)
    for round_number in range(1, 7):
        wait_until(lambda calls=30 * round_number: model.count() >= calls)
        fleet.act(run, "cancel")
        fleet.act(run, "retry")

    fleet.whole(run)

    assert model.count() == 4 * SLOTS * TURNS


def test_cancelling_one_side_of_a_gate_takes_locks_in_the_writers_order(fleet):
    fleet.workers(0)
    gate = fleet.post_gate(questions(2), policy=EVERY_CASE)
    first, second = sorted(run["id"] for run in sides(gate))
    lock = "SELECT id FROM episodes WHERE run_id = $1 FOR NO KEY UPDATE NOWAIT"

    async def write_to_both_sides():
        writer = await asyncpg.connect(fleet.database_url)
        try:
            await writer.execute("BEGIN")
            await writer.fetch(lock, first)
            cancel = asyncio.create_task(asyncio.to_thread(fleet.act, {"id": second}, "cancel"))
            while not await writer.fetch("SELECT FROM pg_locks WHERE NOT granted"):
                await asyncio.sleep(0.02)
            await writer.fetch(lock, second)
        finally:
            await writer.close()
        return await cancel

    assert asyncio.run(write_to_both_sides())["status"] == fleet.read(gate)["status"] == "cancelled"


def test_a_run_deleted_with_calls_in_flight_leaves_nothing_behind(fleet, model):
    [worker] = fleet.workers(1)
    hold = model.hold(lambda call: call.turn == 2)
    run = fleet.post_run(4)
    hold.reached(4)
    assert fleet.api.delete(f"/runs/{run['id']}").status_code == 409
    fleet.act(run, "cancel")
    assert fleet.api.delete(f"/runs/{run['id']}").status_code == 204
    hold.release()

    fleet.wait_until_idle()

    assert not fleet.sql(
        "SELECT FROM turns WHERE episode_id LIKE $1", f"ep_{run['id'].removeprefix('run_')}%"
    )
    assert not fleet.sql("SELECT FROM tallies WHERE owner_id = $1", run["id"])
    assert (model.count(), worker.exit_status) == (12, None)


def test_pruning_spares_what_a_deployment_rests_on(fleet, model):
    fleet.workers(1)
    assert fleet.api.put("/deployments/live", json={"agent": model.agent()}).is_success
    body = {"baseline": {"deployment": "live"}, "candidate": model.agent("other"), "policy": EVERY_CASE}
    gate = fleet.api.gate(**body, cases=questions(3))
    assert fleet.act(gate, "apply")["outcome"] == "deployed"
    fleet.whole(fleet.post_run(questions(1)), steps=1)

    fleet.api.submit("/prune", {"older_than_days": 0})

    assert {run["id"] for run in fleet.api.items("/runs")} == {run["id"] for run in sides(gate)}
    assert fleet.api.delete(f"/runs/{gate['candidate_run_id']}").status_code == 409
