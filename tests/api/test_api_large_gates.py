"""A large gate creates its episodes as it nears them, which no caller may notice."""

from sluicegate.lanes.episode_rows import FIRST_CASES
from tests.api.checks import counts, sql

CASES = FIRST_CASES + 60


def questions():
    """The last 20 are copies, and every tenth has a tag."""
    return [
        {"id": f"q{n}", "input": f"Say [[{said}]].", "target": str(said), "tags": [] if n % 10 else ["tenth"]}
        for n in range(CASES)
        for said in [n % (CASES - 20)]
    ]


def stored(api, run_id):
    return sql(api, f"SELECT count(*) AS n FROM episodes WHERE run_id = '{run_id}'")[0]["n"]


def listed(api, run_id, **wanted):
    return list(api.items(f"/runs/{run_id}/episodes", limit=1000, **wanted))


def test_episodes_that_it_has_not_neared_are_counted_listed_and_cancelled(api, scripted):
    sides = {"baseline": scripted("m,status=429"), "candidate": scripted("new,status=429")}
    gate = api.submit("/gates", {**sides, "cases": questions(), "repeats": 2, "limits": {"concurrency": 1}})
    baseline, candidate = gate["baseline_run_id"], gate["candidate_run_id"]
    try:
        assert gate["counts"]["total"] == 4 * CASES
        assert len(api.read(f"/runs/{baseline}/episodes", limit=5)["items"]) == 5
        assert stored(api, baseline) < 2 * CASES
        assert len(listed(api, baseline, tag="Tenth")) == 2 * CASES // 10
        assert stored(api, candidate) < 2 * CASES
    finally:
        gate = api.submit(f"/gates/{gate['id']}/cancel")

    assert counts(gate) == {"cancelled": 4 * CASES}
    places = [[(e["case_id"], e["repeat"]) for e in listed(api, run)] for run in (baseline, candidate)]
    assert places[0] == places[1]
    assert sorted(places[1]) == sorted((case["id"], n) for case in questions() for n in range(2))
    assert len(listed(api, candidate, tag="tenth", status="cancelled")) == 2 * CASES // 10


def test_it_reads_on_past_its_first_cases(api, scripted):
    cases = questions()
    results = [{"case_id": case["id"], "scores": {"task": 1}} for case in cases]
    gate = api.gate(
        baseline={"results": results},
        candidate=scripted("m,echo=0"),
        cases=cases,
        policy={"rule": "threshold"},
    )

    assert gate["verdict"] == "approve"
    assert counts(api.read(f"/runs/{gate['candidate_run_id']}")) == {"scored": CASES}
