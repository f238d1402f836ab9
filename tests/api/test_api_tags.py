"""From a run's or gate's worst tag to its episodes, on both databases."""

import csv
import io
import json

import pytest

from sluicegate import Client
from sluicegate.files.results import read_results
from tests.api.fake_models import questions, solver
from tests.worker.models.stub import fails

ODD_TAGS = ["a, b", "=1+1", "7", "[x]", "y" * 5000]


def tagged(number):
    """Each case has a tag of its own. Every third is on a street, in one spelling or the other."""
    street = [["Straße"], [], [], [" STRASSE", "strasse"], [], []]
    return [case | {"tags": [f"own-{n:02}", *street[n % 6]]} for n, case in enumerate(questions(number))]


def side(scores, tags):
    rows = zip(scores, tags, strict=True)
    return {"results": [{"case_id": f"q{n}", "scores": s, "tags": t} for n, (s, t) in enumerate(rows)]}


def ids(items):
    return [item["case_id"] for item in items]


def test_a_runs_tags_are_ranked_and_lead_to_their_episodes(api, fake_models):
    run = api.run(agent=fake_models.agent(solver("no", lambda n: n in (3, 69))), cases=tagged(70), repeats=2)
    path = f"/runs/{run['id']}"
    assert run["by_tag"]["own-69"]["task"]["mean"] == 0
    ranked = list(api.items(f"{path}/tags", limit=30))
    assert len(ranked) == 71
    assert [(each["tag"].strip().casefold(), each["count"]) for each in ranked[:4]] == [
        ("own-03", 2),
        ("own-69", 2),
        ("strasse", 48),
        ("own-00", 2),
    ]

    found = list(api.items(f"{path}/episodes", tag="STRAßE ", limit=7))
    assert ids(found) == [f"q{n}" for n in range(0, 70, 3) for _ in range(2)]
    assert found[0]["tags"] == api.read(f"/episodes/{found[0]['id']}")["tags"] == ["own-00", "Straße"]
    assert ids(api.items(f"{path}/episodes", tag="strasse", max_score=0)) == ["q3", "q3", "q69", "q69"]
    assert ids(api.items(f"{path}/episodes", tag="own")) == []

    plain = api.get(f"{path}/export", params={"format": "csv", "tag": "OWN-03"}).text.splitlines()
    assert (len(plain), plain[0].endswith("total_reward,task")) == (3, True)
    with Client(str(api.base_url)) as client:
        chats = b"".join(client.export_run(run["id"], tag="Own-01", tags=True)).splitlines()
        assert [json.loads(chat)["tags"] for chat in chats] == [["own-01"]] * 2
        assert next(client.list_run_tags(run["id"])).tag == "own-03"
    assert "did you mean 'task'" in api.get(f"{path}/tags?score=tsak").json()["detail"]
    api.delete(path).raise_for_status()


def test_tags_are_ranked_by_any_score_and_again_after_a_retry(api, fake_models):
    agent, broken = fake_models.agent(solver()), fake_models.agent(solver(fails(400), lambda n: n == 1))
    scorers = [{"type": "match", "name": "again", "match": "exact"}]
    run = api.run(agent=broken, cases=tagged(3), scorers=scorers)
    path = f"/runs/{run['id']}"
    for score in ("task", "again"):
        assert "own-01" not in [each["tag"] for each in api.items(f"{path}/tags", score=score)]
    fake_models.change(broken, "no")
    api.ended(api.submit(f"{path}/retry"))
    for score in ("again", "task"):
        assert api.read(f"{path}/tags", score=score)["items"][0]["tag"] == "own-01"
    assert api.read(f"/runs/{api.run(agent=agent, cases=questions(1))['id']}/tags")["items"] == []


@pytest.mark.parametrize("tags", [[ODD_TAGS, ["x", "y"], [], ["-z"]], [["1"], ["2"]]])
def test_exported_tags_read_back(api, fake_models, tags, tmp_path):
    cases = [case | {"tags": own} for case, own in zip(questions(len(tags)), tags, strict=True)]
    path = f"/runs/{api.run(agent=fake_models.agent(solver()), cases=cases)['id']}"
    assert [ids(api.items(f"{path}/episodes", tag=tag)) for tag in tags[0]] == [["q0"]] * len(tags[0])
    (file := tmp_path / "run.csv").write_bytes(api.get(f"{path}/export?format=csv&tags=true").content)
    assert next(csv.reader(io.StringIO(file.read_text())))[-2:] == ["task", "tags"]
    read = read_results(file)
    assert [(each.get("tags", []), each["scores"]) for each in read] == [(own, {"task": 1}) for own in tags]


def test_a_gates_tags_are_ranked_and_lead_to_their_cases(api):
    tags = [["Geo"], ["geo", "hard"], ["sums"], ["sums"], ["GEO"], []]
    old = side([{"task": s} for s in (1, 1, 0, 1, 1, 1)], tags)
    new = side([{"task": 0.5}, {"task": 0}, {"task": 1}, {}, {"task": 1}, {"task": 1}], tags)
    gate = api.gate(baseline=old, candidate=new, policy={"rule": "threshold", "min_cases": 1})
    with Client(str(api.base_url)) as client:
        hard, geo, sums = client.list_gate_tags(gate["id"])
        assert [case.case_id for case in client.list_gate_cases(gate["id"], tag="SUMS")] == ["q3", "q2"]
    assert [(each.tag, each.delta) for each in (hard, geo, sums)] == [
        ("hard", -1),
        ("geo", -0.5),
        ("sums", 1),
    ]
    assert (sums.cases, sums.changes) == (2, {"worse": 0, "better": 1, "same": 0, "errored": 1})
    path = f"/gates/{gate['id']}"
    assert [each["tag"] for each in api.items(f"{path}/tags", limit=2)] == ["hard", "geo", "sums"]
    assert ids(api.items(f"{path}/cases", tag="gEo", limit=1)) == ["q1", "q0", "q4"]
    assert ids(api.items(f"{path}/cases", tag="geo", change="same")) == ["q4"]


def test_a_case_outside_every_signal_is_not_the_same(api):
    tags = [["safety"], ["other"]]
    old, new = (side([{"task": 1}, {"task": last}], tags) for last in (1, 0))
    policy = {"rule": "threshold", "min_cases": 1, "signals": [{"score": "task", "tag": "Safety"}]}
    gate = api.gate(baseline=old, candidate=new, policy=policy)
    path = f"/gates/{gate['id']}"
    assert {case["case_id"]: case["compared"] for case in api.items(f"{path}/cases")} == {
        "q0": True,
        "q1": False,
    }
    assert (ids(api.items(f"{path}/cases", change="same")), gate["changes"]["same"]) == (["q0"], 1)
    assert [(each["tag"], each["delta"]) for each in api.items(f"{path}/tags")] == [
        ("safety", 0),
        ("other", None),
    ]
