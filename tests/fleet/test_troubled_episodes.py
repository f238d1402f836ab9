"""One episode's trouble stays its own, and what it paid for is kept."""

from datetime import UTC, datetime

import pytest

from tests.fleet.rig import TURNS, frozen, questions
from tests.fleet.walks import STEPS


def positions(transcript):
    return [step["observation"]["position"] for step in transcript["steps"]]


@pytest.mark.parametrize(
    ("environment", "params", "abandoned"),
    [("walk", {}, []), ("walk", {"wanders": True}, [[1, 2]]), ("one_way_walk", {}, [[1, 2]])],
    ids=["replays", "diverges", "not replayable"],
)
def test_an_episode_starts_over_only_if_it_cannot_be_replayed(fleet, model, environment, params, abandoned):
    fleet.workers(1)
    # A budget of two calls interrupts it at a known point.
    run = fleet.post_run(
        [{"id": "a", "params": params}], environment=environment, limits={"max_total_tokens": 200}
    )
    assert fleet.audited(run)["status"] == "failed"

    run = fleet.whole(fleet.act(run, "retry", {"limits": {"max_total_tokens": None}}), steps=STEPS)

    [episode] = fleet.api.episodes(run["id"])
    assert positions(episode) == [1, 2, 3, 4]
    assert [positions(play) for play in episode["abandoned"]] == abandoned
    assert model.count() == run["usage"]["calls"] == episode["usage"]["calls"] == STEPS + 2 * len(abandoned)


def test_a_reply_is_kept_when_the_environment_fails(fleet, model, tmp_path):
    fleet.workers(1)
    bridge = tmp_path / "bridge"
    run = fleet.audited(fleet.post_run([{"id": "a", "params": {"needs": str(bridge)}}], environment="walk"))
    assert "the bridge is out" in run["error"]
    assert model.count() == run["usage"]["calls"] == 3
    assert fleet.audited(fleet.act(run, "retry"))["status"] == "failed"
    bridge.touch()

    run = fleet.whole(fleet.act(run, "retry"), steps=STEPS)

    assert model.count() == run["usage"]["calls"] == STEPS
    assert positions(fleet.api.episodes(run["id"])[0]) == [1, 2, 3, 4]


def test_an_episode_that_hangs_errors_alone(fleet):
    fleet.workers(1)
    cases = [{"id": "hangs", "params": {"hangs": True}}, {"id": "a"}, {"id": "b"}]

    run = fleet.audited(fleet.post_run(cases, environment="walk"))

    hung, *others = fleet.api.episodes(run["id"])
    assert (hung["status"], hung["attempts"]) == ("errored", 1)
    assert "6 s" in hung["error"]
    assert [episode["scores"]["task"] for episode in others] == [1, 1]


def test_a_write_that_the_database_refuses_fails_only_its_episode(fleet, model):
    fleet.workers(1)
    hold = model.hold(lambda call: call.turn == 3)
    run = fleet.post_run(6)
    hold.reached(6)  # Their next writes come together, in one batch.
    unlucky = next(fleet.api.items(f"/runs/{run['id']}/episodes"))["id"]
    fleet.sql(f"ALTER TABLE turns ADD CONSTRAINT picky CHECK (episode_id <> '{unlucky}') NOT VALID")
    hold.release()

    run = fleet.audited(run)

    assert (run["counts"]["scored"], run["counts"]["errored"]) == (5, 1)
    assert "the database refused to store it" in fleet.api.read(f"/episodes/{unlucky}")["error"]
    fleet.sql("ALTER TABLE turns DROP CONSTRAINT picky")
    fleet.whole(fleet.act(run, "retry"))
    assert model.count() == 6 * TURNS + 1


def test_a_run_that_no_worker_can_load_fails_and_does_not_wait_for_ever(fleet):
    [worker] = fleet.workers(1)
    with frozen(worker):
        run = fleet.post_run(2)
        damage = "UPDATE runs SET score_sources = score_sources::jsonb #- '{task,version}' WHERE id = $1"
        fleet.sql(damage, run["id"])

    run = fleet.audited(run)

    assert (run["status"], run["error"]) == ("failed", "unexpected KeyError; see the worker's log")


def test_times_are_utc_in_a_database_that_is_not(fleet):
    fleet.workers(1)
    assert fleet.sql("SHOW TimeZone")[0][0] == "Asia/Kathmandu"
    began = datetime.now(UTC)

    run = fleet.whole(fleet.post_run(questions(1)), steps=1)

    [episode] = fleet.api.episodes(run["id"])
    texts = [run["created_at"], episode["started_at"], episode["finished_at"], run["finished_at"]]
    assert all(text.endswith("Z") for text in texts)
    times = [began, *map(datetime.fromisoformat, texts), datetime.now(UTC)]
    assert times == sorted(times)
    assert fleet.api.submit("/prune", {"older_than_days": 1 / 24}) == {"runs": 0, "gates": 0}
