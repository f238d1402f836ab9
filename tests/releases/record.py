"""Records the installed version in tests/data/releases: `python -m tests.releases.record`."""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.api.fake_models import FakeModels, questions, solver, uses
from tests.api.reviewing import EXACT, fair_marks, review_to_the_end
from tests.api.test_api_images import data_url, png
from tests.api.test_api_pairwise import fair, traffic
from tests.releases.documented import record_undocumented
from tests.releases.surface import program_facts
from tests.support.cluster import Api, Process, classic_cases

RELEASES = Path(__file__).parents[1] / "data" / "releases"
CAREFUL, HASTY = "scripted/careful", "scripted/hasty"


def fill(api):
    """Something of every kind that users store."""
    api.submit(
        "/suites", {"name": "classic", "cases": [case | {"tags": ["café"]} for case in classic_cases(3)]}
    )
    run = api.run(agent=CAREFUL, suite="classic", repeats=2, labels={"team": "search"})
    scorers = [{"type": "path", "required": ["inspect", "submit"], "ordered": True}]
    api.ended(api.submit(f"/runs/{run['id']}/rescore", {"scorers": scorers}))
    api.run(agent={"model": HASTY, "actions": "json"}, cases=[{"params": {"seed": 7}}])
    by_means = {"rule": "threshold", "min_cases": 3}
    api.gate(baseline={"run": run["id"]}, candidate=HASTY, policy=by_means)
    api.put("/deployments/prod", json={"agent": HASTY}).raise_for_status()
    gate = api.gate(baseline={"deployment": "prod"}, candidate=CAREFUL, suite="classic", policy=by_means)
    api.submit(f"/gates/{gate['id']}/apply")
    api.submit("/deployments/prod/rollback")
    results = [{"case_id": n, "scores": {"task": n % 2}} for n in range(24)]
    api.gate(baseline={"results": results}, candidate={"results": results})
    unfinished = api.submit(
        "/runs", {"agent": CAREFUL, "suite": "classic", "repeats": 4, "limits": {"concurrency": 1}}
    )
    assert api.submit(f"/runs/{unfinished['id']}/cancel")["status"] == "cancelled"


def fill_from_models(api, models):
    """Conversations, a log with its pairwise judge, parts and rounds."""
    tools = [{"name": "find", "parameters": {"type": "object"}, "returns": "packed"}]
    params = {"tools": tools, "follow_ups": ["Thanks."], "expected_calls": ["find"]}
    helpful = models.agent([uses(("find", {})), "It is packed.", "Any time."])
    api.run(agent=helpful, cases=[{"input": "Where is it?", "params": params}])
    by_means, sides = {"rule": "threshold", "min_cases": 3}, {"candidate": models.agent(solver())}
    judge = {"type": "pairwise", "agent": models.agent(fair), "controls": 2}
    cases = traffic(3, input_tokens=9, output_tokens=4)
    api.gate(**sides, baseline={"logged": True}, cases=cases, scorers=[judge], policy=by_means)
    signals = [{"score": "task"}, {"score": "usage.tokens"}]
    in_rounds = {"rule": "rounds", "max_rounds": 2, "paired_seeds": True, "signals": signals}
    parts = {"means": {"policy": by_means}, "rounds": {"policy": in_rounds}}
    api.gate(**sides, baseline=models.agent(solver()), cases=questions(3), parts=parts)


def fill_from_people(api, models):
    """A gate that is scored again, reviewed and overridden, with an image and classes among its cases."""
    cases = questions(4)
    cases[0]["metadata"] = {"image": data_url(png())}
    wordy = models.agent(lambda request: "It is 0.")
    by_means = {"rule": "threshold", "min_cases": 3}
    sides = {"baseline": models.agent("0"), "candidate": wordy}
    first = api.gate(**sides, cases=cases, environment=EXACT, policy=by_means)
    number = {"environment": {"name": "answer", "options": {"match": "number"}}}
    api.ended(api.submit(f"/gates/{first['id']}/rescore", number))
    review_to_the_end(api, api.submit(f"/gates/{first['id']}/review", {"mode": "each"}), fair_marks)
    api.submit(f"/gates/{first['id']}/override", {"reason": "Only the wording differs."})
    tickets = [{"input": f"Ticket {n}", "target": ("bug", "billing")[n % 2]} for n in range(4)]
    by_class = {"name": "answer", "options": {"match": "class"}}
    scorers = [{"type": "pattern", "forbidden": ["sorry"]}]
    api.run(agent=models.agent("bug"), cases=tickets, environment=by_class, scorers=scorers)


def fill_from_a_deployment(api):
    """Its own gate, reused plays, and a watch that comes due as late as one can."""
    gate = {"suite": "classic", "policy": {"rule": "threshold", "min_cases": 3}}
    gate["limits"] = {"max_total_tokens": 1_000_000}
    watched = api.put(
        "/deployments/watched", json={"agent": CAREFUL, "gate": gate, "watch": {"every": "3650d"}}
    )
    for run_id in watched.raise_for_status().json()["drift"]["reference_run_ids"]:
        api.ended({"id": run_id})
    api.ended(api.submit("/deployments/watched/check"))
    api.ended(api.submit("/deployments/watched/gates", {"candidate": HASTY}))


def paths(api):
    yield from ("/suites/classic", "/suites/classic/cases", "/deployments/prod", "/deployments/watched")
    for run in api.items("/runs"):
        yield f"/runs/{run['id']}"
        yield (episodes := f"/runs/{run['id']}/episodes")
        yield from (f"/episodes/{episode['id']}" for episode in api.items(episodes))
    for gate in api.items("/gates"):
        yield f"/gates/{gate['id']}"
        if gate["review_of"]:
            yield f"/gates/{gate['id']}/reviews"
        for gate_id in [part["gate_id"] for part in gate["parts"]] or [gate["id"]]:
            yield from (f"/gates/{gate_id}", f"/gates/{gate_id}/cases")


def main():
    folder = RELEASES / version("sluicegate")
    folder.mkdir()  # A release that is recorded must never be overwritten.
    with tempfile.TemporaryDirectory() as data:
        server = Process("serve", env={"SLUICEGATE_DATA_DIR": data})
        with server, Api(server.url) as api, FakeModels() as models:
            fill(api)
            fill_from_models(api, models)
            fill_from_people(api, models)
            fill_from_a_deployment(api)
            server.restart()  # so that nothing is still being written
            replies = {path: api.read(path) for path in paths(api)}
            document = api.read("/openapi.json")
        with closing(sqlite3.connect(Path(data) / "sluicegate.db")) as database:
            database.execute("VACUUM")
        (folder / "sluicegate.db.gz").write_bytes(gzip.compress((Path(data) / "sluicegate.db").read_bytes()))
    (folder / "replies.json.gz").write_bytes(gzip.compress(json.dumps(replies).encode()))
    (folder / "openapi.json").write_text(json.dumps(document, indent=1) + "\n")
    (folder / "names.txt").write_text("".join(f"{fact}\n" for fact in sorted(program_facts())))
    record_undocumented(folder, Path(__file__).parents[2])


if __name__ == "__main__":
    main()
