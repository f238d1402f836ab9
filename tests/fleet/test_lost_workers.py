"""Workers that are killed, frozen or told to stop."""

import os
import signal

from tests.fleet.rig import SHORT_LEASE, SLOTS, TURNS, frozen, questions
from tests.fleet.walks import STEPS
from tests.support.processes import wait_until


def terminate(worker):
    earlier = len(worker.log)
    os.kill(worker.pid, signal.SIGTERM)
    wait_until(lambda: "draining" in worker.log[earlier:])


def exited_cleanly(worker):
    wait_until(lambda: worker.exit_status is not None, 60)
    return worker.exit_status == 0 and "Traceback" not in worker.log.rpartition("draining")[2]


def test_a_killed_workers_episodes_go_on_from_their_last_turn(fleet, model):
    victim, _ = fleet.workers(2, **SHORT_LEASE)
    hold = model.hold(lambda call: call.turn == 5)
    run = fleet.post_run(3 * SLOTS)
    hold.reached(2 * SLOTS)
    victim.kill()
    hold.release()

    run = fleet.whole(run)

    assert run["usage"]["calls"] == 3 * SLOTS * TURNS
    assert model.count() - run["usage"]["calls"] == SLOTS
    assert not any(episode["abandoned"] for episode in fleet.api.episodes(run["id"]))


def test_a_worker_frozen_past_its_lease_writes_nothing_more(fleet, model):
    sleeper, _ = fleet.workers(2, **SHORT_LEASE)
    hold = model.hold(lambda call: call.turn == 3)
    run = fleet.post_run(2 * SLOTS)
    hold.reached(2 * SLOTS)
    with frozen(sleeper):
        taken_over = model.hold(lambda call: call.turn == 3)
        hold.release()
        taken_over.reached(SLOTS)
        wait_until(lambda: fleet.read(run)["counts"]["scored"] == SLOTS)
        stored = fleet.turns(run)
    # It wakes with a reply in hand for each of the episodes that the other worker is now playing.
    wait_until(lambda: "sluicegate_episodes_in_flight 0.0" in fleet.api.get(sleeper.url + "/metrics").text)

    assert fleet.turns(run) == stored
    assert fleet.read(run)["counts"]["running"] == SLOTS
    taken_over.release()
    assert fleet.whole(run)["usage"]["calls"] == model.count() - SLOTS
    assert fleet.workers(2, **SHORT_LEASE)[0] is sleeper


def test_a_judges_reply_is_not_paid_for_again_after_a_kill(fleet, model):
    [victim] = fleet.workers(1, **SHORT_LEASE)
    hold = model.hold(lambda call: call.model == "judge-slow")
    scorers = [
        {
            "type": "judge",
            "name": name,
            "agent": model.agent(f"judge-{name}"),
            "rubric": {"good": "It is good."},
        }
        for name in ("quick", "slow")
    ]
    run = fleet.post_run(questions(4), scorers=scorers)
    hold.reached(4)
    wait_until(lambda: fleet.read(run)["usage"]["calls"] == 8)
    victim.kill()
    hold.release()
    fleet.workers(1, **SHORT_LEASE)

    run = fleet.whole(run, steps=1)

    assert [model.count(name) for name in ("m", "judge-quick", "judge-slow")] == [4, 4, 8]
    assert run["scores"]["quick"]["count"] == run["scores"]["slow"]["count"] == 4


def test_an_episode_that_kills_every_worker_is_given_up_alone(fleet, model):
    [worker] = fleet.workers(1, **SHORT_LEASE)
    poison = model.hold(lambda call: "poison" in call.text)
    neighbours = model.hold(lambda call: "poison" not in call.text)
    run = fleet.post_run([{"id": "poison", "input": "poison", "target": "yes"}, *questions(3)])
    for kills in range(1, 6):
        poison.reached(kills)
        if kills <= 2:  # They die with it often enough to be suspected too.
            neighbours.reached(3 * kills)
        worker.kill()
        if kills == 2:
            neighbours.release()
        worker.start()

    run = fleet.audited(run)

    assert (run["status"], run["counts"]["scored"], poison.count) == ("failed", 3, 5)
    assert list(run["errors"]) == ["its worker died or froze 5 times in a row while playing it"]
    poison.release()
    fleet.whole(fleet.act(run, "retry"), steps=1)


def test_sigterm_hands_episodes_back_and_nothing_is_paid_twice(fleet, model):
    [leaving] = fleet.workers(1)
    hold = model.hold(lambda call: call.turn == 2)
    run = fleet.post_run(SLOTS - 2)
    one_way = fleet.post_run([{"id": "a"}, {"id": "b"}], "walker", environment="one_way_walk")
    hold.reached(SLOTS)
    terminate(leaving)
    assert fleet.api.get(leaving.url + "/readyz").status_code == 503
    hold.release()

    assert exited_cleanly(leaving)
    handed_back = fleet.read(run)
    assert (handed_back["counts"]["pending"], handed_back["usage"]["calls"]) == (SLOTS - 2, 3 * (SLOTS - 2))
    assert fleet.read(one_way)["counts"]["scored"] == 2  # They couldn't have been resumed, so they played on.
    fleet.workers(1)
    fleet.whole(one_way, steps=STEPS)
    fleet.whole(run)
    assert (model.count(), model.count("walker")) == ((SLOTS - 2) * TURNS, 2 * STEPS)


def test_calls_that_outlast_the_grace_period_are_given_up(fleet, model):
    [leaving] = fleet.workers(1, SLUICEGATE_DRAIN_SECONDS="0.5")
    hold = model.hold(lambda call: call.turn == 2)
    run = fleet.post_run(4)
    hold.reached(4)
    terminate(leaving)

    assert exited_cleanly(leaving)
    assert fleet.read(run)["counts"]["pending"] == 4
    hold.release()
    fleet.workers(1)
    fleet.whole(run)
    assert model.count() == 4 * TURNS + 4
